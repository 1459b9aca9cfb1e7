use bainite_element::{Element, Family, Quadrature, Shape};

use crate::{distance, exponents, monomial};

/// The integral of a monomial; on the pyramid, of one centred on its axis.
fn exact(shape: Shape, [i, j, k]: [usize; 3]) -> f64 {
    let factorial = |n: usize| (1..=n).map(|m| m as f64).product::<f64>();
    let simplex = |powers: &[usize]| {
        powers.iter().map(|&n| factorial(n)).product::<f64>() / factorial(powers.iter().sum::<usize>() + powers.len())
    };
    let centred = |n: usize| f64::from(n.is_multiple_of(2)) * 0.5f64.powi(n as i32) / (n + 1) as f64;
    match shape {
        Shape::Triangle | Shape::Wedge => simplex(&[i, j]) / (k + 1) as f64,
        Shape::Tetrahedron => simplex(&[i, j, k]),
        Shape::Pyramid => centred(i) * centred(j) * simplex(&[i + j + 2, k]) * (i + j + k + 4) as f64,
        _ => 1.0 / ((i + 1) * (j + 1) * (k + 1)) as f64,
    }
}

fn assert_exact(rule: &Quadrature, degree: usize) {
    let shape = rule.shape();
    let shift = if shape == Shape::Pyramid { 0.5 } else { 0.0 };
    let all: Vec<_> = exponents(shape, degree).into_iter().filter(|p| p.iter().sum::<usize>() <= degree).collect();
    // At high degree, a spread of monomials with the first and the last keeps this quick.
    for &powers in all.iter().step_by(if degree > 12 { all.len() / 23 + 1 } else { 1 }).chain(all.last()) {
        let (mut sum, mut size) = (0.0, 0.0);
        for (&[x, y, z], weight) in rule.points().iter().zip(rule.weights()) {
            let term = weight * monomial([x - shift, y - shift, z], powers);
            (sum, size) = (sum + term, size + term.abs());
        }
        let tolerance = if degree > 12 { 1e-13 } else { 1e-14 };
        assert!((sum - exact(shape, powers)).abs() <= tolerance * size + 1e-30, "{shape}, degree {degree}, {powers:?}");
    }
}

#[test]
fn gauss_rules_are_exact_positive_and_inside() {
    for shape in Shape::ALL {
        for degree in (0..=31).chain([Quadrature::MAX_DEGREE]) {
            let rule = Quadrature::gauss(shape, degree).unwrap();
            assert_exact(&rule, degree);
            assert!(rule.weights().iter().all(|&weight| weight > 0.0));
            assert!(rule.points().iter().all(|&point| shape.contains(point, 0.0)));
        }
    }
}

#[test]
fn low_degrees_need_few_points() {
    let counts = |shape, top| (0..=top).map(|q| Quadrature::gauss(shape, q).unwrap().len()).collect::<Vec<_>>();
    assert_eq!(counts(Shape::Triangle, 10), [1, 1, 3, 6, 6, 7, 12, 15, 16, 19, 25]);
    assert_eq!(counts(Shape::Tetrahedron, 8), [1, 1, 4, 8, 14, 14, 24, 35, 46]);
    assert_eq!(counts(Shape::Hexahedron, 4), [1, 1, 8, 8, 27]);
}

#[test]
fn tensor_rules_are_exactly_symmetric_products() {
    for count in 2..=32 {
        let square = Shape::Quadrilateral;
        for rule in [Quadrature::gauss(square, 2 * count - 1).unwrap(), Quadrature::lobatto(square, count).unwrap()] {
            let (points, weights) = rule.axis().unwrap();
            for i in 0..count {
                assert_eq!((points[i], weights[i]), (1.0 - points[count - 1 - i], weights[count - 1 - i]));
                assert_eq!(rule.points()[count + i], [points[i], points[1], 0.0]);
                assert_eq!(rule.weights()[count + i], weights[i] * weights[1]);
            }
        }
    }
}

#[test]
fn lobatto_rules_are_exact_and_lie_on_the_lagrange_nodes() {
    for count in 2..=33 {
        assert_exact(&Quadrature::lobatto(Shape::Line, count).unwrap(), 2 * count - 3);
    }
    for order in 1..=8 {
        let rule = Quadrature::lobatto(Shape::Hexahedron, order + 1).unwrap();
        let element = Element::new(Shape::Hexahedron, Family::Lagrange(order)).unwrap();
        for (dof, &node) in element.points().iter().enumerate() {
            let [i, j, k] = element.tensor_index(dof).unwrap();
            assert_eq!(distance(rule.points()[i + (order + 1) * (j + (order + 1) * k)], node), 0.0);
        }
    }
}

#[test]
fn bad_rules_are_refused_with_the_cause() {
    let custom =
        |points: &[[f64; 3]], weights: &[f64]| Quadrature::custom(Shape::Triangle, points.into(), weights.into());
    assert_exact(&custom(&[[0.5, 0., 0.], [0.5, 0.5, 0.], [0., 0.5, 0.]], &[1.0 / 6.0; 3]).unwrap(), 2);
    let inside = [0.3, 0.3, 0.0];
    for (result, cause) in [
        (custom(&[], &[]), "no points"),
        (custom(&[inside], &[0.25, 0.25]), "1 points but 2 weights"),
        (custom(&[inside], &[1.0]), "sum to 1"),
        (custom(&[inside], &[f64::NAN]), "sum to NaN"),
        (custom(&[[0.6, 0.6, 0.0]], &[0.5]), "outside"),
        (custom(&[[0.3, 0.3, 0.4]], &[0.5]), "outside"),
        (custom(&[[f64::NAN, 0.3, 0.0]], &[0.5]), "outside"),
        (Quadrature::gauss(Shape::Line, usize::MAX), "the highest is 63"),
        (Quadrature::lobatto(Shape::Triangle, 3), "no Gauss–Lobatto rule"),
        (Quadrature::lobatto(Shape::Line, 1), "not 1"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
