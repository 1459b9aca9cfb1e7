//! The CPU's conformance tests on an emulated Arm processor.

use crate::Result;
use crate::cargo::{cargo, run};

/// Builds for aarch64 Linux, and runs the tests whose names hold one of the `filters`, or all.
pub fn test(filters: &[&str]) -> Result<()> {
    let mut tests = cargo(&["test", "--no-fail-fast", "--target", "aarch64-unknown-linux-gnu"]);
    tests.args(["-p", "bainite", "-p", "bainite-backend", "-p", "bainite-cpu"]);
    tests.args(["--test", "conformance", "--test", "routines", "--"]).args(filters);
    run(tests.envs([
        ("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc"),
        // The default model has pointer authentication, which is slow to emulate.
        ("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", "qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu"),
        ("BAINITE_TEST_BACKENDS", "cpu"),
    ]))
}
