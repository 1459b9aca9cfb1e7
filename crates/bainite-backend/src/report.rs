//! Where a device's time, transfers and memory go, by phase.

use std::fmt;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use crate::device::{Counters, Device};

/// What a device did in all runs of one phase, the phases inside it included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PhaseReport {
    /// The phase's name.
    pub name: String,
    /// The number of phases that it lies in.
    pub depth: usize,
    /// How often it ran.
    pub calls: u64,
    /// The time from its start until the device had finished its work.
    pub time: Duration,
    /// The part of that time in which kernels were compiled.
    pub compile_time: Duration,
    /// Kernels launched.
    pub launches: u64,
    /// Bytes copied to the device.
    pub uploaded_bytes: u64,
    /// Bytes copied to the host.
    pub downloaded_bytes: u64,
    /// The most bytes in the device's arrays at one time.
    pub peak_bytes: u64,
}

impl PhaseReport {
    fn add(&mut self, before: &Counters, after: &Counters, time: Duration, peak_bytes: u64) {
        self.calls += 1;
        self.time += time;
        self.compile_time += after.compile_time - before.compile_time;
        self.launches += after.launches - before.launches;
        self.uploaded_bytes += after.uploaded_bytes - before.uploaded_bytes;
        self.downloaded_bytes += after.downloaded_bytes - before.downloaded_bytes;
        self.peak_bytes = self.peak_bytes.max(peak_bytes);
    }
}

/// What a device has done, by phase. It prints as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceReport {
    phases: Vec<PhaseReport>,
    total: PhaseReport,
}

impl DeviceReport {
    /// The phases in the order of their first start, each followed by those inside it. A run counts once it has ended.
    pub fn phases(&self) -> &[PhaseReport] {
        &self.phases
    }

    /// The first phase of this name.
    pub fn phase(&self, name: &str) -> Option<&PhaseReport> {
        self.phases.iter().find(|phase| phase.name == name)
    }

    /// Everything since the device was opened, within phases or not.
    pub fn total(&self) -> &PhaseReport {
        &self.total
    }
}

fn bytes(count: u64) -> String {
    match [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")].into_iter().find(|&(unit, _)| count as f64 >= unit) {
        Some((unit, symbol)) => format!("{:.1} {symbol}", count as f64 / unit),
        None => format!("{count} B"),
    }
}

impl fmt::Display for DeviceReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let time = |time: Duration| format!("{:.2} ms", time.as_secs_f64() * 1e3);
        let head = ["phase", "calls", "time", "compiling", "launches", "uploaded", "downloaded", "peak memory"];
        let mut rows = vec![head.map(String::from)];
        rows.extend(self.phases.iter().chain([&self.total]).map(|phase| {
            [
                "  ".repeat(phase.depth) + &phase.name,
                phase.calls.to_string(),
                time(phase.time),
                time(phase.compile_time),
                phase.launches.to_string(),
                bytes(phase.uploaded_bytes),
                bytes(phase.downloaded_bytes),
                bytes(phase.peak_bytes),
            ]
        }));
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for row in &rows {
            write!(f, "{:1$}", row[0], width(0))?;
            (1..head.len()).try_for_each(|column| write!(f, "  {:>1$}", row[column], width(column)))?;
            writeln!(f)?;
        }
        Ok(())
    }
}

struct Running {
    serial: u64,
    thread: ThreadId,
    row: usize,
    start: Instant,
    before: Counters,
    peak_bytes: u64,
}

/// A device's counters and phases.
pub(crate) struct Accounting {
    pub counters: Counters,
    pub memory_limit: Option<u64>,
    opened: Instant,
    /// The peak that [`Device::reset_peak`] leaves alone.
    peak_bytes: u64,
    /// Each phase, after the row of the phase that it lies in.
    rows: Vec<(Option<usize>, PhaseReport)>,
    running: Vec<Running>,
    started: u64,
    /// The launches and uploads at the last wait of a phase.
    settled: u64,
}

