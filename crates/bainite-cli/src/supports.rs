//! What `--fix` holds.

use bainite::prelude::*;

use crate::options::{DECIMAL_POINT, Parsed, number};

/// `SET[:xyz][=VALUE]`: the components of a displacement that are prescribed on a set.
#[derive(Clone)]
pub struct SupportFlag {
    pub set: String,
    /// Without any, all axes.
    axes: Vec<usize>,
    /// One for all axes, or one for each.
    pub values: Vec<f64>,
}

impl SupportFlag {
    pub fn parse(text: &str) -> Parsed<SupportFlag> {
        let (place, values) = text.rsplit_once('=').unwrap_or((text, "0"));
        let values = values.split(',').map(number).collect::<Parsed<_>>()?;
        let axes_of = |letters: &str| letters.chars().map(|letter| "xyz".find(letter)).collect::<Option<Vec<_>>>();
        // Any other colon is part of the set's name.
        let split = place.rsplit_once(':').and_then(|(set, letters)| Some((set, axes_of(letters)?)));
        let (set, axes) = split.filter(|(_, axes)| !axes.is_empty()).unwrap_or((place, Vec::new()));
        if (1..axes.len()).any(|k| axes[..k].contains(&axes[k])) {
            return Err("it names an axis twice".into());
        }
        Ok(SupportFlag { set: set.to_owned(), axes, values })
    }

    /// Each axis that it holds in a space of `dimension`, with its value.
    pub fn components(&self, dimension: usize) -> Result<Vec<(usize, f64)>> {
        let axes = if self.axes.is_empty() { (0..dimension).collect() } else { self.axes.clone() };
        let (set, held, given) = (&self.set, axes.len(), self.values.len());
        if axes.iter().any(|&axis| axis >= dimension) {
            return Err(crate::invalid(format_args!("--fix {set}: a mesh in two dimensions has no z axis")));
        } else if given != 1 && given != held {
            let needed = if held == 1 { "one value".to_owned() } else { format!("1 or {held} values") };
            let advice = if given > held { DECIMAL_POINT } else { "" };
            return Err(crate::invalid(format_args!("--fix {set} needs {needed}, and has {given}{advice}")));
        }
        Ok(axes.into_iter().zip(self.values.iter().copied().cycle()).collect())
    }
}
