//! A number together with its gradient.

use std::ops::{Add, Mul, Sub};

/// A value followed by its derivatives along the three reference axes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dual(pub [f64; 4]);

impl Dual {
    pub const ZERO: Dual = Dual([0.0; 4]);
    pub const ONE: Dual = Dual([1.0, 0.0, 0.0, 0.0]);

    /// The coordinates of a point, as functions of the point.
    pub fn coordinates([x, y, z]: [f64; 3]) -> [Dual; 3] {
        [Dual([x, 1.0, 0.0, 0.0]), Dual([y, 0.0, 1.0, 0.0]), Dual([z, 0.0, 0.0, 1.0])]
    }

    pub fn value(self) -> f64 {
        self.0[0]
    }

    pub fn recip(self) -> Dual {
        let inverse = 1.0 / self.value();
        let mut result = self * (-inverse * inverse);
        result.0[0] = inverse;
        result
    }

    pub fn power(self, exponent: usize) -> Dual {
        (0..exponent).fold(Dual::ONE, |product, _| product * self)
    }
}

impl Add for Dual {
    type Output = Dual;
    fn add(self, other: Dual) -> Dual {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Dual([a + e, b + f, c + g, d + h])
    }
}

impl Sub for Dual {
    type Output = Dual;
    fn sub(self, other: Dual) -> Dual {
        self + other * -1.0
    }
}

impl Mul<f64> for Dual {
    type Output = Dual;
    fn mul(self, factor: f64) -> Dual {
        let [a, b, c, d] = self.0;
        Dual([a * factor, b * factor, c * factor, d * factor])
    }
}

impl Mul for Dual {
    type Output = Dual;
    fn mul(self, other: Dual) -> Dual {
        let mut product = self * other.value() + other * self.value();
        product.0[0] = self.value() * other.value();
        product
    }
}
