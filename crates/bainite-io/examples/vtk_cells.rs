//! Writes one VTU file for every type of cell, for `benches/vtk_cells.py` to open with VTK.

use std::path::{Path, PathBuf};

use bainite_element::{CellType, Shape};
use bainite_error::Result;
use bainite_io::{PvdFile, VtkCell, VtuCells, VtuFile};
use bainite_mesh::{Mesh, MeshBuilder};

/// A map of the reference cell that every type of this order holds exactly. The script has the same one.
fn position([x, y, z]: [f64; 3], is_curved: bool) -> [f64; 3] {
    let bend = if is_curved { 0.2 } else { 0.0 };
    [2.0 * x + 0.3 * y + bend * x * x, 1.5 * y + 0.2 * z + bend * x * y, z + 0.1 * x]
}

fn one_cell(cell_type: CellType, is_curved: bool) -> Result<Mesh> {
    let nodes: Vec<_> = cell_type.reference_nodes().iter().map(|&node| position(node, is_curved)).collect();
    MeshBuilder::new(nodes).cells(cell_type, (0..cell_type.node_count() as u32).collect::<Vec<_>>()).build()
}

fn write(mut file: VtuFile, reference: &[[f64; 3]], mesh: &Mesh, is_curved: bool, path: &Path) -> Result<()> {
    file.add_point_data("reference <&\"é'>", 3, reference.as_flattened().to_vec())?;
    file.add_cell_data("measure", 1, vec![mesh.measure()])?;
    file.add_cell_data("curved", 1, vec![f64::from(is_curved)])?;
    file.write(path)
}

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("the folder to write to"));
    let mut series = PvdFile::new(folder.join("all.pvd"));
    for (step, &cell_type) in CellType::ALL.iter().enumerate() {
        for is_curved in [false, true].into_iter().take(cell_type.order()) {
            let (mesh, path) = (one_cell(cell_type, is_curved)?, folder.join(format!("{cell_type}-{is_curved}.vtu")));
            write(VtuFile::of_mesh(&mesh), cell_type.reference_nodes(), &mesh, is_curved, &path)?;
            series.add(step as f64, path)?;
        }
    }
    for &shape in &Shape::ALL[1..] {
        for order in 3..=VtkCell::MAX_ORDER {
            let cell = VtkCell::new(shape, order)?;
            let points: Vec<_> = cell.reference_nodes().iter().map(|&node| position(node, false)).collect();
            let (cells, all) = (VtuCells::new([(cell.code(), points.len())]), Vec::from_iter(0..points.len() as u32));
            let file = VtuFile::new(points.as_flattened().into(), cells, all.into());
            let path = folder.join(format!("{shape}-order{order}.vtu"));
            write(file, cell.reference_nodes(), &one_cell(CellType::linear(shape), false)?, false, &path)?;
        }
    }
    Ok(())
}
