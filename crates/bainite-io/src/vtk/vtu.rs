//! Unstructured grids with data at points and on cells.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bainite_error::{Result, ensure};
use bainite_mesh::{CellBlock, Mesh};

use super::stream::{Document, Numbers};
use super::{Values, VtkCell, VtuCells, escape};
use crate::output::write_file;

/// The content of a VTU file. Arrays are written in binary, as base 64, so that the file is well-formed XML.
pub struct VtuFile<'a> {
    pub(super) points: Values<'a>,
    pub(super) cells: Arc<VtuCells>,
    pub(super) connectivity: Values<'a, u32>,
    pub(super) point_data: Vec<DataArray<'a>>,
    pub(super) cell_data: Vec<DataArray<'a>>,
}

pub(super) struct DataArray<'a> {
    pub name: String,
    pub components: usize,
    pub values: Values<'a>,
}

impl<'a> VtuFile<'a> {
    /// From three coordinates for each point, and the points of each cell in the order of [`VtkCell::reference_nodes`].
    pub fn new(points: Values<'a>, cells: Arc<VtuCells>, connectivity: Values<'a, u32>) -> VtuFile<'a> {
        VtuFile { points, cells, connectivity, point_data: Vec::new(), cell_data: Vec::new() }
    }

    /// The nodes and the cells of a mesh, both in its order.
    pub fn of_mesh(mesh: &'a Mesh) -> VtuFile<'a> {
        let types: Vec<_> = mesh.blocks().iter().map(|block| VtkCell::of(block.cell_type())).collect();
        let order = |(block, cell): (&CellBlock, &VtkCell)| {
            let position = |node| block.cell_type().reference_nodes().iter().position(|other| other == node);
            cell.reference_nodes().iter().map(|node| position(node).expect("both lie on one lattice")).collect()
        };
        let orders: Vec<Vec<usize>> = mesh.blocks().iter().zip(&types).map(order).collect();
        let cells = VtuCells::of_mesh(mesh, &types);
        let connectivity = Values::by_cell(&cells, 1, move |some: Range<usize>, out: &mut Vec<u32>| {
            for cell in some {
                let nodes = mesh.cell(cell).1;
                out.extend(orders[mesh.block_of(cell).0].iter().map(|&local| nodes[local]));
            }
        });
        VtuFile::new(mesh.nodes().as_flattened().into(), cells, connectivity)
    }

    pub(super) fn point_count(&self) -> usize {
        self.points.len() / 3
    }

    /// Adds `components` values for each point. ParaView takes 3 as a vector, and 6 or 9 as a tensor.
    ///
    /// # Errors
    /// If the length does not fit, or the name is empty or taken.
    pub fn add_point_data(&mut self, name: &str, components: usize, values: impl Into<Values<'a>>) -> Result<()> {
        let array = DataArray { name: name.to_owned(), components, values: values.into() };
        let count = self.point_count();
        array.join(&mut self.point_data, count, "points")
    }

    /// Adds `components` values for each cell.
    ///
    /// # Errors
    /// If the length does not fit, or the name is empty or taken.
    pub fn add_cell_data(&mut self, name: &str, components: usize, values: impl Into<Values<'a>>) -> Result<()> {
        let array = DataArray { name: name.to_owned(), components, values: values.into() };
        array.join(&mut self.cell_data, self.cells.codes.len(), "cells")
    }

    /// Writes the file, whole or not at all.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        write_file(path.as_ref(), |out| self.document()?.write_to(out))
    }

    fn document(&self) -> io::Result<Document<'_>> {
        let order = if cfg!(target_endian = "big") { "BigEndian" } else { "LittleEndian" };
        let (mut document, points, VtuCells { ends, codes }) = (Document::default(), self.point_count(), &*self.cells);
        let out = &mut document.text;
        writeln!(out, r#"<?xml version="1.0"?>"#)?;
        writeln!(out, r#"<VTKFile type="UnstructuredGrid" version="1.0" byte_order="{order}" header_type="UInt64">"#)?;
        writeln!(out, "<UnstructuredGrid>")?;
        writeln!(out, r#"<Piece NumberOfPoints="{points}" NumberOfCells="{}">"#, codes.len())?;
        writeln!(out, "<Points>")?;
        data_array(&mut document, "Float64", "Points", 3, Numbers::Reals(&self.points))?;
        writeln!(document.text, "</Points>\n<Cells>")?;
        let index_type = if i32::try_from(points).is_ok() { "Int32" } else { "UInt32" };
        data_array(&mut document, index_type, "connectivity", 1, Numbers::Indices(&self.connectivity))?;
        data_array(&mut document, "Int64", "offsets", 1, Numbers::Bytes(bytemuck::cast_slice(ends)))?;
        data_array(&mut document, "UInt8", "types", 1, Numbers::Bytes(codes))?;
        writeln!(document.text, "</Cells>")?;
        for (tag, arrays) in [("PointData", &self.point_data), ("CellData", &self.cell_data)] {
            open_data(&mut document.text, tag, arrays)?;
            for DataArray { name, components, values } in arrays {
                data_array(&mut document, "Float64", name, *components, Numbers::Reals(values))?;
            }
            writeln!(document.text, "</{tag}>")?;
        }
        writeln!(document.text, "</Piece>\n</UnstructuredGrid>\n</VTKFile>")?;
        Ok(document)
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

fn data_array<'a>(
    document: &mut Document<'a>,
    number_type: &str,
    name: &str,
    components: usize,
    numbers: Numbers<'a>,
) -> io::Result<()> {
    let out = &mut document.text;
    write!(out, r#"<DataArray type="{number_type}" Name="{}" format="binary""#, escape(name))?;
    if components > 1 {
        write!(out, r#" NumberOfComponents="{components}""#)?;
    }
    write!(out, ">")?;
    document.push(numbers);
    writeln!(document.text, "</DataArray>")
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
