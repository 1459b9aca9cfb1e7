//! Shape functions as combinations of spanning functions.

use crate::dense::Dense;
use crate::dual::Dual;
use crate::family::Family;
use crate::shape::Shape;
use crate::span::spanning_functions;
use crate::table::snap;

/// The functions that are dual to given unknowns.
pub(crate) struct DenseBasis {
    shape: Shape,
    family: Family,
    components: usize,
    /// Powers of two that bring every spanning function to about the same size.
    scales: Vec<f64>,
    /// For each shape function, its multiple of each scaled spanning function.
    coefficients: Dense,
}

impl DenseBasis {
    pub fn new(shape: Shape, family: Family, components: usize, dofs: &[([f64; 3], [f64; 3])]) -> DenseBasis {
        let mut matrix = vec![Vec::new(); dofs.len()];
        for (point, direction) in dofs {
            let functions = spanning_functions(shape, family, *point);
            assert_eq!(functions.len(), dofs.len() * components, "there are as many functions as unknowns");
            for (row, function) in matrix.iter_mut().zip(functions.chunks(components)) {
                row.push(function.iter().zip(direction).map(|(f, d)| f.value() * d).sum::<f64>());
            }
        }
        const EXPONENT: u64 = 0x7ff << 52;
        let largest = |row: &[f64]| row.iter().fold(0.0, |most, x| x.abs().max(most));
        let scales: Vec<_> = matrix.iter().map(|row| 1.0 / f64::from_bits(largest(row).to_bits() & EXPONENT)).collect();
        let n = dofs.len();
        let vandermonde = Dense::from_fn(n, n, |i, j| matrix[i][j] * scales[i]);
        let coefficients = vandermonde.solve(Dense::from_fn(n, n, |i, j| f64::from(i == j)));
        DenseBasis { shape, family, components, scales, coefficients }
    }

    /// Appends every component of every shape function at a point.
    pub fn evaluate(&self, point: [f64; 3], out: &mut Vec<Dual>) {
        let mut functions = spanning_functions(self.shape, self.family, point);
        let mut largest = [1.0; 4];
        for (index, function) in functions.iter_mut().enumerate() {
            *function = *function * self.scales[index / self.components];
            largest = std::array::from_fn(|i| function.0[i].abs().max(largest[i]));
        }
        for row in (0..self.scales.len()).map(|i| self.coefficients.row(i)) {
            // The coefficients' errors are relative to the whole row, not to each entry.
            let rounding = 8.0 * f64::EPSILON * row.iter().map(|c| c.abs()).sum::<f64>();
            for component in 0..self.components {
                let terms = functions[component..].iter().step_by(self.components).zip(row);
                let sum = terms.fold(Dual::ZERO, |sum, (&function, &coefficient)| sum + function * coefficient);
                out.push(Dual(std::array::from_fn(|i| snap(sum.0[i], rounding * largest[i]))));
            }
        }
    }
}
