//! The data that drive a heat problem, and the range of temperatures that they allow.

use crate::property::Values;

#[derive(Clone)]
pub struct Conditions {
    /// Where sets meet, the later one holds.
    pub fixed: Vec<(String, f64)>,
    pub fluxes: Vec<(String, f64)>,
    /// The coefficient of transfer, and the ambient temperature.
    pub convection: Vec<(String, [f64; 2])>,
    pub source: Values,
    /// A steady problem has none.
    pub initial: Option<f64>,
}

/// The least and the greatest of some numbers.
pub fn extremes(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| [low.min(x), high.max(x)])
}

impl Conditions {
    /// The extremes of the fixed, ambient and initial temperatures.
    pub fn given_range(&self) -> [f64; 2] {
        let ambient = self.convection.iter().map(|(_, [_, ambient])| *ambient);
        extremes(self.fixed.iter().map(|(_, value)| *value).chain(ambient).chain(self.initial))
    }

    /// The range that the maximum principle leaves the temperatures above `level`. A source moves an end of it at no
    /// more than the rate F / C, and a flux without any limit.
    pub fn envelope(&self, capacity: &Values, level: f64) -> Envelope {
        let rates = self.source.zip_with(capacity, |source, capacity| source / capacity);
        let fluxes = self.fluxes.iter().filter(|(_, flux)| *flux != 0.0).map(|(_, flux)| flux * f64::INFINITY);
        Envelope {
            start: self.given_range().map(|end| end - level),
            rates: extremes(rates.iter().chain(fluxes).chain([0.0])),
        }
    }

    /// The data that warm the body from its `initial` temperature, and those that cool it. The changes that the two
    /// make add up to that of the whole, and each has one sign.
    pub fn split(&self, initial: f64) -> [Conditions; 2] {
        [f64::max, f64::min].map(|pick| {
            let mut side = self.clone();
            side.fixed.iter_mut().for_each(|(_, value)| *value = pick(*value, initial));
            side.convection.iter_mut().for_each(|(_, [_, ambient])| *ambient = pick(*ambient, initial));
            side.fluxes.iter_mut().for_each(|(_, flux)| *flux = pick(*flux, 0.0));
            side.source = self.source.zip_with(&Values::uniform(0.0), pick);
            side
        })
    }
}

/// A range of temperatures that widens with time.
#[derive(Clone, Copy)]
pub struct Envelope {
    start: [f64; 2],
    /// The rate of each end. It may be infinite.
    rates: [f64; 2],
}

impl Envelope {
    /// The range at a time after 0, which for a steady state is infinite.
    pub fn at(&self, time: f64) -> [f64; 2] {
        [0, 1].map(|end| self.start[end] + if self.rates[end] == 0.0 { 0.0 } else { self.rates[end] * time })
    }

    /// The width of the given temperatures and of those that were `reached`, which is the scale of an error.
    pub fn scale(&self, reached: [f64; 2]) -> f64 {
        let [low, high] = extremes(self.start.into_iter().chain(reached));
        high - low
    }

    /// How far the `reached` temperatures lie outside the range at a time, as a share of the scale.
    pub fn excess(&self, time: f64, reached: [f64; 2]) -> f64 {
        let [low, high] = self.at(time);
        let excess = (low - reached[0]).max(reached[1] - high);
        if excess > 0.0 { excess / self.scale(reached) } else { 0.0 }
    }
}
