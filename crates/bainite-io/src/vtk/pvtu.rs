//! A grid in pieces: a VTU file for each, and a PVTU file that lists them.

use std::path::{Path, PathBuf};

use bainite_error::{Result, error};

use super::vtu::{DataArray, VtuFile, open_data};
use super::{Values, VtuCells, escape};
use crate::output::{previous_text, remove_stale, write_file};

/// The files of a grid in pieces.
pub struct PvtuFiles {
    index: PathBuf,
}

impl PvtuFiles {
    /// `heat.vtu` and `heat.pvtu` both stand for `heat.pvtu` with the pieces `heat_0.vtu`, `heat_1.vtu` and so on.
    pub fn new(path: &Path) -> PvtuFiles {
        let is_vtk = path.extension().is_some_and(|extension| extension == "vtu" || extension == "pvtu");
        PvtuFiles { index: if is_vtk { path.with_extension("pvtu") } else { path.with_added_extension("pvtu") } }
    }

    /// The PVTU file.
    pub fn index(&self) -> &Path {
        &self.index
    }

    /// The file of one piece.
    pub fn piece(&self, number: usize) -> PathBuf {
        let mut name = self.index.file_stem().unwrap_or_default().to_owned();
        name.push(format!("_{number}.vtu"));
        self.index.with_file_name(name)
    }

    /// The line of the PVTU file that names a piece, unless the name is not UTF-8.
    fn entry(&self, number: usize) -> Option<String> {
        Some(format!(r#"<Piece Source="{}"/>"#, escape(self.piece(number).file_name()?.to_str()?)))
    }

    /// How many pieces the PVTU file of an earlier run lists under their usual names.
    fn previous_count(&self) -> usize {
        let text = previous_text(&self.index);
        let entries = text.lines().filter(|line| line.starts_with("<Piece ")).enumerate();
        entries.take_while(|&(number, line)| self.entry(number).as_deref() == Some(line)).count()
    }

    /// Removes the PVTU file of an earlier run, and its pieces.
    pub(super) fn remove(&self) -> Result<()> {
        (0..self.previous_count()).try_for_each(|number| remove_stale(&self.piece(number)))?;
        remove_stale(&self.index)
    }

    /// Writes the PVTU file for `count` pieces that have the arrays of `sample`, and removes any further pieces that
    /// the old one lists.
    ///
    /// # Errors
    /// If the file cannot be written, or its name is not UTF-8.
    pub fn write_index(&self, sample: &VtuFile, count: usize) -> Result<()> {
        let surplus = count..self.previous_count();
        let entries = (0..count).map(|number| self.entry(number)).collect::<Option<Vec<_>>>();
        let entries = entries.ok_or_else(|| error!(Invalid, "{} is not UTF-8, as XML needs", self.index.display()))?;
        write_file(&self.index, |out| {
            writeln!(out, "<?xml version=\"1.0\"?>\n<VTKFile type=\"PUnstructuredGrid\" version=\"1.0\">")?;
            writeln!(out, "<PUnstructuredGrid GhostLevel=\"0\">")?;
            writeln!(out, "<PPoints>\n<PDataArray type=\"Float64\" NumberOfComponents=\"3\"/>\n</PPoints>")?;
            for (tag, arrays) in [("PPointData", &sample.point_data), ("PCellData", &sample.cell_data)] {
                open_data(out, tag, arrays)?;
                for DataArray { name, components, .. } in arrays {
                    let name = escape(name);
                    writeln!(out, r#"<PDataArray type="Float64" Name="{name}" NumberOfComponents="{components}"/>"#)?;
                }
                writeln!(out, "</{tag}>")?;
            }
            entries.iter().try_for_each(|entry| writeln!(out, "{entry}"))?;
            writeln!(out, "</PUnstructuredGrid>\n</VTKFile>")
        })?;
        surplus.into_iter().try_for_each(|number| remove_stale(&self.piece(number)))
    }
}

impl VtuFile<'_> {
    /// The cells that are `wanted`, with their points and data.
    pub fn piece(&self, wanted: &dyn Fn(usize) -> bool) -> VtuFile<'static> {
        let cells: Vec<usize> = (0..self.cells.codes.len()).filter(|&cell| wanted(cell)).collect();
        let (mut points, mut places, mut buffer) = (Vec::new(), vec![None; self.point_count()], Vec::new());
        let all = self.connectivity.get(0..self.connectivity.len(), &mut buffer);
        let place = |&point: &u32| {
            *places[point as usize].get_or_insert_with(|| {
                points.push(point as usize);
                points.len() as u32 - 1
            })
        };
        let connectivity: Vec<_> = cells.iter().flat_map(|&cell| &all[self.cells.points_of(cell)]).map(place).collect();
        let pick = |values: &Values, width: usize, rows: &[usize]| {
            let mut buffer = Vec::new();
            let all = values.get(0..values.len(), &mut buffer);
            Values::from(rows.iter().flat_map(|row| &all[row * width..][..width]).copied().collect::<Vec<_>>())
        };
        let pick_each = |arrays: &[DataArray], rows: &[usize]| {
            let of_array = |&DataArray { ref name, components, ref values }: &DataArray| DataArray {
                name: name.clone(),
                components,
                values: pick(values, components, rows),
            };
            arrays.iter().map(of_array).collect()
        };
        VtuFile {
            points: pick(&self.points, 3, &points),
            cells: VtuCells::new(cells.iter().map(|&cell| (self.cells.codes[cell], self.cells.points_of(cell).len()))),
            connectivity: connectivity.into(),
            point_data: pick_each(&self.point_data, &points),
            cell_data: pick_each(&self.cell_data, &cells),
        }
    }
}
