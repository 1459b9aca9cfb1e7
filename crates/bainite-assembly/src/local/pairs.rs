//! The batches of a list of pairs. Each point is an item, with a rule of one point and its own row in the tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use bainite_element::vector::Triple;
use bainite_error::{Result, ensure, index_count};
use bainite_mesh::Mesh;

use super::batch::{Arguments, Batch, ListedPoints};
use crate::form::integrand::Source;
use crate::form::{Form, PairPoint, Pairs, Term};

/// The points whose sides have the same two groups.
#[derive(Default)]
struct Gathered {
    cells: [Vec<u32>; 2],
    points: [Vec<Triple>; 2],
    normals: Vec<f64>,
    values: Vec<f64>,
}

/// Fails unless the mesh has the point, and that has what the kernel reads.
fn check(point: &PairPoint, mesh: &Mesh, term: &Term) -> Result<()> {
    ensure!(point.weight.is_finite(), Invalid, "its weight is {}", point.weight);
    for (side, own) in point.sides.iter().enumerate() {
        own.check(mesh)?;
        let label = || mesh.cell_label(own.cell as usize);
        let is_normal =
            |source: &Source| matches!((source, side), (Source::Normal(_), 0) | (Source::SecondNormal(_), 1));
        let has_normal = own.facet.is_some() || !term.integrand.sources.iter().any(is_normal);
        ensure!(has_normal, Invalid, "the kernel reads a normal, and the point names no facet of cell {}", label());
        for operand in term.integrand.operands.iter().filter(|operand| operand.side == side) {
            let lives = operand.space.lives_on(operand.field, own.cell);
            ensure!(lives, Invalid, "the field {:?} does not live on cell {}", operand.info().name, label());
        }
    }
    Ok(())
}

impl Batch {
    pub(super) fn of_pairs(form: &Form, term: &Term, arguments: &Arguments, pairs: &Pairs) -> Result<Vec<Arc<Batch>>> {
        let (space, mesh, points) = (&form.test_space, form.test_space.mesh(), pairs.points());
        space.refuse_distributed("an integral over pairs", "Solve on one rank.")?;
        index_count(4 * points.len() as u64, "numbers of pairs")?;
        for (index, point) in points.iter().enumerate() {
            check(point, &mesh, term).map_err(|error| error.context(format_args!("point {index}")))?;
        }
        let cells = Vec::from_iter(points.iter().flat_map(|point| point.sides.map(|side| side.cell)));
        let (cells, mut gathered) = (space.local_cells(&cells, None)?, BTreeMap::<[usize; 2], Gathered>::new());
        for (index, point) in points.iter().enumerate() {
            let locals = [0, 1].map(|side| cells.get(2 * index + side));
            let batch = gathered.entry(locals.map(|cell| cell.group)).or_default();
            batch.values.push(point.weight);
            for (side, (own, cell)) in point.sides.iter().zip(locals).enumerate() {
                let nodes = mesh.cell(own.cell as usize).1;
                batch.cells[side].push(cell.internal);
                batch.points[side].push(cell.reference_point(nodes, own.reference));
                let normal = own.facet.map(|facet| cell.cell_type.shape().facet_normal(cell.facet(nodes, facet)));
                [&mut batch.normals, &mut batch.values][side].extend(normal.unwrap_or_default());
            }
        }
        let dimension = |(groups, _): &([usize; 2], Gathered)| space.groups()[groups[0]].cell_type.shape().dimension();
        let batch = |(groups, Gathered { cells, points, normals, values }): ([usize; 2], Gathered)| {
            let (device, len) = (space.device(), cells[0].len());
            let rows = device.count_up(len)?;
            let place = |side: usize| Ok((groups[side], Some(device.upload(&cells[side])?), Some(rows.clone())));
            let listed = ListedPoints { points, normals, values };
            let placements = (0..2).map(place).collect::<Result<_>>()?;
            Batch::new(form, term, arguments, (bainite_element::Shape::Point, len), placements, Some(listed))
        };
        term.domain.select(Vec::from_iter(gathered), dimension)?.into_iter().map(batch).collect()
    }
}
