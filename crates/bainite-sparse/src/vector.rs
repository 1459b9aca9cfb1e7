//! Vectors on a device.

use std::sync::Arc;

use bainite_backend::{Device, Precision, Reals, Reduction, uniform_real};
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Int};

use crate::{Distribution, Numbering, Origin, Time, ensure_same_numbering};

/// A vector on a device.
///
/// A vector from a space or an assembler belongs to that space, and so do its copies and the solutions that come from
/// it. One from [`zeros`](Vector::zeros) or [`from_host`](Vector::from_host) fits any space of its length. The methods
/// fail if two vectors differ in length, device or space, or if the device has failed.
///
/// Under MPI each rank holds its part of the elements. The methods still speak of the whole vector, and all ranks call
/// them together.
#[derive(derive_more::Debug)]
#[debug("Vector({} elements on {})", self.len(), self.device())]
pub struct Vector {
    values: Reals,
    distribution: Distribution,
    numbering: Option<Arc<dyn Numbering>>,
    origin: Origin,
}

impl Vector {
    /// A vector of zeros.
    pub fn zeros(device: &Device, len: usize) -> Result<Vector> {
        Ok(Vector::from_values(device.filled(len, 0.0)?))
    }

    /// A copy of `values` on the device.
    pub fn from_host(device: &Device, values: &[f64]) -> Result<Vector> {
        Ok(Vector::from_values(device.upload(values)?))
    }

    /// A vector of zeros like this one.
    pub fn zeros_like(&self) -> Result<Vector> {
        Ok(Vector { values: self.device().filled(self.values.len(), 0.0)?, origin: Origin::default(), ..self.share() })
    }

    /// A copy on the same device.
    pub fn duplicate(&self) -> Result<Vector> {
        Ok(Vector { values: self.values.duplicate()?, ..self.share() })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.distribution.total() as usize
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where it lives.
    pub fn device(&self) -> &Device {
        self.values.device()
    }

    /// The time of the assembly that it comes from. Results that are computed from a solution see this time.
    pub fn time(&self) -> Option<f64> {
        if let Time::At(time) = self.origin.time { Some(time) } else { None }
    }

    /// Gives it a time, as a solution that was read from a file needs.
    pub fn set_time(&mut self, time: f64) {
        self.origin.time = Time::At(time);
    }

    /// A copy on the host.
    pub fn to_host(&self) -> Result<Vec<f64>> {
        let own = self.values.to_host()?;
        if self.distribution.is_serial() { Ok(own) } else { self.distribution.communicator().gather_all(&own) }
    }

    /// One element, on the host.
    pub fn get(&self, index: usize) -> Result<f64> {
        ensure!(index < self.len(), Invalid, "a vector of {} elements has no element {index}", self.len());
        let ((owner, index), ranks) = (self.distribution.locate(index as u64), self.distribution.communicator());
        Ok(ranks.gather_one(if owner == ranks.rank() { self.values.get(index as usize)? } else { 0.0 })?[owner])
    }

    fn ensure_like(&self, other: &Vector) -> Result<()> {
        self.distribution.ensure_holds(other, "the other vector")?;
        other.ensure_numbered(self.numbering(), "the other vector")
    }

    /// Sets every element.
    pub fn fill(&mut self, value: f64) -> Result<()> {
        self.origin = Origin::default();
        self.values.fill(value)
    }

    /// Takes the elements of a slice.
    pub fn copy_from_host(&mut self, values: &[f64]) -> Result<()> {
        self.ensure_fits(self.device(), values.len(), "the vector")?;
        self.origin = Origin::default();
        self.values.write(0, &values[self.distribution.range().start as usize..][..self.values.len()])
    }

    /// Takes the elements of another vector.
    pub fn copy_from(&mut self, other: &Vector) -> Result<()> {
        self.ensure_like(other)?;
        self.origin = other.origin;
        self.values.copy_from(0, &other.values, 0..self.values.len())
    }

    /// Multiplies every element by `factor`.
    pub fn scale(&mut self, factor: f64) -> Result<()> {
        self.update(factor, &[])
    }

    /// Adds `factor` times `other`.
    pub fn add_scaled(&mut self, factor: f64, other: &Vector) -> Result<()> {
        self.update(1.0, &[(factor, other)])
    }

    /// Becomes `own` times itself plus the sum of the `terms`, in one pass. If `own` is zero, the old elements are
    /// not read.
    pub fn update(&mut self, own: f64, terms: &[(f64, &Vector)]) -> Result<()> {
        terms.iter().try_for_each(|(_, other)| self.ensure_like(other))?;
        let kept = if own == 0.0 { Time::Unset } else { self.origin.time };
        self.origin = terms.iter().fold(kept, |time, (_, other)| time.combined(other.origin.time)).into();
        self.share().assign("update", |i| {
            let kept = if own == 0.0 { Expr::ZERO } else { uniform_real(own) * self.load(i) };
            terms.iter().fold(kept, |sum, &(factor, other)| sum + uniform_real(factor) * other.load(i))
        })
    }

    /// The sum of the elements.
    pub fn sum(&self) -> Result<f64> {
        self.reduce("sum", Reduction::Sum, |i| self.load(i))
    }

    /// The inner product with `other`.
    pub fn dot(&self, other: &Vector) -> Result<f64> {
        self.ensure_like(other)?;
        self.reduce("dot", Reduction::Sum, |i| self.load(i) * other.load(i))
    }

    /// The largest absolute value of an element, or zero if there is none. It is NaN if an element is not finite.
    pub fn max_norm(&self) -> Result<f64> {
        // `max` may skip a NaN, so a value that is not finite counts as the largest number.
        let largest = <Expr as bainite_backend::Reducible>::identity(Reduction::Min, self.device().precision());
        let norm = self.reduce("max_norm", Reduction::Max, |i| {
            let value = self.load(i);
            value.is_finite().select(value.abs(), largest)
        })?;
        Ok(if Some(norm) == largest.constant() { f64::NAN } else { norm.max(0.0) })
    }

    /// The Euclidean norm.
    pub fn norm(&self) -> Result<f64> {
        let sum = |scale| self.reduce("norm", Reduction::Sum, |i| (uniform_real(scale) * self.load(i)).powi(2));
        // An infinite element gives NaN, as in `max_norm`.
        euclidean_norm(self.device().precision(), sum).map(|norm| if norm.is_finite() { norm } else { f64::NAN })
    }
}

/// ‖x‖₂ from `sum(s)` = Σ (s xᵢ)². If the plain sum overflows or loses digits to underflow, it is taken again with a scale.
pub fn euclidean_norm(precision: Precision, sum: impl Fn(f64) -> Result<f64>) -> Result<f64> {
    let range = if precision == Precision::F32 { 1e25 } else { 1e200 };
    let scale = match sum(1.0)? {
        square if square < 1.0 / range => range,
        f64::INFINITY => 1.0 / range,
        square => return Ok(square.sqrt()),
    };
    Ok(sum(scale)?.sqrt() / scale)
}

#[doc(hidden)]
impl Vector {
    /// A vector that stores its elements in `values`.
    pub fn from_values(values: Reals) -> Vector {
        let distribution = Distribution::serial(values.device(), values.len());
        Vector { values, distribution, numbering: None, origin: Origin::default() }
    }

