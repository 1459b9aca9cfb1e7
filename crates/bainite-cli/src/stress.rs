//! Stress as fields, for the report and the output file.

use bainite::kernels::von_mises;
use bainite::prelude::*;
use bainite::solve::Jacobi;
use bainite::{Error, ErrorKind};

use crate::property::Values;
use crate::solid::SolidModel;

/// The share of the largest stress that ε E |u| / h may have in any cell. The error is up to five times that.
const MOST_NOISE: f64 = 0.005;

/// The entries of a symmetric tensor. A body in two dimensions has the first four.
const ENTRIES: [(&str, (usize, usize)); 6] = [
    ("stress_xx", (0, 0)),
    ("stress_yy", (1, 1)),
    ("stress_zz", (2, 2)),
    ("stress_xy", (0, 1)),
    ("stress_yz", (1, 2)),
    ("stress_xz", (0, 2)),
];

/// The polynomial of one order below the displacement's that fits the stress best, in each cell by itself.
///
/// Nothing is averaged between cells, which would hide the peak where two materials meet.
pub struct Stress {
    space: Space,
    field: Field<Scalar>,
    arrays: Vec<(&'static str, Vector)>,
    pub max_von_mises: f64,
}

impl Stress {
    pub fn new(
        solid: &SolidModel,
        order: usize,
        solution: &Vector,
        swelling: impl Fn(&Point) -> Expr,
    ) -> Result<Stress> {
        let mut space = Space::builder(&solid.space.mesh());
        let field = space.scalar("stress", Discontinuous(order - 1));
        let space = space.build(solid.space.device())?;
        let displacement = Function::new(&solid.space, solid.displacement, solution)?;

        // One kernel serves all entries, and the weights choose among them.
        let entries = &ENTRIES[..2 * solid.dimension];
        let weights: Vec<_> = entries.iter().map(|_| Parameter::new(0.0)).collect();
        let fit = solid.measure.apply(Form::new(&space)).on_cells(|p: &Point| {
            let stress = solid.stress(p, p.known(&displacement).grad(), swelling(p));
            let entry: Expr = entries.iter().zip(&weights).map(|((_, at), weight)| p.get(weight) * stress[*at]).sum();
            // Small cells have the peaks, so they must weigh as much in the solver's residual as large ones.
            (p.unknown(field).value() - entry) * p.test(field).value() / p.cell_size()
        });
        let mut assembler = Assembler::unconstrained(&fit)?;
        let (matrix, mut load) = assembler.system()?;
        let (mut solver, mut arrays) = (Cg::new().preconditioner(Jacobi::new()).tolerance(1e-12), Vec::new());
        for (&(name, _), weight) in entries.iter().zip(&weights) {
            weight.set(1.0);
            assembler.right_hand_side(&mut load)?;
            arrays.push((name, solver.solve(&matrix, &load)?.vector));
            weight.set(0.0);
        }

        // The von Mises stress has a kink where bending changes its sign, so it comes from the entries' fit.
        let values = arrays.iter().map(|(_, array)| array.to_host()).collect::<Result<Vec<_>>>()?;
        let at_unknown = |unknown: usize| {
            let mut stress = Mat3::<f64>::zero();
            for (&(_, (i, j)), values) in entries.iter().zip(&values) {
                (stress[(i, j)], stress[(j, i)]) = (values[unknown], values[unknown]);
            }
            von_mises(stress)
        };
        let equivalent: Vec<f64> = (0..space.dofs()).map(at_unknown).collect();
        arrays.insert(0, ("von_mises", Vector::from_host(space.device(), &equivalent)?));
        Ok(Stress { space, field, arrays, max_von_mises: equivalent.into_iter().fold(0.0, f64::max) })
    }

    /// Fails if the last digits of the displacement are worth much of the largest stress, as in a stiff part that is moved
    /// far. A body that bears almost nothing is measured against its softest material under the displacement's range.
    pub fn ensure_resolved(&self, solid: &SolidModel, young: &Values, solution: &Vector, values: &[f64]) -> Result<()> {
        let (mesh, epsilon) = (solid.space.mesh(), solid.space.device().precision().epsilon());
        let along = |axis: usize| values.iter().copied().skip(axis).step_by(solid.dimension);
        let range = |axis| along(axis).fold(f64::MIN, f64::max) - along(axis).fold(f64::MAX, f64::min);
        let (longest, [low, high]) = (solid.longest(values), mesh.bounds());
        let range = (0..solid.dimension).map(range).fold(epsilon.powf(0.25) * longest, f64::max);
        let size = (0..3).map(|axis| high[axis] - low[axis]).fold(0.0, f64::max);
        let scale = self.max_von_mises.max(young.iter().fold(f64::MAX, f64::min) * range / size);

        // In each cell the noise is about ε E |u| / h.
        let is_lost = |cell: usize, displacement: f64| {
            let (cell_type, nodes) = mesh.cell(cell);
            let [first, second] = [0, 1].map(|k| mesh.nodes()[nodes[k] as usize]);
            let side = (0..3).map(|axis| first[axis] - second[axis]).fold(0.0, f64::hypot) / cell_type.order() as f64;
            epsilon * young.at(cell) * displacement / side > MOST_NOISE * scale
        };
        let suspects: Vec<usize> = (0..mesh.cell_count()).filter(|&cell| is_lost(cell, longest)).collect();
        if suspects.is_empty() {
            return Ok(());
        }
        let centres: Vec<_> = suspects.iter().map(|&cell| mesh.cell_centre(cell)).collect();
        for (cell, moved) in suspects.into_iter().zip(solid.space.values_at(solid.displacement, solution, &centres)?) {
            if moved.is_some_and(|moved| is_lost(cell, (0..3).map(|axis| moved[axis]).fold(0.0, f64::hypot))) {
                let precision = solid.space.device().precision();
                let remedy = if precision == Precision::F32 { "Use --precision f64, or hold" } else { "Hold" };
                let message = format_args!(
                    "the stress in cell {} is lost in rounding, since it is moved far more than it is strained. {remedy} the \
                     stiff part and move the soft one, or make the stiff part softer",
                    mesh.cell_label(cell)
                );
                return Err(Error::new(ErrorKind::Solver, message));
            }
        }
        Ok(())
    }

    pub fn von_mises_plot(&self) -> Plot<'_> {
        Plot::new(&self.space, self.field, &self.arrays[0].1)
    }

    pub fn file(&self) -> Vtu<'_> {
        self.arrays.iter().fold(Vtu::new(&self.space), |file, (name, array)| file.add_named(name, self.field, array))
    }
}
