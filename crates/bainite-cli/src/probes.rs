//! Results at the points of `--probe`.

use bainite::prelude::*;
use bainite::space::FieldKind;
use clap::Arg;
use serde_json::{Map, Value};

use crate::invalid;
use crate::options::{DECIMAL_POINT, all, numbers, repeated};
use crate::run::CommandRun;

pub fn option() -> Arg {
    repeated("probe", "X,Y,Z", "A point at which to report the results", numbers)
}

pub struct Probes {
    /// Each point's coordinates as the report names them.
    names: Vec<String>,
    points: Vec<[f64; 3]>,
}

impl Probes {
    /// Fails now, and not after a long solve, if a point lies outside the body on which `field` lives.
    pub fn new<K: FieldKind>(run: &CommandRun, space: &Space, field: Field<K>) -> Result<Probes> {
        // A sample has another shape.
        let given: Vec<Vec<f64>> = if run.is_sample { Vec::new() } else { all(run.matches, "probe") };
        let dimension = run.mesh.space_dimension();
        if let Some(point) = given.iter().find(|point| !(dimension..=3).contains(&point.len())) {
            let advice = if point.len() > dimension { DECIMAL_POINT } else { "" };
            return Err(invalid(format_args!(
                "--probe needs {dimension} coordinates on this mesh, not {point:?}{advice}"
            )));
        }
        let name = |point: &Vec<f64>| Vec::from_iter(point.iter().map(f64::to_string)).join(",");
        let padded = |point: &Vec<f64>| std::array::from_fn(|axis| point.get(axis).copied().unwrap_or(0.0));
        let probes = Probes { names: given.iter().map(name).collect(), points: given.iter().map(padded).collect() };
        if !given.is_empty() {
            probes.values(space, field, &space.zeros()?)?;
        }
        Ok(probes)
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// A field's value at each point.
    pub fn values<K: FieldKind>(&self, space: &Space, field: Field<K>, vector: &Vector) -> Result<Vec<K::Value>> {
        if self.points.is_empty() {
            return Ok(Vec::new());
        }
        let outside = |name: &String| {
            let [low, high] = space.mesh().bounds();
            invalid(format_args!("--probe {name} lies outside the body, which reaches from {low:?} to {high:?}"))
        };
        let values = space.values_at(field, vector, &self.points)?.into_iter().zip(&self.names);
        values.map(|(value, name)| value.ok_or_else(|| outside(name))).collect()
    }

    /// Reports a value for each point, if there are any.
    pub fn record(&self, run: &mut CommandRun, name: &str, values: impl IntoIterator<Item: Into<Value>>) {
        if !self.points.is_empty() {
            run.record(name, Map::from_iter(self.names.iter().cloned().zip(values.into_iter().map(Into::into))));
        }
    }
}
