//! A number together with its gradient.

use std::ops::{Add, Mul, Sub};

/// A value followed by its derivatives along the three reference axes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Jet(pub [f64; 4]);

impl Jet {
    pub const ZERO: Jet = Jet([0.0; 4]);
    pub const ONE: Jet = Jet([1.0, 0.0, 0.0, 0.0]);

    /// The coordinates of a point, as functions of the point.
    pub fn coordinates([x, y, z]: [f64; 3]) -> [Jet; 3] {
        [Jet([x, 1.0, 0.0, 0.0]), Jet([y, 0.0, 1.0, 0.0]), Jet([z, 0.0, 0.0, 1.0])]
    }

    pub fn value(self) -> f64 {
        self.0[0]
    }

    pub fn recip(self) -> Jet {
        let inverse = 1.0 / self.value();
        let mut result = self * (-inverse * inverse);
        result.0[0] = inverse;
        result
    }

    pub fn power(self, exponent: usize) -> Jet {
        (0..exponent).fold(Jet::ONE, |product, _| product * self)
    }
}

impl Add for Jet {
    type Output = Jet;
    fn add(self, other: Jet) -> Jet {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Jet([a + e, b + f, c + g, d + h])
    }
}

impl Sub for Jet {
    type Output = Jet;
    fn sub(self, other: Jet) -> Jet {
        self + other * -1.0
    }
}

impl Mul<f64> for Jet {
    type Output = Jet;
    fn mul(self, factor: f64) -> Jet {
        let [a, b, c, d] = self.0;
        Jet([a * factor, b * factor, c * factor, d * factor])
    }
}

impl Mul for Jet {
    type Output = Jet;
    fn mul(self, other: Jet) -> Jet {
        let mut product = self * other.value() + other * self.value();
        product.0[0] = self.value() * other.value();
        product
    }
}
