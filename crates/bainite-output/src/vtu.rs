//! Files for ParaView.

use std::path::{Path, PathBuf};

use bainite_element::Family;
use bainite_element::vector::padded;
use bainite_error::{Result, ensure};
use bainite_io::{PvdFile, PvtuFiles, VtkCell, VtuFile};
use bainite_mesh::Mesh;
use bainite_space::{Field, FieldId, Function, Space, sample_cells, values_at_nodes};
use bainite_sparse::Vector;

use crate::lattice;

/// The content of a VTU file. Mistakes are reported by [`write`](Self::write).
///
/// Cells keep the mesh's order, and have the highest order of the mesh and the fields. If a field may jump between
/// cells, each cell has points of its own. A field of order 0 is data on cells, and a field is NaN where it does not
/// live.
#[derive(Clone, Debug)]
#[must_use = "nothing is written before `write`"]
pub struct Vtu<'a> {
    space: &'a Space,
    fields: Vec<Added<'a>>,
    cell_data: Vec<(String, usize, &'a [f64])>,
}

#[derive(Clone, Debug)]
struct Added<'a> {
    name: Option<String>,
    space: &'a Space,
    id: FieldId,
    vector: &'a Vector,
}

impl<'a> Vtu<'a> {
    /// The mesh of a space, with no data yet.
    pub fn new(space: &'a Space) -> Vtu<'a> {
        Vtu { space, fields: Vec::new(), cell_data: Vec::new() }
    }

    /// A function on its mesh.
    pub fn of<K>(function: &'a Function<K>) -> Vtu<'a> {
        Vtu::new(function.space()).with(function)
    }

    /// Adds a function on the same mesh, under the name of its field.
    pub fn with<K>(self, function: &'a Function<K>) -> Vtu<'a> {
        self.add_from(function.space(), function.field(), function.vector())
    }

    /// Adds a field under its own name.
    pub fn add<K>(self, field: Field<K>, vector: &'a Vector) -> Vtu<'a> {
        let space = self.space;
        self.add_from(space, field, vector)
    }

    /// Adds a field under another name, so that a file can hold several states of it.
    pub fn add_named<K>(mut self, name: &str, field: Field<K>, vector: &'a Vector) -> Vtu<'a> {
        self.fields.push(Added { name: Some(name.to_owned()), space: self.space, id: field.id(), vector });
        self
    }

    /// Adds a field of another space on the same mesh.
    pub fn add_from<K>(mut self, space: &'a Space, field: Field<K>, vector: &'a Vector) -> Vtu<'a> {
        self.fields.push(Added { name: None, space, id: field.id(), vector });
        self
    }

    /// Adds one number for each cell, in the mesh's order.
    pub fn add_cell_data(self, name: &str, values: &'a [f64]) -> Vtu<'a> {
        self.add_cell_components(name, 1, values)
    }

    /// Adds several numbers for each cell, one cell after another. ParaView takes 3 as a vector, 6 or 9 as a tensor.
    pub fn add_cell_components(mut self, name: &str, components: usize, values: &'a [f64]) -> Vtu<'a> {
        self.cell_data.push((name.to_owned(), components, values));
        self
    }

    /// Writes the file, whole or not at all.
    ///
    /// On a distributed mesh `heat.vtu` and `heat.pvtu` both stand for `heat.pvtu`, which lists a file of each rank's
    /// own cells: `heat_0.vtu`, `heat_1.vtu` and so on.
    ///
    /// # Errors
    /// If a field or a vector belongs to another space, data has the wrong length, two arrays share a name, or the
    /// file cannot be written.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_files(path.as_ref()).map(drop)
    }

    /// Gives the path of the file to open.
    fn write_files(&self, path: &Path) -> Result<PathBuf> {
        let mesh = self.space.mesh();
        let content = self.space.agree(self.content(&mesh))?;
        let (part, ranks) = (mesh.part(), mesh.ranks());
        if !part.is_distributed() {
            return content.write(path).map(|()| path.to_owned());
        }
        let (pieces, piece) = (PvtuFiles::new(path), content.piece(&|cell| part.is_owned(cell)));
        ranks.agree(piece.write(pieces.piece(ranks.rank())))?;
        ranks.agree(if ranks.rank() == 0 { pieces.write_index(&piece, ranks.size()) } else { Ok(()) })?;
        Ok(pieces.index().to_owned())
    }

    fn content<'m>(&'m self, mesh: &'m Mesh) -> Result<VtuFile<'m>> {
        let mut families = Vec::new();
        for Added { space, id, .. } in &self.fields {
            let field = space.field(*id)?;
            ensure!(space.mesh().has_same_cells(mesh), Invalid, "{:?} is on another mesh than the file", field.name);
            families.extend(field.family.filter(|family| family.order() > 0));
        }
        let lattice = lattice::cells(mesh, &families)?;
        let mut file = match &lattice {
            Some(cells) => lattice::file(mesh, cells, lattice::are_continuous(&families))?,
            None => VtuFile::of_mesh(mesh),
        };
        for &Added { ref name, space, id, vector } in &self.fields {
            let field = space.field(id)?;
            let (name, width) = (name.as_ref().unwrap_or(&field.name), field.width);
            // ParaView's vectors have three components, also in the plane.
            let components = if field.is_vector { 3 } else { width };
            let widened = |values: Vec<f64>| match field.is_vector {
                true => values.chunks(width).flat_map(padded).collect(),
                false => values,
            };
            let mut cells = 0..mesh.cell_count() as u32;
            if field.family == Some(Family::Discontinuous(0)) {
                let (mut values, anywhere) = (vec![f64::NAN; mesh.cell_count() * width], [[0.25, 0.0, 0.0]]);
                let points = vec![&anywhere[..]; mesh.blocks().len()];
                sample_cells(space, id, vector, &mut cells, &points, &mut |cell, sample| {
                    values[cell as usize * width..][..width].copy_from_slice(sample);
                })?;
                file.add_cell_data(name, components, widened(values))?;
            } else if let Some(lattice) = &lattice {
                let mut values = vec![f64::NAN; file.points.len() * width];
                let points: Vec<_> = lattice.iter().map(VtkCell::reference_nodes).collect();
                sample_cells(space, id, vector, &mut cells, &points, &mut |cell, samples| {
                    for (&point, sample) in file.points_of(cell as usize).iter().zip(samples.chunks(width)) {
                        values[point as usize * width..][..width].copy_from_slice(sample);
                    }
                })?;
                file.add_point_data(name, components, widened(values))?;
            } else {
                file.add_point_data(name, components, widened(values_at_nodes(space, id, vector)?))?;
            }
        }
        for &(ref name, components, values) in &self.cell_data {
            file.add_cell_data(name, components, values)?;
        }
        Ok(file)
    }
}

/// A time series: a PVD file, and beside it a VTU file for each step. It is complete after every step.
///
/// The first step replaces an older series of the same name, and removes the step files that it lists.
#[derive(Clone, Debug)]
pub struct Pvd(PvdFile);

impl Pvd {
    /// An empty series. The steps of `heat.pvd` are `heat_0000.vtu`, `heat_0001.vtu` and so on.
    pub fn new(path: impl Into<PathBuf>) -> Pvd {
        Pvd(PvdFile::new(path.into()))
    }

    /// Writes the next step.
    ///
    /// # Errors
    /// As [`Vtu::write`], and if the time is not finite.
    pub fn add(&mut self, time: f64, step: &Vtu) -> Result<()> {
        ensure!(time.is_finite(), Invalid, "the time of a step is {time}");
        let path = step.write_files(&self.0.next_path())?;
        let is_first = step.space.part_of_mesh().ranks().rank() == 0;
        step.space.agree(if is_first { self.0.add(time, path) } else { Ok(()) })?;
        if !is_first {
            self.0.skip();
        }
        Ok(())
    }
}
