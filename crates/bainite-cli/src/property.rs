//! Material data, which may differ from one set of cells to another.

use bainite::form::Input;
use bainite::prelude::*;
use clap::ArgMatches;

use crate::invalid;
use crate::options::{Parsed, all, on_set};

/// A value for a set of cells, or for the cells of no named set.
pub type Setting = (Option<String>, f64);

/// `[SET=]VALUE`.
pub fn setting(text: &str, parse: fn(&str) -> Parsed<f64>) -> Parsed<Setting> {
    if text.contains('=') {
        on_set(text, parse).map(|(set, value)| (Some(set), value))
    } else {
        Ok((None, parse(text)?))
    }
}

#[derive(Clone)]
pub enum Property {
    Uniform(Parameter),
    ByCell(CellData),
}

impl Property {
    /// The property that a repeated option gives, or `default` if the option is absent. A later set overrides an
    /// earlier one.
    pub fn new(space: &Space, matches: &ArgMatches, name: &str, default: f64) -> Result<Property> {
        let settings: Vec<Setting> = all(matches, name);
        let elsewhere = settings.iter().rfind(|(set, _)| set.is_none()).map(|setting| setting.1);
        if settings.iter().all(|(set, _)| set.is_none()) {
            return Ok(Property::Uniform(Parameter::new(elsewhere.unwrap_or(default))));
        }
        let mesh = space.mesh();
        let mut values = vec![elsewhere.unwrap_or(f64::NAN); mesh.cell_count()];
        for (set, value) in settings.iter().filter_map(|(set, value)| Some((set.as_ref()?, *value))) {
            let cells = mesh.cell_set(set).map_err(|error| error.context(format_args!("--{name}")))?;
            cells.iter().for_each(|&cell| values[cell as usize] = value);
        }
        // The default would stand in silently for a material that was forgotten.
        if let Some(cell) = values.iter().position(|value| value.is_nan()) {
            return Err(invalid(format_args!(
                "cell {} is in none of the sets that --{name} names; add its set, or `--{name} VALUE` for the rest",
                mesh.cell_label(cell)
            )));
        }
        Ok(Property::ByCell(CellData::new(space, 1, &values)?))
    }
}

impl Input for Property {
    fn at(&self, p: &Point) -> Expr {
        match self {
            Property::Uniform(value) => p.get(value),
            Property::ByCell(values) => p.get(values),
        }
    }
}
