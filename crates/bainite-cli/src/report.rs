//! What every analysis does: time its phases, and report.

use std::path::Path;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bainite::prelude::*;
use bainite::{Error, ErrorKind};
use clap::ArgMatches;
use serde_json::{Map, Value, json};

use crate::files::Outputs;
use crate::{output, progress};

pub type Times = Vec<(&'static str, Duration)>;

/// A number, or a note on why there is none.
type Outcome = std::result::Result<f64, String>;

pub struct Report<'a> {
    pub matches: &'a ArgMatches,
    pub device: Device,
    pub outputs: Outputs,
    results: Map<String, Value>,
    /// A result that another thread still computes, or else gives a note on.
    pending: Option<(&'static str, JoinHandle<Outcome>)>,
    /// The time of each phase, compilation apart.
    times: Times,
    /// The phase that runs, with the time and the device's compile time at its start.
    current: (&'static str, Instant, Duration),
}

impl<'a> Report<'a> {
    /// Starts the phase `setup`, after those of `times`.
    pub fn new(matches: &'a ArgMatches, device: Device, outputs: Outputs, times: Times) -> Result<Report<'a>> {
        let current = ("setup", Instant::now(), Duration::ZERO);
        let (results, pending) = Default::default();
        let mut report = Report { matches, device: device.clone(), outputs, results, pending, times, current };
        report.record("device", device.kind().to_string());
        report.record("device_name", device.name().to_owned());
        report.record("precision", device.precision().to_string());
        report.phase("setup").map(|()| report)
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

    pub fn record(&mut self, name: &str, value: impl Into<Value>) {
        self.results.insert(name.to_owned(), value.into());
    }

    /// Records a result that is computed while the files are written. If it fails, the report has a note in its place.
    pub fn record_later(&mut self, name: &'static str, work: impl FnOnce() -> Outcome + Send + 'static) -> Result<()> {
        // This keeps its place in the report.
        self.record(name, 0.0);
        // Compilers need as much stack as the main thread has.
        self.pending = Some((name, std::thread::Builder::new().stack_size(8 << 20).spawn(work)?));
        Ok(())
    }

    fn await_pending(&mut self) -> Result<()> {
        let Some((name, thread)) = self.pending.take() else { return Ok(()) };
        self.phase("estimate")?;
        match thread.join().expect("the library does not panic") {
            Ok(value) => self.record(name, value),
            Err(note) => {
                self.results.shift_remove(name);
                progress::note(note);
            }
        }
        Ok(())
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
        self.await_pending()?;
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

impl Drop for Report<'_> {
    fn drop(&mut self) {
        // The device must not be at work while the process ends.
        _ = self.pending.take().map(|(_, thread)| thread.join());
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
