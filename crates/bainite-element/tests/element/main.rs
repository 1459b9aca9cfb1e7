//! Reference cells, rules and elements against theory.

mod cells;
mod continuity;
mod elements;
mod rules;

use bainite_element::{Element, Family, Shape};

type Point = [f64; 3];

/// Every supported element.
fn all_elements() -> Vec<Element> {
    let kinds = [Family::Lagrange, Family::Serendipity, Family::Discontinuous, Family::Nedelec, Family::RaviartThomas];
    let families = || kinds.iter().flat_map(|kind| (0..=9).map(kind));
    Shape::ALL.iter().flat_map(|&shape| families().filter_map(move |family| Element::new(shape, family).ok())).collect()
}

/// Scattered points inside a shape, from a low-discrepancy sequence.
fn sample(shape: Shape, count: usize) -> Vec<Point> {
    let steps = [0.8191725133961645, 0.6710436067037893, 0.5497004779019703];
    let point =
        |k: usize| std::array::from_fn(|i| if i < shape.dimension() { (k as f64 * steps[i]).fract() } else { 0.0 });
    (1..).map(point).filter(|&point| shape.contains(point, 0.0)).take(count).collect()
}

/// The exponents up to `degree` on each axis of a shape.
fn exponents(shape: Shape, degree: usize) -> Vec<[usize; 3]> {
    let [x, y, z] = std::array::from_fn(|i| if i < shape.dimension() { degree } else { 0 });
    (0..=x).flat_map(|i| (0..=y).flat_map(move |j| (0..=z).map(move |k| [i, j, k]))).collect()
}

fn monomial(point: Point, powers: [usize; 3]) -> f64 {
    (0..3).map(|i| point[i].powi(powers[i] as i32)).product()
}

fn dot(a: Point, b: Point) -> f64 {
    (0..3).map(|i| a[i] * b[i]).sum()
}

fn cross(a: Point, b: Point) -> Point {
    std::array::from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

fn distance(a: Point, b: Point) -> f64 {
    (0..3).map(|i| (a[i] - b[i]).abs()).sum()
}

/// The position, and the columns of the Jacobian completed by unit vectors, at a reference point of a cell.
fn map(geometry: &Element, nodes: &[Point], point: Point) -> (Point, [Point; 3]) {
    let table = geometry.tabulate(&[point]);
    let combine = |weight: &dyn Fn(usize) -> f64| -> Point {
        std::array::from_fn(|i| nodes.iter().enumerate().map(|(k, node)| weight(k) * node[i]).sum())
    };
    let column = |axis: usize| match axis < geometry.shape().dimension() {
        true => combine(&|k| table.derivative(0, k, 0, axis)),
        false => std::array::from_fn(|i| f64::from(i == axis)),
    };
    (combine(&|k| table.value(0, k, 0)), std::array::from_fn(column))
}

fn determinant([a, b, c]: [Point; 3]) -> f64 {
    dot(a, cross(b, c))
}
