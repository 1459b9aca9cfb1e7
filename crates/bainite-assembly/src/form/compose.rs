//! What a kernel needs to be reused: sums of kernels, and checks of its own.

use std::fmt::Display;

use bainite_error::error;
use bainite_kernel::{Expr, fail};

use super::{Kernel, Point};

macro_rules! sums {
    ($(($($kernel:ident $index:tt)*))*) => {$(
        /// A tuple of kernels is their sum, and takes one sweep over the domain.
        impl<$($kernel: Kernel),*> Kernel for ($($kernel,)*) {
            fn integrand(&self, p: &Point) -> Expr {
                [$(self.$index.integrand(p)),*].into_iter().sum()
            }

            fn name(&self) -> &str {
                "sum"
            }
        }
    )*};
}

sums!((A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4));

impl Point {
    /// Makes the form invalid, for the `reason` given, unless `holds`.
    pub fn require(&self, holds: bool, reason: impl Display) {
        if !holds {
            fail(error!(Invalid, "{reason}"));
        }
    }
}