impl Accounting {
    pub fn new() -> Accounting {
        Accounting {
            counters: Counters::default(),
            memory_limit: None,
            opened: Instant::now(),
            peak_bytes: 0,
            rows: Vec::new(),
            running: Vec::new(),
            started: 0,
            settled: 0,
        }
    }

    pub fn allocated(&mut self, bytes: u64) {
        self.counters.allocations += 1;
        self.counters.bytes_in_use += bytes;
        let in_use = self.counters.bytes_in_use;
        let phases = self.running.iter_mut().map(|phase| &mut phase.peak_bytes);
        for peak in phases.chain([&mut self.peak_bytes, &mut self.counters.peak_bytes]) {
            *peak = in_use.max(*peak);
        }
    }

    fn start(&mut self, name: &str) -> u64 {
        let thread = std::thread::current().id();
        let parent = self.running.iter().rfind(|phase| phase.thread == thread).map(|phase| phase.row);
        let row = self.rows.iter().position(|row| row.0 == parent && row.1.name == name).unwrap_or_else(|| {
            let depth = parent.map_or(0, |parent| self.rows[parent].1.depth + 1);
            self.rows.push((parent, PhaseReport { name: name.into(), depth, ..PhaseReport::default() }));
            self.rows.len() - 1
        });
        self.started += 1;
        let (serial, before, peak_bytes) = (self.started, self.counters, self.counters.bytes_in_use);
        self.running.push(Running { serial, thread, row, start: Instant::now(), before, peak_bytes });
        serial
    }

    fn end(&mut self, serial: u64) {
        if let Some(position) = self.running.iter().position(|phase| phase.serial == serial) {
            let Running { row, start, before, peak_bytes, .. } = self.running.remove(position);
            self.rows[row].1.add(&before, &self.counters, start.elapsed(), peak_bytes);
        }
    }

    fn list(&self, parent: Option<usize>, phases: &mut Vec<PhaseReport>) {
        for (row, (_, phase)) in self.rows.iter().enumerate().filter(|(_, row)| row.0 == parent) {
            phases.push(phase.clone());
            self.list(Some(row), phases);
        }
    }
}

/// A running phase, which ends when this is dropped.
#[must_use = "the phase ends when this is dropped"]
#[derive(Debug)]
pub struct Phase {
    device: Device,
    serial: u64,
}

impl Drop for Phase {
    fn drop(&mut self) {
        self.device.settle();
        self.device.accounting().end(self.serial);
    }
}

impl Device {
    /// Waits for the work that was started since a phase last did, so that its time goes to the right phase.
    fn settle(&self) {
        let mut accounting = self.accounting();
        let work = accounting.counters.launches + accounting.counters.uploads;
        if std::mem::replace(&mut accounting.settled, work) != work {
            drop(accounting);
            // A backend remembers a failure of queued work, and the next download or wait reports it.
            let _ = self.sync();
        }
    }

    /// Starts a phase of the [report](Device::report), inside this thread's running phase if there is one.
    ///
    /// Its start and its end wait for the device. What other threads do on the device meanwhile counts for it too.
    pub fn phase(&self, name: &str) -> Phase {
        self.settle();
        Phase { device: self.clone(), serial: self.accounting().start(name) }
    }

    /// The time, launches, transfers and peak memory of each [phase](Device::phase) so far.
    pub fn report(&self) -> DeviceReport {
        let accounting = self.accounting();
        let mut report =
            DeviceReport { phases: Vec::new(), total: PhaseReport { name: "total".into(), ..Default::default() } };
        accounting.list(None, &mut report.phases);
        report.total.add(
            &Counters::default(),
            &accounting.counters,
            accounting.opened.elapsed(),
            accounting.peak_bytes,
        );
        report
    }

    /// Lowers [`Counters::peak_bytes`] to the bytes in use now.
    pub fn reset_peak(&self) {
        self.count(|counters| counters.peak_bytes = counters.bytes_in_use);
    }
}
