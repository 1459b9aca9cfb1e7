//! Small dense matrix products on the host, in SIMD registers.

use pulp::{Arch, Simd, WithSimd};

/// `result[n][i][j] = Σₖ left[n · steps[0] + terms[k][0] + i] · right[n · steps[1] + terms[k][1] + j]`.
///
/// Each sum is made in the order of its terms, so the width of the vectors changes no bit.
pub(super) struct Products {
    terms: Vec<[usize; 2]>,
    /// The bounds of i and j.
    sizes: [usize; 2],
    /// The bound of n.
    count: usize,
    steps: [usize; 2],
    /// The greatest offset that a term has in each factor.
    last: [usize; 2],
}

/// The reals of one vector.
pub(super) fn vector_len(arch: Arch) -> usize {
    struct Len;
    impl WithSimd for Len {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            len_of::<S>()
        }
    }
    arch.dispatch(Len)
}

const fn len_of<S: Simd>() -> usize {
    size_of::<S::f64s>() / size_of::<f64>()
}

impl Products {
    /// One product, whose rows are whole vectors.
    pub fn new(terms: impl IntoIterator<Item = [usize; 2]>, sizes: [usize; 2]) -> Products {
        let terms: Vec<_> = terms.into_iter().collect();
        let last = [0, 1].map(|side| terms.iter().map(|term| term[side]).fold(0, usize::max));
        Products { terms, sizes, count: 1, steps: [0; 2], last }
    }

    /// `count` such products, at least one, whose factors lie `steps` apart.
    pub fn repeated(self, count: usize, steps: [usize; 2]) -> Products {
        Products { count, steps, ..self }
    }

    /// The reals of the result.
    pub fn len(&self) -> usize {
        self.count * self.sizes[0] * self.sizes[1]
    }

    pub fn run(&self, arch: Arch, factors: [&[f64]; 2], result: &mut [f64]) {
        let holds = |k: usize| (self.count - 1) * self.steps[k] + self.last[k] + self.sizes[k] <= factors[k].len();
        assert!(holds(0) && holds(1), "the factors have all terms");
        arch.dispatch(Call { products: self, factors, result: &mut result[..self.len()] });
    }
}

/// Products with arrays that are long enough for them.
struct Call<'a> {
    products: &'a Products,
    factors: [&'a [f64]; 2],
    result: &'a mut [f64],
}

impl WithSimd for Call<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (count, width) = (self.products.count, self.products.sizes[1]);
        assert!(width.is_multiple_of(len_of::<S>()), "rows are whole vectors");
        for n in 0..count {
            let mut j = 0;
            while j < width {
                // Four rows of three vectors, with their factors, fill the 16 registers of AVX2. One vector is slow.
                j += match (width - j) / len_of::<S>() {
                    1 => self.columns::<S, 1>(simd, n, j),
                    2 | 4 => self.columns::<S, 2>(simd, n, j),
                    _ => self.columns::<S, 3>(simd, n, j),
                };
            }
        }
    }
}

impl Call<'_> {
    /// Computes `VECTORS` vectors from column `j` in all rows of product `n`, and gives the number of these columns.
    #[inline(always)]
    fn columns<S: Simd, const VECTORS: usize>(&mut self, simd: S, n: usize, j: usize) -> usize {
        let (rows, mut i) = (self.products.sizes[0], 0);
        while i < rows {
            i += match rows - i {
                1 => self.tile::<S, 1, VECTORS>(simd, [n, i, j]),
                2 => self.tile::<S, 2, VECTORS>(simd, [n, i, j]),
                3 | 5 | 6 | 9 => self.tile::<S, 3, VECTORS>(simd, [n, i, j]),
                _ => self.tile::<S, 4, VECTORS>(simd, [n, i, j]),
            };
        }
        VECTORS * len_of::<S>()
    }

    /// Computes the entries from `[n, i, j]` whose sums stay in registers, and gives the number of their rows.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(&mut self, simd: S, [n, i, j]: [usize; 3]) -> usize {
        let Products { ref terms, sizes: [rows, width], steps, .. } = *self.products;
        let mut sums = [[simd.splat_f64s(0.0); VECTORS]; ROWS];
        // SAFETY: the tile lies within the product, and `run` has checked the lengths of the arrays.
        unsafe {
            let left = self.factors[0].as_ptr().add(n * steps[0] + i);
            let right = self.factors[1].as_ptr().add(n * steps[1] + j);
            for term in terms {
                let vectors = right.add(term[1]).cast::<S::f64s>();
                for row in 0..ROWS {
                    let factor = simd.splat_f64s(*left.add(term[0] + row));
                    for k in 0..VECTORS {
                        sums[row][k] = simd.mul_add_e_f64s(factor, vectors.add(k).read_unaligned(), sums[row][k]);
                    }
                }
            }
            for row in 0..ROWS {
                let vectors = self.result.as_mut_ptr().add((n * rows + i + row) * width + j).cast::<S::f64s>();
                for k in 0..VECTORS {
                    vectors.add(k).write_unaligned(sums[row][k]);
                }
            }
        }
        ROWS
    }
}
