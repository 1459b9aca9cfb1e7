//! Shape functions as combinations of spanning functions.

use crate::family::Family;
use crate::jet::Jet;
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
    coefficients: Vec<Vec<f64>>,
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
        for (row, scale) in matrix.iter_mut().zip(&scales) {
            row.iter_mut().for_each(|x| *x *= scale);
        }
        DenseBasis { shape, family, components, scales, coefficients: invert(matrix) }
    }

    /// Appends every component of every shape function at a point.
    pub fn evaluate(&self, point: [f64; 3], out: &mut Vec<Jet>) {
        let mut functions = spanning_functions(self.shape, self.family, point);
        let mut largest = [1.0; 4];
        for (index, function) in functions.iter_mut().enumerate() {
            *function = *function * self.scales[index / self.components];
            largest = std::array::from_fn(|i| function.0[i].abs().max(largest[i]));
        }
        for row in &self.coefficients {
            // The coefficients' errors are relative to the whole row, not to each entry.
            let rounding = 8.0 * f64::EPSILON * row.iter().map(|c| c.abs()).sum::<f64>();
            for component in 0..self.components {
                let terms = functions[component..].iter().step_by(self.components).zip(row);
                let sum = terms.fold(Jet::ZERO, |sum, (&function, &coefficient)| sum + function * coefficient);
                out.push(Jet(std::array::from_fn(|i| snap(sum.0[i], rounding * largest[i]))));
            }
        }
    }
}

/// The inverse of a square matrix, by Gauss–Jordan elimination with row exchanges.
fn invert(mut rows: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    let size = rows.len();
    for (index, row) in rows.iter_mut().enumerate() {
        row.resize(2 * size, 0.0);
        row[size + index] = 1.0;
    }
    for column in 0..size {
        let best = (column..size).max_by(|&a, &b| rows[a][column].abs().total_cmp(&rows[b][column].abs()));
        rows.swap(column, best.unwrap_or(column));
        let pivot = rows[column][column];
        assert!(pivot.abs() > 1e-8, "the unknowns determine the function");
        let pivot_row: Vec<_> = rows[column].iter().map(|x| x / pivot).collect();
        for row in &mut rows {
            let factor = row[column];
            row[column..].iter_mut().zip(&pivot_row[column..]).for_each(|(x, p)| *x -= factor * p);
        }
        rows[column] = pivot_row;
    }
    rows.iter().map(|row| row[size..].to_vec()).collect()
}
