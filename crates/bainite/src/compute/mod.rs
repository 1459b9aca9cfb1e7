//! Arrays on the device beside the assembly: maps, gathers, reductions, scans and random numbers.
//!
//! Each function takes a closure that computes the value of one [`Item`]. As with a kernel, it is called once, and what
//! it records runs on the device for every item. An equal record is compiled only once.
//!
//! ```
//! use bainite::compute;
//! use bainite::prelude::*;
//!
//! # fn main() -> Result<()> {
//! let device = best_device(Precision::F64)?;
//! let x = Vector::from_host(&device, &[1.0, 2.0, 3.0])?;
//! let squares = compute::map(&device, 3, |item| item.get(&x).powi(2))?;
//! assert_eq!(squares.to_host()?, [1.0, 4.0, 9.0]);
//! # Ok(())
//! # }
//! ```
//!
//! A closure can only read, and an item writes only its own result, so there are no races. An index outside its array
//! is an error. Results do not depend on the number of threads.
//!
//! # Errors
//! Each function fails if the closure reads an array of the wrong length or of another device,
//! if [`Item::gather`] meets an index outside its array, or if the device has too little memory or has failed.

mod array;
mod item;
mod random;
mod readable;

use bainite_backend::Reduction;
use bainite_error::ensure;

use crate::Result;
use crate::device::Device;
use crate::math::{Bool, Expr, Int};
use crate::sparse::Vector;
pub use array::{Array, Integers};
pub use item::Item;
use item::Items;
pub use readable::Readable;

/// A new vector with the `value` of each of `len` items.
///
/// # Errors
/// As [the module](self#errors) says.
pub fn map(device: &Device, len: usize, value: impl FnOnce(&Item) -> Expr) -> Result<Vector> {
    let mut result = Vector::from_values(device.allocate(len)?);
    map_into(&mut result, value).map(|()| result)
}

/// Sets each element of a vector to the `value` of its item. The borrow keeps the closure from reading that vector, so
/// a stencil needs two.
///
/// The result may be spread over ranks. [`Item::get`] then reads vectors that are spread in the same way, as those of
/// one space are. Nothing else here reads such a vector.
///
/// # Errors
/// As [the module](self#errors) says. The vector then holds nothing of use.
pub fn map_into(result: &mut Vector, value: impl FnOnce(&Item) -> Expr) -> Result<()> {
    if result.is_empty() {
        return Ok(());
    }
    result.set_origin(Default::default());
    let (device, values) = (result.device(), result.values());
    Items::run_into(device, result.len(), Some(result), |pass| {
        // A rank that owns nothing traces too, so that it meets the same errors.
        device.map_job("map", values.len(), |index| values.store(index, value(&pass.item(index))))?.run(&[])
    })
}

/// The sum of the `value` of `len` items, added as a tree in a fixed order.
///
/// # Errors
/// As [the module](self#errors) says.
pub fn sum(device: &Device, len: usize, value: impl FnOnce(&Item) -> Expr) -> Result<f64> {
    if len == 0 {
        return Ok(0.0);
    }
    Items::run(device, len, |pass| device.reduce("sum", len, Reduction::Sum, |index| value(&pass.item(index))))
}

/// The greatest `value` of `len` items.
///
/// # Errors
/// As [the module](self#errors) says, and if there is no item or a value is not finite.
pub fn max(device: &Device, len: usize, value: impl FnOnce(&Item) -> Expr) -> Result<f64> {
    ensure!(len > 0, Invalid, "no items have no least or greatest value");
    let results = Items::run(device, len, |pass| {
        // A maximum passes over NaN, so a second one looks for it.
        let reducer = device.reducer("max", len, &[Reduction::Max; 2], |index| {
            let value = value(&pass.item(index));
            vec![value, value.is_finite().select(0.0, 1.0)]
        })?;
        reducer.run(&[])?;
        reducer.results().to_host()
    })?;
    ensure!(results[1] == 0.0, Kernel, "a value is infinite or not a number, so there is no least or greatest one");
    Ok(results[0])
}

/// The least `value` of `len` items.
///
/// # Errors
/// As [`max`].
pub fn min(device: &Device, len: usize, value: impl FnOnce(&Item) -> Expr) -> Result<f64> {
    Ok(0.0 - max(device, len, |item| -value(item))?)
}

/// The running totals of the `value` of `len` items. Of the `len + 1` results, number `i` is the sum over the items
/// before `i`: the first is zero, and the last is the total.
///
/// # Errors
/// As [the module](self#errors) says, and if the total is not below [`u32::MAX`].
pub fn scan(device: &Device, len: usize, value: impl FnOnce(&Item) -> Int) -> Result<Integers> {
    Items::run(device, len, |pass| Ok(Integers(device.scan(len, |index| value(&pass.item(index)))?.0)))
}

/// The indices of those of `len` items that pass, in ascending order.
///
/// # Errors
/// As [the module](self#errors) says.
pub fn filter(device: &Device, len: usize, passes: impl FnOnce(&Item) -> Bool) -> Result<Integers> {
    Items::run(device, len, |pass| device.filter(len, |index| passes(&pass.item(index))).map(Integers))
}
