//! Finite-difference matrices, whose spectra are known.

use bainite_error::Result;
use bainite_sparse::HostMatrix;

/// The five-point stencil on `n` by `n` points, with zero beyond them unless the grid is `insulated`.
#[derive(Clone, Copy, Default)]
pub struct Stencil {
    pub n: usize,
    pub insulated: bool,
    /// Added to the diagonal.
    pub shift: f64,
    /// The upwind advection along both axes, as a cell's Péclet number.
    pub wind: f64,
}

impl Stencil {
    pub fn new(n: usize) -> Stencil {
        Stencil { n, ..Stencil::default() }
    }

    pub fn matrix(self) -> Result<HostMatrix> {
        let (n, mut triplets) = (self.n, Vec::new());
        for (i, j) in (0..n * n).map(|k| (k / n, k % n)) {
            triplets.push((i * n + j, i * n + j, self.shift));
            for (di, dj) in [(-1, 0), (0, -1), (1, 0), (0, 1)] {
                let (k, l) = (i.wrapping_add_signed(di), j.wrapping_add_signed(dj));
                // The conductivity of an insulated grid varies, so that its rows sum to zero only up to rounding.
                let weight =
                    if self.insulated { 1.0 + 0.3 * ((i + j).min(k.wrapping_add(l)) as f64).sin() } else { 1.0 };
                let weight = weight + if di + dj < 0 { self.wind } else { 0.0 };
                if k < n && l < n {
                    triplets.push((i * n + j, k * n + l, -weight));
                }
                if (k < n && l < n) || !self.insulated {
                    triplets.push((i * n + j, i * n + j, weight));
                }
            }
        }
        HostMatrix::from_triplets(n * n, n * n, triplets)
    }
}

/// A vector with smooth and rough parts.
pub fn wavy(len: usize) -> Vec<f64> {
    (0..len).map(|k| 1.0 + (k as f64 * 0.01).sin() + 0.1 * (k as f64 * k as f64).cos()).collect()
}

/// `‖a − b‖ / ‖b‖`.
pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a - b).fold(0.0, f64::hypot) / b.iter().copied().fold(0.0, f64::hypot)
}
