//! Quadrature rules on the reference cells.

use bainite_error::{Result, ensure};

use crate::jacobi::LineRule;
use crate::shape::Shape;
use crate::symmetric_rules::symmetric_rule;

/// Points in a reference cell, with weights that sum to its volume.
#[derive(Clone, Debug, PartialEq)]
pub struct Quadrature {
    shape: Shape,
    points: Vec<[f64; 3]>,
    weights: Vec<f64>,
    axis: Option<LineRule>,
}

impl Quadrature {
    /// The highest degree of [`Quadrature::gauss`].
    pub const MAX_DEGREE: usize = 63;

    /// A rule that is exact for polynomials of `degree`, with positive weights and points inside the cell.
    ///
    /// Lines, quadrilaterals and hexahedra get `degree / 2 + 1` Gauss–Legendre points an axis, the first axis
    /// running fastest. Triangles to degree 10 and tetrahedra to degree 8 get rules with every symmetry of the cell.
    ///
    /// # Errors
    /// If `degree` is above [`Quadrature::MAX_DEGREE`].
    pub fn gauss(shape: Shape, degree: usize) -> Result<Quadrature> {
        let most = Quadrature::MAX_DEGREE;
        ensure!(degree <= most, Unsupported, "quadrature of degree {degree} is not supported; the highest is {most}");
        let count = degree / 2 + 1;
        let rule = match shape {
            Shape::Triangle | Shape::Tetrahedron => {
                symmetric_rule(shape, degree).unwrap_or_else(|| collapsed(shape, count))
            }
            Shape::Wedge => extrude(&Quadrature::gauss(Shape::Triangle, degree)?.pairs(), 2, &LineRule::gauss(count)),
            Shape::Pyramid => collapsed(shape, count),
            _ => return Ok(Quadrature::tensor(shape, LineRule::gauss(count))),
        };
        let (points, weights) = rule.into_iter().unzip();
        Ok(Quadrature { shape, points, weights, axis: None })
    }

    /// The Gauss–Lobatto rule, exact to degree `2 * points_per_axis - 3`.
    ///
    /// Its points are the nodes of the Lagrange element of order `points_per_axis - 1`, whose mass matrix it makes
    /// diagonal.
    ///
    /// # Errors
    /// Unless the shape is a line, quadrilateral or hexahedron, with 2 to 33 points an axis.
    pub fn lobatto(shape: Shape, points_per_axis: usize) -> Result<Quadrature> {
        let most = Quadrature::MAX_DEGREE / 2 + 2;
        ensure!(
            shape.is_tensor() || shape == Shape::Point,
            Unsupported,
            "a {shape} has no Gauss–Lobatto rule; lines, quadrilaterals and hexahedra do"
        );
        ensure!(
            (2..=most).contains(&points_per_axis),
            Invalid,
            "a Gauss–Lobatto rule has 2 to {most} points an axis, not {points_per_axis}"
        );
        Ok(Quadrature::tensor(shape, LineRule::lobatto(points_per_axis)))
    }

    /// A rule of your own, on the reference cell that [`Shape::corners`] describes.
    ///
    /// # Errors
    /// If the lengths differ, a point lies outside the cell, or the weights do not sum to its volume within a
    /// millionth. Rules tabulated for [−1, 1] need to be moved to [0, 1] first.
    pub fn custom(shape: Shape, points: Vec<[f64; 3]>, weights: Vec<f64>) -> Result<Quadrature> {
        let count = points.len();
        ensure!(count == weights.len(), Invalid, "the rule has {count} points but {} weights", weights.len());
        ensure!(count > 0, Invalid, "the rule has no points");
        for (index, point) in points.iter().enumerate() {
            ensure!(
                shape.contains(*point, 1e-6),
                Invalid,
                "point {index} of the rule, {point:?}, is outside the reference {shape}, whose corners are {:?}",
                shape.corners()
            );
        }
        let (total, volume) = (weights.iter().sum::<f64>(), shape.volume());
        ensure!(
            (total - volume).abs() <= 1e-6 * volume,
            Invalid,
            "the rule's weights sum to {total}, but the reference {shape} measures {volume}"
        );
        Ok(Quadrature { shape, points, weights, axis: None })
    }

    /// The cell that the rule is for.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number of points.
    #[expect(clippy::len_without_is_empty, reason = "a rule is never empty")]
    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// The points. Coordinates past the dimension are zero.
    pub fn points(&self) -> &[[f64; 3]] {
        &self.points
    }

    /// The weight of each point.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    fn tensor(shape: Shape, line: LineRule) -> Quadrature {
        let rule = (0..shape.dimension()).fold(vec![([0.0; 3], 1.0)], |base, axis| extrude(&base, axis, &line));
        let (points, weights) = rule.into_iter().unzip();
        Quadrature { shape, points, weights, axis: shape.is_tensor().then_some(line) }
    }

    fn pairs(self) -> Vec<Weighted> {
        self.points.into_iter().zip(self.weights).collect()
    }
}

#[doc(hidden)]
impl Quadrature {
    /// The ascending points and the weights along one axis, if this is a built-in tensor-product rule.
    ///
    /// Both are exactly symmetric about the middle.
    pub fn axis(&self) -> Option<(&[f64], &[f64])> {
        self.axis.as_ref().map(|axis| (&axis.points[..], &axis.weights[..]))
    }
}

/// A point and its weight.
pub(crate) type Weighted = ([f64; 3], f64);

/// The product of a rule and a line along `axis`.
fn extrude(base: &[Weighted], axis: usize, line: &LineRule) -> Vec<Weighted> {
    let mut rule = Vec::new();
    for (height, factor) in line.iter() {
        for &(mut point, weight) in base {
            point[axis] = height;
            rule.push((point, weight * factor));
        }
    }
    rule
}

/// A rule on a cone: that of its base, shrinking towards the last corner at the Gauss–Jacobi heights.
fn collapsed(shape: Shape, count: usize) -> Vec<Weighted> {
    let base = match shape {
        Shape::Triangle => Quadrature::tensor(Shape::Line, LineRule::gauss(count)).pairs(),
        Shape::Pyramid => Quadrature::tensor(Shape::Quadrilateral, LineRule::gauss(count)).pairs(),
        _ => collapsed(Shape::Triangle, count),
    };
    let (dimension, apex) = (shape.dimension(), shape.corners()[shape.corners().len() - 1]);
    let mut rule = Vec::new();
    for (height, factor) in LineRule::jacobi(count, dimension - 1, 0).iter() {
        for (point, weight) in &base {
            let point = std::array::from_fn(|i| (1.0 - height) * point[i] + height * apex[i]);
            rule.push((point, weight * factor / dimension as f64));
        }
    }
    rule
}
