//! Telling the vectors of one space from those of another.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use bainite_mesh::Mesh;
use bainite_sparse::Numbering;

use crate::field::FieldInfo;
use crate::space::SpaceData;

/// All that decides the numbering of a space, and the names of its fields. It holds no device memory.
pub(crate) struct NumberingKey {
    /// The mesh that gave the order, wherever its nodes have moved since.
    mesh: Mesh,
    fields: Vec<FieldInfo>,
    presence: Vec<Option<Arc<[bool]>>>,
    digest: OnceLock<u64>,
}

impl NumberingKey {
    pub fn new(data: &SpaceData) -> NumberingKey {
        let (mesh, fields, presence) = (data.device_mesh.mesh.clone(), data.fields.clone(), data.presence.clone());
        NumberingKey { mesh, fields, presence, digest: OnceLock::new() }
    }
}

impl Numbering for NumberingKey {
    fn digest(&self) -> u64 {
        *self.digest.get_or_init(|| {
            let mut hasher = DefaultHasher::new();
            for field in &self.fields {
                (&field.name, field.family, field.components, field.is_vector).hash(&mut hasher);
            }
            self.presence.hash(&mut hasher);
            self.mesh.nodes().as_flattened().iter().for_each(|x| hasher.write_u64(x.to_bits()));
            for block in self.mesh.blocks() {
                (block.cell_type(), block.connectivity()).hash(&mut hasher);
            }
            hasher.finish()
        })
    }

    fn describe(&self) -> String {
        let describe = |field: &FieldInfo| match field.family {
            Some(family) => format!("{:?} ({family})", field.name),
            None => format!("{:?}", field.name),
        };
        let fields: Vec<_> = self.fields.iter().map(describe).collect();
        format!("the fields {} on a mesh of {} cells", fields.join(", "), self.mesh.cell_count())
    }
}
