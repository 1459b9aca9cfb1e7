//! Telling the vectors of one space from those of another.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use bainite_mesh::Mesh;
use bainite_sparse::Numbering;

use crate::field::FieldInfo;
use crate::internal::*;
use crate::space::Parts;

/// All that decides the numbering of a space, and the names of its fields. It holds no device memory.
pub(crate) struct Identity {
    /// The mesh that gave the order, wherever its nodes have moved since.
    mesh: Mesh,
    fields: Vec<FieldInfo>,
    presence: Vec<Option<Arc<[bool]>>>,
    digest: OnceLock<u64>,
}

impl Identity {
    pub fn new(parts: &Parts) -> Identity {
        let (mesh, fields, presence) = (parts.layout.mesh.clone(), parts.fields.clone(), parts.presence.clone());
        Identity { mesh, fields, presence, digest: OnceLock::new() }
    }
}

impl Numbering for Identity {
    fn digest(&self) -> u64 {
        *self.digest.get_or_init(|| {
            let mut hasher = rustc_hash::FxHasher::default();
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
