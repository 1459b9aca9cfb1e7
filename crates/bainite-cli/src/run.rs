//! What every analysis does: time its phases, and report.

use std::path::Path;
use std::time::{Duration, Instant};

use bainite::prelude::*;
use bainite::{Error, ErrorKind};
use clap::ArgMatches;
use serde_json::{Map, Value, json};

use crate::body::Body;
use crate::files::Outputs;
use crate::property::Values;
use crate::{output, progress};

pub type Times = Vec<(&'static str, Duration)>;

pub struct CommandRun<'a> {
    pub matches: &'a ArgMatches,
    pub device: Device,
    pub mesh: Mesh,
    pub body: Body,
    /// The order of the elements.
    pub order: usize,
    pub outputs: Outputs,
    /// Whether it runs only so that the real job's kernels are compiled ahead.
    pub is_sample: bool,
    results: Map<String, Value>,
    /// The time of each phase, compilation apart.
    times: Times,
    /// The phase that runs, with the time and the device's compile time at its start.
    current: (&'static str, Instant, Duration),
}

impl<'a> CommandRun<'a> {
    /// Starts the phase `setup`. The `real` job has its files and the times so far, and a sample has neither.
    pub fn new(
        matches: &'a ArgMatches,
        device: Device,
        (mesh, body, order): (Mesh, Body, usize),
        real: Option<(Outputs, Times)>,
    ) -> Result<CommandRun<'a>> {
        let (is_sample, (outputs, times), current) =
            (real.is_none(), real.unwrap_or_default(), ("setup", Instant::now(), Duration::ZERO));
        let mut run =
            CommandRun { matches, device, mesh, body, order, outputs, is_sample, results: Map::new(), times, current };
        run.record("device", run.device.kind().to_string());
        run.record("device_name", run.device.name().to_owned());
        run.record("precision", run.device.precision().to_string());
        run.record("cells", run.mesh.cell_count());
        run.record("order", order);
        run.phase("setup")?;
        Ok(run)
    }

    /// Ends the phase that runs, once the device has caught up, and starts another. A phase may come again.
    pub fn phase(&mut self, next: &'static str) -> Result<()> {
        self.device.sync()?;
        let compiled = self.device.counters().compile_time;
        let (name, start, compiled_before) = std::mem::replace(&mut self.current, (next, Instant::now(), compiled));
        let time = start.elapsed().saturating_sub(compiled - compiled_before);
        match self.times.iter_mut().find(|(other, _)| *other == name) {
            Some((_, sum)) => *sum += time,
            None => {
                self.times.push((name, time));
                progress::show(next);
            }
        }
        Ok(())
    }

    /// The values of an option that describes the material. One for all of a file's several materials is an error.
    pub fn material(&self, name: &str, default: f64) -> Result<Values> {
        let values = Values::of_material(&self.mesh, self.matches, name, default)?;
        if self.matches.contains_id(name) {
            self.body.ensure_told_apart(name, &values)?;
        }
        Ok(values)
    }

    pub fn family(&self) -> bainite::space::Family {
        Lagrange(self.order)
    }

    /// Gives an empty form the quadrature that was asked for.
    pub fn with_rule(&self, form: Form) -> Form {
        match self.matches.get_one("quadrature-degree") {
            Some(&degree) => form.with_rule(Rule::Degree(degree)),
            None => form,
        }
    }

    /// The system of a linear form.
    pub fn assemble(&mut self, assembler: &mut Assembler) -> Result<(Matrix, Vector)> {
        self.phase("setup")?;
        let (mut matrix, mut load) = (assembler.matrix()?, assembler.vector()?);
        self.phase("assemble")?;
        assembler.system_into(&mut matrix, &mut load)?;
        Ok((matrix, load))
    }

    pub fn record_size(&mut self, matrix: &Matrix) {
        self.record("dofs", matrix.rows());
        self.record("entries", matrix.entries());
    }

    pub fn record(&mut self, name: &str, value: impl Into<Value>) {
        self.results.insert(name.to_owned(), value.into());
    }

    /// Writes the files that were asked for, and gives the report.
    pub fn finish(
        mut self,
        write: impl FnOnce(&Path) -> Result<()>,
        draw: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<String> {
        if let Some((name, _)) = self.results.iter().find(|(_, value)| !is_finite(value)) {
            let precision = self.device.precision();
            let message = format_args!("the result {name:?} is out of the range of {precision}; use other units");
            return Err(Error::new(ErrorKind::Solver, message));
        }
        self.outputs.result.as_deref().map_or(Ok(()), write)?;
        self.outputs.plot.as_deref().map_or(Ok(()), draw)?;
        self.phase("")?;
        self.times.push(("compile", self.device.counters().compile_time));
        let times = self.times.iter().map(|(name, time)| (name.to_string(), json!(time.as_micros() as f64 / 1e3)));
        self.record("time_ms", times.collect::<Map<_, _>>());
        Ok(match self.matches.get_flag("json") {
            true => Value::from(std::mem::take(&mut self.results)).to_string(),
            false => output::table(&self.results),
        })
    }
}

impl Drop for CommandRun<'_> {
    fn drop(&mut self) {
        progress::clear();
    }
}

/// JSON has null in place of a number that is not finite.
fn is_finite(value: &Value) -> bool {
    match value {
        Value::Array(values) => values.iter().all(is_finite),
        Value::Object(values) => values.values().all(is_finite),
        _ => !value.is_null(),
    }
}