    /// This rank's part of a vector.
    pub fn distributed(values: Reals, distribution: &Distribution) -> Result<Vector> {
        let owned = distribution.owned();
        ensure!(owned == values.len(), Invalid, "{} values are given for {owned} owned elements", values.len());
        Ok(Vector { values, distribution: distribution.clone(), numbering: None, origin: Origin::default() })
    }

    /// The same elements, as a vector of the space with this numbering.
    pub fn numbered(self, numbering: Option<&Arc<dyn Numbering>>) -> Vector {
        Vector { numbering: numbering.cloned(), ..self }
    }

    /// The numbering of its space, if it has one.
    pub fn numbering(&self) -> Option<&Arc<dyn Numbering>> {
        self.numbering.as_ref()
    }

    /// Fails if this vector, which is `what`, belongs to a space with another numbering.
    pub fn ensure_numbered(&self, numbering: Option<&Arc<dyn Numbering>>, what: &str) -> Result<()> {
        ensure_same_numbering(self.numbering(), numbering, what)
    }

    /// Where the elements come from.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    pub fn set_origin(&mut self, origin: Origin) {
        self.origin = origin;
    }

    /// The elements that this rank owns. A routine counts these, and not `len`.
    pub fn values(&self) -> &Reals {
        &self.values
    }

    /// Who owns the elements.
    pub fn distribution(&self) -> &Distribution {
        &self.distribution
    }

    /// A second handle to the same elements.
    pub fn share(&self) -> Vector {
        let (distribution, numbering) = (self.distribution.clone(), self.numbering.clone());
        Vector { values: self.values.clone(), distribution, numbering, origin: self.origin }
    }

    /// Lets `change` write the elements. Compiled routines hold this array, so a vector put in its place is copied.
    pub fn lend(&self, change: impl FnOnce(&mut Vector) -> Result<()>) -> Result<()> {
        let mut lent = self.share();
        change(&mut lent)?;
        if lent.values.is(&self.values) { Ok(()) } else { self.share().copy_from(&lent) }
    }

    /// Fails unless this vector, which is `what`, has `len` elements on `device`.
    pub fn ensure_fits(&self, device: &Device, len: usize, what: &str) -> Result<()> {
        device.ensure_same(self.device(), what)?;
        ensure!(self.len() == len, Invalid, "{what} has {} elements where {len} are needed", self.len());
        Ok(())
    }

    /// Sets each element to `value` of its index, which is traced.
    pub fn assign(&mut self, name: &str, value: impl FnOnce(Int) -> Expr) -> Result<()> {
        self.device().for_each(name, self.values.len(), |i| self.values.store(i, value(i)))
    }

    /// The same, where `value` also gets the element that it replaces.
    pub fn modify(&mut self, name: &str, value: impl FnOnce(Int, Expr) -> Expr) -> Result<()> {
        self.device().for_each(name, self.values.len(), |i| self.values.store(i, value(i, self.load(i))))
    }

    /// An element, inside a trace.
    pub fn load(&self, index: Int) -> Expr {
        self.values.load(index)
    }

    /// Combines `value` over the indices of the elements.
    pub fn reduce(&self, name: &str, reduction: Reduction, value: impl FnOnce(Int) -> Expr) -> Result<f64> {
        let reducer = self.device().reducer(name, self.values.len(), &[reduction], |i| vec![value(i)])?;
        reducer.run(&[])?;
        Ok(self.distribution.combine(name, &[reducer.results().get(0)?], reduction)?[0])
    }
}
