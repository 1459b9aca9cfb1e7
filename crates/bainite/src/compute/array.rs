//! The arrays that items read.

use bainite_backend::Ints;
use bainite_error::ensure;

use crate::Result;
use crate::device::Device;
use crate::math::{Expr, Int};
use crate::sparse::Vector;

/// An array of `u32` on a device, such as indices or counts.
#[derive(derive_more::Debug)]
#[debug("Integers({} elements on {})", self.len(), self.device())]
pub struct Integers(pub(super) Ints);

impl Integers {
    /// A copy of `values` on the device.
    ///
    /// # Errors
    /// If the device has too little memory.
    pub fn from_host(device: &Device, values: &[u32]) -> Result<Integers> {
        device.upload(values).map(Integers)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where it lives.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// One element, on the host.
    ///
    /// # Errors
    /// If there is no such element, or the device has failed.
    pub fn get(&self, index: usize) -> Result<u32> {
        ensure!(index < self.len(), Invalid, "an array of {} integers has no element {index}", self.len());
        self.0.get(index)
    }

    /// A copy on the host.
    ///
    /// # Errors
    /// If the device has failed.
    pub fn to_host(&self) -> Result<Vec<u32>> {
        self.0.to_host()
    }
}

/// An array with elements of type `T`: a [`Vector`] of [`Expr`], or [`Integers`] of [`Int`].
pub trait Array<T>: Sealed<T> {}

impl Array<Expr> for Vector {}
impl Array<Int> for Integers {}

pub type Locate<'a> = dyn Fn(usize, Option<&Vector>) -> Result<Int> + 'a;

pub trait Sealed<T> {
    /// Traces a load at the place that `index` gives for the array's length, and the array if it is a vector.
    fn read(&self, index: &Locate) -> T;
}

impl Sealed<Expr> for Vector {
    fn read(&self, index: &Locate) -> Expr {
        or_zero(index(self.len(), Some(self)).map(|index| self.load(index)))
    }
}

impl Sealed<Int> for Integers {
    fn read(&self, index: &Locate) -> Int {
        or_zero(index(self.len(), None).map(|index| self.0.load(index)))
    }
}

/// A failure ends the trace, so its value is never used.
fn or_zero<T: bainite_backend::Element>(value: Result<T>) -> T {
    value.unwrap_or_else(|error| {
        bainite_kernel::fail(error);
        T::Host::default().into()
    })
}
