//! Unstructured grids with data at points and on cells.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use bainite_error::{Result, ensure};
use bainite_mesh::Mesh;
use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;

use super::{VtkCell, escape};
use crate::output::write_file;

/// The content of a VTU file. Arrays are written in binary, as base 64, so that the file is well-formed XML.
#[derive(Clone, Debug, Default)]
pub struct VtuFile<'a> {
    /// The points that the cells refer to.
    pub points: Cow<'a, [[f64; 3]]>,
    pub(super) connectivity: Vec<u32>,
    pub(super) ends: Vec<i64>,
    pub(super) codes: Vec<u8>,
    pub(super) point_data: Vec<DataArray<'a>>,
    pub(super) cell_data: Vec<DataArray<'a>>,
}

#[derive(Clone, Debug)]
pub(super) struct DataArray<'a> {
    pub name: String,
    pub components: usize,
    pub values: Cow<'a, [f64]>,
}

impl<'a> VtuFile<'a> {
    /// Points with no cells yet.
    pub fn new(points: impl Into<Cow<'a, [[f64; 3]]>>) -> VtuFile<'a> {
        VtuFile { points: points.into(), ..VtuFile::default() }
    }

    /// The nodes and the cells of a mesh, both in its order.
    pub fn of_mesh(mesh: &'a Mesh) -> VtuFile<'a> {
        let layout = |cell_type: bainite_element::CellType| {
            let cell = VtkCell::of(cell_type);
            let position = |node| cell_type.reference_nodes().iter().position(|other| other == node);
            let order = cell.reference_nodes().iter().map(|node| position(node).expect("both lie on one lattice"));
            (cell.code(), order.collect::<Vec<_>>())
        };
        let layouts: Vec<_> = mesh.blocks().iter().map(|block| layout(block.cell_type())).collect();
        let mut file = VtuFile::new(mesh.nodes());
        for cell in 0..mesh.cell_count() {
            let ((code, order), nodes) = (&layouts[mesh.block_of(cell).0], mesh.cell(cell).1);
            file.push(*code, order.iter().map(|&local| nodes[local]));
        }
        file
    }

    /// Appends a cell of VTK's type `code`, with its points in the order of [`VtkCell::reference_nodes`].
    pub fn push(&mut self, code: u8, points: impl IntoIterator<Item = u32>) {
        self.connectivity.extend(points);
        self.ends.push(self.connectivity.len() as i64);
        self.codes.push(code);
    }

    /// The points of a cell.
    pub fn points_of(&self, cell: usize) -> &[u32] {
        let start = cell.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.connectivity[start as usize..self.ends[cell] as usize]
    }

    /// Adds `components` values for each point. ParaView takes 3 as a vector, and 6 or 9 as a tensor.
    ///
    /// # Errors
    /// If the length does not fit, or the name is empty or taken.
    pub fn add_point_data(&mut self, name: &str, components: usize, values: impl Into<Cow<'a, [f64]>>) -> Result<()> {
        let array = DataArray { name: name.to_owned(), components, values: values.into() };
        array.join(&mut self.point_data, self.points.len(), "points")
    }

    /// Adds `components` values for each cell.
    ///
    /// # Errors
    /// If the length does not fit, or the name is empty or taken.
    pub fn add_cell_data(&mut self, name: &str, components: usize, values: impl Into<Cow<'a, [f64]>>) -> Result<()> {
        let array = DataArray { name: name.to_owned(), components, values: values.into() };
        array.join(&mut self.cell_data, self.codes.len(), "cells")
    }

    /// Writes the file, whole or not at all.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        write_file(path.as_ref(), |out| self.write_to(out))
    }

    fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let order = if cfg!(target_endian = "big") { "BigEndian" } else { "LittleEndian" };
        writeln!(out, r#"<?xml version="1.0"?>"#)?;
        writeln!(out, r#"<VTKFile type="UnstructuredGrid" version="1.0" byte_order="{order}" header_type="UInt64">"#)?;
        writeln!(out, "<UnstructuredGrid>")?;
        writeln!(out, r#"<Piece NumberOfPoints="{}" NumberOfCells="{}">"#, self.points.len(), self.codes.len())?;
        writeln!(out, "<Points>")?;
        data_array(out, "Float64", "Points", 3, bytemuck::cast_slice(&self.points))?;
        writeln!(out, "</Points>\n<Cells>")?;
        let index_type = if i32::try_from(self.points.len()).is_ok() { "Int32" } else { "UInt32" };
        data_array(out, index_type, "connectivity", 1, bytemuck::cast_slice(&self.connectivity))?;
        data_array(out, "Int64", "offsets", 1, bytemuck::cast_slice(&self.ends))?;
        data_array(out, "UInt8", "types", 1, &self.codes)?;
        writeln!(out, "</Cells>")?;
        for (tag, arrays) in [("PointData", &self.point_data), ("CellData", &self.cell_data)] {
            open_data(out, tag, arrays)?;
            for DataArray { name, components, values } in arrays {
                data_array(out, "Float64", name, *components, bytemuck::cast_slice(values))?;
            }
            writeln!(out, "</{tag}>")?;
        }
        writeln!(out, "</Piece>\n</UnstructuredGrid>\n</VTKFile>")
    }
}

impl<'a> DataArray<'a> {
    fn join(self, arrays: &mut Vec<DataArray<'a>>, count: usize, places: &str) -> Result<()> {
        let DataArray { name, components, values } = &self;
        ensure!(!name.is_empty(), Invalid, "data on {places} needs a name");
        ensure!(arrays.iter().all(|other| other.name != *name), Invalid, "two arrays on {places} are named {name:?}");
        ensure!(
            *components > 0 && components.checked_mul(count) == Some(values.len()),
            Invalid,
            "{name:?} has {} values, not {components} for each of {count} {places}",
            values.len()
        );
        arrays.push(self);
        Ok(())
    }
}

fn data_array(out: &mut dyn Write, number_type: &str, name: &str, components: usize, bytes: &[u8]) -> io::Result<()> {
    write!(out, r#"<DataArray type="{number_type}" Name="{}" format="binary""#, escape(name))?;
    if components > 1 {
        write!(out, r#" NumberOfComponents="{components}""#)?;
    }
    write!(out, ">")?;
    let mut encoder = EncoderWriter::new(out, &STANDARD);
    encoder.write_all(&(bytes.len() as u64).to_ne_bytes())?;
    encoder.write_all(bytes)?;
    writeln!(encoder.finish()?, "</DataArray>")
}

/// Starts the element that holds some arrays.
pub(super) fn open_data(out: &mut dyn Write, tag: &str, arrays: &[DataArray]) -> io::Result<()> {
    write!(out, "<{tag}")?;
    // ParaView colours and warps by the arrays named here.
    for (role, components) in [("Scalars", 1), ("Vectors", 3)] {
        if let Some(array) = arrays.iter().find(|array| array.components == components) {
            write!(out, r#" {role}="{}""#, escape(&array.name))?;
        }
    }
    writeln!(out, ">")
}
