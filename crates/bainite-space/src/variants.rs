//! The ways in which a facet's reference shape lies on a cell.

use bainite_element::Shape;

/// One facet of a reference cell, with one symmetry of the facet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FacetVariant {
    /// The facet's number in the cell's shape.
    pub facet: usize,
    shape: Shape,
    /// The cell's corner at each corner of the facet's own shape.
    corners: Vec<u8>,
}

impl FacetVariant {
    /// Where a point of the facet's reference shape lies in the reference cell.
    pub fn point(&self, point: [f64; 3]) -> [f64; 3] {
        self.shape.frame(self.shape.facet_shape(self.facet), &self.corners).point(point)
    }
}

/// Every way in which a batch may lay `facet_shape` on a cell. Its variants are indices into this list.
///
/// A facet lies with its corners in canonical order. A simplex, whose vertices ascend, has one variant a facet.
pub fn facet_variants(cell_shape: Shape, facet_shape: Shape) -> Vec<FacetVariant> {
    let mut variants = Vec::new();
    for (facet, own) in cell_shape.facets().iter().enumerate() {
        for symmetry in facet_shape.symmetries().iter().filter(|_| cell_shape.facet_shape(facet) == facet_shape) {
            let corners: Vec<_> = symmetry.iter().map(|&k| own[usize::from(k)]).collect();
            if !cell_shape.is_simplex() || corners.is_sorted() {
                variants.push(FacetVariant { facet, shape: cell_shape, corners });
            }
        }
    }
    variants
}

/// The one of `variants` that lays a facet canonically on the cell whose vertices have these ranks.
pub(crate) fn canonical_variant(variants: &[FacetVariant], facet: usize, ranks: &[u32]) -> u32 {
    let is_canonical = |variant: &FacetVariant| {
        let rank = |k: usize| ranks[usize::from(variant.corners[k])];
        match variant.corners.len() {
            4 => rank(0) < rank(1).min(rank(2)) && rank(1) < rank(3),
            count => (1..count).all(|k| rank(k - 1) < rank(k)),
        }
    };
    let found = variants.iter().position(|variant| variant.facet == facet && is_canonical(variant));
    found.expect("one symmetry of a facet is canonical") as u32
}
