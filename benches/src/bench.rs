//! What every case needs: its mesh, timing, checks and output.

use std::time::{Duration, Instant};

use bainite::prelude::*;
use bainite::{Error, ErrorKind};
use serde_json::json;

use crate::Options;

#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    pub run: fn(&mut Bench) -> Result<()>,
}

/// One case on one device.
pub struct Bench<'a> {
    pub case: &'static str,
    pub device: Device,
    pub options: &'a Options,
    /// The case's mesh, which serves both precisions.
    pub mesh: &'a mut Option<Mesh>,
}

pub fn failure(message: String) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// Numbers between -1 and 1 without any order.
pub fn noise(len: usize) -> Vec<f64> {
    let mix = |x: u64| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (1..=len as u64).map(|i| mix(mix(mix(i))) as i64 as f64 / i64::MAX as f64).collect()
}

impl Bench<'_> {
    /// The file that was asked for, or the unit square or cube with perturbed nodes and the GPU's or the CPU's cells a side.
    pub fn mesh(&mut self, shape: Shape, [on_gpu, on_cpu]: [usize; 2]) -> Result<Mesh> {
        let size = self.options.size.unwrap_or(if self.device.kind() == BackendKind::Cpu { on_cpu } else { on_gpu });
        let mesh = match (self.mesh.take(), &self.options.mesh) {
            (Some(mesh), _) => mesh,
            (None, Some(path)) => read_mesh(path)?,
            (None, None) => Grid::new(shape, size).build()?.perturbed(0.15, 1)?,
        };
        Ok(self.mesh.insert(mesh).clone())
    }

    /// The milliseconds that `work` takes, the device included and compilation apart, and those of compilation.
    pub fn once<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, [f64; 2])> {
        self.device.sync()?;
        let (start, compiled) = (Instant::now(), self.device.counters().compile_time);
        let result = work()?;
        self.device.sync()?;
        let (whole, compiling) = (start.elapsed(), self.device.counters().compile_time - compiled);
        Ok((result, [whole.saturating_sub(compiling), compiling].map(|time| time.as_secs_f64() * 1e3)))
    }

    /// The median milliseconds of three runs after one that compiles, and the last result. Taking the compiler's time
    /// from the first would flatter it, since a card works on meanwhile.
    pub fn compiled<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<(T, f64)> {
        let (mut result, mut times) = (work()?, [0.0; 3]);
        for time in &mut times {
            drop(result);
            (result, [*time, _]) = self.once(&mut work)?;
        }
        times.sort_by(f64::total_cmp);
        Ok((result, times[1]))
    }

    /// The median milliseconds of `work`, with the device synchronised after each run.
    pub fn median(&self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let runs = if self.device.kind() == BackendKind::Cpu { 5 } else { 21 };
        // A card that has been idle needs a moment of work to reach its full clock.
        let start = Instant::now();
        while self.device.kind() != BackendKind::Cpu && start.elapsed() < Duration::from_millis(200) {
            self.once(&mut work)?;
        }
        let mut times = (0..runs).map(|_| Ok(self.once(&mut work)?.1[0])).collect::<Result<Vec<f64>>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times[runs / 2])
    }

    /// The milliseconds that moving `bytes` takes at the rate of a large copy on the device.
    pub fn floor(&self, bytes: usize) -> Result<f64> {
        let copied = if self.device.kind() == BackendKind::Cpu { 1 << 28 } else { 1 << 30 };
        let from = Vector::zeros(&self.device, copied / self.device.precision().bytes())?;
        let mut to = from.duplicate()?;
        Ok(self.median(|| to.copy_from(&from))? * bytes as f64 / (2 * copied) as f64)
    }

    /// Fails unless `value` is `expected`, within the tolerance for f64 or for f32.
    pub fn check(&self, what: &str, value: f64, expected: f64, [double, single]: [f64; 2]) -> Result<()> {
        let tolerance = if self.device.precision() == Precision::F64 { double } else { single };
        match (value - expected).abs() <= tolerance * expected.abs() {
            true => Ok(()),
            false => Err(failure(format!(
                "{} on {} is wrong: {what} is {value}, and not {expected}",
                self.case, self.device
            ))),
        }
    }

    pub fn report(&self, metric: &str, value: f64) {
        self.report_with(metric, value, None);
    }

    /// A figure with a `remark`, which has a name and a text.
    pub fn report_with(&self, metric: &str, value: f64, remark: Option<(&str, &str)>) {
        let (case, device, precision) =
            (self.case, self.device.kind().to_string(), self.device.precision().to_string());
        if self.options.json {
            let mut line =
                json!({"case": case, "device": device, "precision": precision, "metric": metric, "value": value});
            remark.into_iter().for_each(|(name, text)| line[name] = text.into());
            println!("{line}");
        } else {
            let digits = if value.fract() == 0.0 { 0 } else { 3 };
            let remark = remark.unwrap_or_default().1;
            println!("{case:<19}{device:<5} {precision:<5}{metric:<14}{value:>12.digits$}  {remark}");
        }
    }
}
