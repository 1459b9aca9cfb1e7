//! The devices that tests run on, and a seeded runner for property tests.
//!
//! `BAINITE_TEST_BACKENDS=cpu,wgpu` names the backends to test, and a missing one fails. Without it the tests take
//! every backend that opens, and say once which they cannot try. A test that leaves a device out does so through
//! [`only`] or [`runs_on`].

use std::io::Write;
use std::sync::{Mutex, OnceLock, PoisonError};

use bainite_backend::{BackendKind, Device, Precision};
use bainite_error::Result;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestCaseResult, TestRng, TestRunner};

/// Both precisions.
pub const PRECISIONS: [Precision; 2] = [Precision::F64, Precision::F32];

/// The backends that the environment demands, if it names any.
fn required() -> Option<Vec<BackendKind>> {
    let names = std::env::var("BAINITE_TEST_BACKENDS").ok().filter(|names| !names.trim().is_empty())?;
    let kind = |name: &str| name.trim().parse().unwrap_or_else(|cause| panic!("BAINITE_TEST_BACKENDS: {cause}"));
    Some(names.split(',').map(kind).collect())
}

fn open(kind: BackendKind, precision: Precision) -> Result<Device> {
    match kind {
        BackendKind::Cpu => bainite_cpu::open(precision, None),
        _ if kind.is_cubecl() => bainite_cubecl::open_card(kind, precision, None),
        _ => bainite_gpu::open(kind, precision),
    }
}

/// Says something once, past the test harness, which hides what `eprintln!` writes.
fn announce(message: String) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    if !said.contains(&message) {
        let _ = writeln!(std::io::stderr(), "{message}");
        said.push(message);
    }
}

/// Newly opened devices in one precision, which no other test shares.
///
/// # Panics
/// If a required backend does not open, or none does.
pub fn fresh_devices_in(precision: Precision) -> Vec<Device> {
    let required = required();
    let mut devices = Vec::new();
    for &kind in required.as_deref().unwrap_or(BackendKind::ALL) {
        match open(kind, precision) {
            Ok(device) => devices.push(device),
            Err(cause) if required.is_some() => panic!("BAINITE_TEST_BACKENDS requires {kind}, but {cause}"),
            Err(cause) => announce(format!("not tested: {cause}")),
        }
    }
    assert!(!devices.is_empty(), "no backend opens in {precision}");
    devices
}

/// Newly opened `f64` devices, for tests that read counters or change a device's settings.
pub fn fresh_devices() -> Vec<Device> {
    fresh_devices_in(Precision::F64)
}

/// One device of each backend in one precision, shared by all tests of the process.
pub fn devices_in(precision: Precision) -> Vec<Device> {
    static DEVICES: [OnceLock<Vec<Device>>; 2] = [const { OnceLock::new() }; 2];
    DEVICES[usize::from(precision == Precision::F32)].get_or_init(|| fresh_devices_in(precision)).clone()
}

/// One `f64` device of each backend, shared by all tests of the process.
pub fn devices() -> Vec<Device> {
    devices_in(Precision::F64)
}

/// The shared devices in both precisions.
pub fn all_devices() -> Vec<Device> {
    PRECISIONS.into_iter().flat_map(devices_in).collect()
}

/// The `devices` that `suit` the running test. It announces the others, with the `reason`.
///
/// # Panics
/// If none is left, since the test would then pass without having run.
#[track_caller]
pub fn only(devices: Vec<Device>, reason: &str, suits: impl Fn(&Device) -> bool) -> Vec<Device> {
    let kept: Vec<Device> = devices.into_iter().filter(|device| runs_on(device, suits(device), reason)).collect();
    assert!(!kept.is_empty(), "none of the devices suits this test: {reason}");
    kept
}

/// Gives `suits`. If that is false, it announces that the running test leaves something out on `device`.
pub fn runs_on(device: &Device, suits: bool, reason: &str) -> bool {
    if !suits {
        let thread = std::thread::current();
        announce(format!("not tested on {device}, in {}: {reason}", thread.name().unwrap_or_default()));
    }
    suits
}

/// Whether software imitates this GPU. Such a device compiles and runs slowly.
pub fn is_software(device: &Device) -> bool {
    device.info().is_software
}

/// The shared devices in one precision, with the CPU in place of an adapter that software imitates.
pub fn fast_devices_in(precision: Precision) -> Vec<Device> {
    let mut devices = devices_in(precision);
    if devices.iter().all(is_software) {
        devices.push(open(BackendKind::Cpu, precision).expect("the CPU always opens"));
    }
    only(devices, "it takes too long in software", |device| !is_software(device))
}

/// A runner that tries the same `cases` inputs at every run, and writes no file.
pub fn runner(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 64, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

/// Checks a property on `cases` seeded inputs.
///
/// # Panics
/// If it fails, with the smallest input found.
#[track_caller]
pub fn check<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value) -> TestCaseResult) {
    if let Err(failure) = runner(cases).run(&strategy, property) {
        panic!("{failure}");
    }
}
