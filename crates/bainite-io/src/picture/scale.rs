//! A range of values, and the numbers along it.

use bainite_element::vector;
use bainite_error::{Result, ensure};

use super::palette::BANDS;

pub struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    /// The given range, or that of the finite values.
    pub fn new<'a>(range: Option<[f64; 2]>, values: impl Iterator<Item = &'a f64>) -> Result<Scale> {
        let own = vector::range(values.copied().filter(|value| value.is_finite()));
        ensure!(own[0] <= own[1], Invalid, "there is nothing to plot: no value is finite");
        let [low, high] = range.unwrap_or(own);
        ensure!(
            (high - low).is_finite() && (range.is_none() || low < high),
            Invalid,
            "a plot needs a finite range that rises, not one from {low:e} to {high:e}"
        );
        Ok(Scale { low, high })
    }

    fn magnitude(&self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// Whether the ends differ by no more than rounding.
    pub fn is_one_value(&self) -> bool {
        self.high - self.low <= (1e-12 * self.magnitude()).max(1e-300)
    }

    /// Where a value lies, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        match self.is_one_value() {
            true if value.is_finite() => 0.5,
            _ => ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0),
        }
    }

    pub fn band(&self, value: f64) -> Option<usize> {
        value.is_finite().then(|| ((self.fraction(value) * BANDS as f64) as usize).min(BANDS - 1))
    }

    /// Both ends and round values between them, as fractions with labels, on a length that has `room` for so many.
    pub fn ticks(&self, room: f64) -> Vec<(f64, String)> {
        if self.is_one_value() {
            return vec![(0.5, self.label(self.high, self.magnitude().max(1e-300)))];
        }
        let span = self.high - self.low;
        let least = span / room.clamp(1.0, 9.0);
        let decade = 10_f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|k| k * decade).into_iter().find(|&step| step >= least).unwrap_or(10.0 * decade);
        let round = (0..10).map(|k| ((self.low / step).ceil() + f64::from(k)) * step);
        let inner = round.filter(|value| (value - self.low).min(self.high - value) >= span / room);
        let values = [self.low].into_iter().chain(inner).chain([self.high]);
        values.map(|value| (self.fraction(value), self.label(value, span))).collect()
    }

    /// A value with four digits of `span`. Large and small ones share a power of a thousand.
    fn label(&self, value: f64, span: f64) -> String {
        let magnitude = self.magnitude();
        let is_plain = (1e-2..1e5).contains(&magnitude) || magnitude < 1e-300;
        let power = if is_plain { 0 } else { (magnitude.log10() / 3.0).floor() as i32 * 3 };
        let unit = 10_f64.powi(power);
        let decimals = (3.0 - (span / unit).log10().floor()).clamp(0.0, 15.0) as usize;
        let digits = format!("{:.decimals$}", value / unit);
        match if decimals > 0 { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits } {
            "0" | "-0" => "0".to_owned(),
            digits if power == 0 => digits.to_owned(),
            digits => format!("{digits}e{power}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64) -> String {
        let ticks = Scale::new(None, [low, high].iter()).unwrap().ticks(20.0);
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn labels_are_the_extremes_and_round_numbers_between() {
        assert_eq!(labels(0.0, 100.0), "0 20 40 60 80 100");
        assert_eq!(labels(-1e-17, 0.073671), "0 0.01 0.02 0.03 0.04 0.05 0.06 0.07367");
        assert_eq!(labels(1.5e6, 2.4567e8), "1.5e6 50e6 100e6 150e6 200e6 245.7e6");
        assert_eq!(labels(300.0, 300.002), "300 300.0005 300.001 300.0015 300.002");
        assert_eq!(labels(20.0, 20.0), "20");
        assert_eq!(labels(0.0, 0.0), "0");
    }

    #[test]
    fn each_label_reads_as_the_value_at_its_place() {
        for power in (-290..290).step_by(7) {
            for [low, high] in
                [[-3.3, 7.1], [0.999, 1.001], [-9.9, -0.02]].map(|ends| ends.map(|x| x * 10_f64.powi(power)))
            {
                for (fraction, label) in Scale::new(None, [low, high].iter()).unwrap().ticks(20.0) {
                    let read = (label.parse::<f64>().unwrap() - low) / (high - low);
                    assert!((read - fraction).abs() < 1e-3, "{label} between {low:e} and {high:e}");
                }
            }
        }
    }
}
