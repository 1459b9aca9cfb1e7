//! Functions that span each element's space, orthogonal where the order is high.

use crate::dual::Dual;
use crate::family::Family;
use crate::jacobi::recurrence;
use crate::shape::Shape;

/// The spanning functions at a point, with the components of each together.
///
/// Vector families are for simplices only: tensor cells have theirs in product form.
pub(crate) fn spanning_functions(shape: Shape, family: Family, point: [f64; 3]) -> Vec<Dual> {
    let (order, position) = (family.order(), Dual::coordinates(point));
    match family {
        Family::Nedelec(_) | Family::RaviartThomas(_) => vectors(shape, family, position),
        _ if shape.is_simplex() => values(simplex(shape.dimension(), order, position)),
        _ => {
            let all = if shape == Shape::Pyramid { pyramid(order, position) } else { prism(shape, order, position) };
            let complete = !matches!(family, Family::Serendipity(_));
            values(all.into_iter().filter(|&(_, nonlinear)| complete || nonlinear < 2).collect())
        }
    }
}

fn values(tagged: Vec<(Dual, usize)>) -> Vec<Dual> {
    tagged.into_iter().map(|(function, _)| function).collect()
}

/// tᵏ pₖ(x / t) for k up to `degree`, where the pₖ are orthogonal on [−1, 1] under the weight (1 − x)^α.
fn scaled_jacobi(degree: usize, alpha: usize, x: Dual, t: Dual) -> Vec<Dual> {
    let mut sequence = vec![Dual::ONE];
    for k in 0..degree {
        let (a, b) = recurrence(k, alpha, 0);
        sequence.push((x - t * a) * sequence[k] - t * t * sequence[k.saturating_sub(1)] * b);
    }
    sequence
}

/// Dubiner's polynomials, each with its degree.
fn simplex(dimension: usize, order: usize, position: [Dual; 3]) -> Vec<(Dual, usize)> {
    let mut functions = vec![(Dual::ONE, 0)];
    for axis in 0..dimension {
        let width = position[axis + 1..dimension].iter().fold(Dual::ONE, |rest, &later| rest - later);
        let mut next = Vec::new();
        for (function, degree) in functions {
            let factors = scaled_jacobi(order - degree, 2 * degree + axis, position[axis] * 2.0 - width, width);
            next.extend(factors.iter().enumerate().map(|(k, &factor)| (function * factor, degree + k)));
        }
        functions = next;
    }
    functions
}

/// Products of a triangle's or line's polynomials with those of lines, each with its number of nonlinear factors.
fn prism(shape: Shape, order: usize, position: [Dual; 3]) -> Vec<(Dual, usize)> {
    let base = if shape == Shape::Wedge { 2 } else { 1 };
    let mut functions: Vec<_> =
        simplex(base, order, position).into_iter().map(|(f, degree)| (f, usize::from(degree > 1))).collect();
    for axis in base..shape.dimension() {
        let factors = scaled_jacobi(order, 0, position[axis] * 2.0 - Dual::ONE, Dual::ONE);
        let mut next = Vec::new();
        for (function, nonlinear) in functions {
            next.extend(factors.iter().enumerate().map(|(k, &f)| (function * f, nonlinear + usize::from(k > 1))));
        }
        functions = next;
    }
    functions
}

/// The rational functions of Bergot, Cohen and Duruflé, each with its number of nonlinear factors across the base.
fn pyramid(order: usize, [x, y, z]: [Dual; 3]) -> Vec<(Dual, usize)> {
    let (mut x, mut y, mut width) = (x * 2.0 - Dual::ONE, y * 2.0 - Dual::ONE, Dual::ONE - z);
    // At the apex the gradients depend on the direction of approach. This takes the limit along the axis.
    if width.value().abs() < 1e-14 {
        (x.0[0], y.0[0], width.0[0]) = (0.0, 0.0, 1e-24);
    }
    let across = [x, y].map(|coordinate| scaled_jacobi(order, 0, coordinate * width.recip(), Dual::ONE));
    let mut functions = Vec::new();
    for i in 0..=order {
        for j in 0..=order {
            let degree = i.max(j);
            let layer = across[0][i] * across[1][j] * width.power(degree);
            let heights = scaled_jacobi(order - degree, 2 * degree + 2, z * 2.0 - Dual::ONE, Dual::ONE);
            functions.extend(heights.iter().map(|&height| (layer * height, usize::from(i > 1) + usize::from(j > 1))));
        }
    }
    functions
}

/// All vectors of degree below the order, and those of that degree that are along x, or across it for Nédélec.
fn vectors(shape: Shape, family: Family, position: [Dual; 3]) -> Vec<Dual> {
    let (dimension, degree) = (shape.dimension(), family.order() - 1);
    let mut functions = Vec::new();
    for (scalar, _) in simplex(dimension, degree, position) {
        for component in 0..dimension {
            functions.extend((0..dimension).map(|i| if i == component { scalar } else { Dual::ZERO }));
        }
    }
    let [x, y, z] = std::array::from_fn(|i| position[i] - Dual::ONE * shape.centroid()[i]);
    for k in 0..=if dimension == 3 { degree } else { 0 } {
        for j in 0..=degree - k {
            let i = degree - j - k;
            let monomial = x.power(i) * y.power(j) * z.power(k);
            let rotations = [[y, x * -1.0, Dual::ZERO], [z, Dual::ZERO, x * -1.0], [Dual::ZERO, z, y * -1.0]];
            let fields = match (family, dimension, i) {
                (Family::RaviartThomas(_), ..) => &[[x, y, z]][..],
                (_, 2, _) => &rotations[..1],
                // x times the third rotation is a combination of the other two.
                (_, _, 1..) => &rotations[..2],
                _ => &rotations[..],
            };
            functions.extend(fields.iter().flat_map(|field| field[..dimension].iter().map(|&f| f * monomial)));
        }
    }
    functions
}
