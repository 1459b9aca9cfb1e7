//! Routines on the CPU, against plain host loops.

mod control;
mod device;
mod functions;
mod machine_code;
mod oracle;
mod random;

use bainite_backend::{Device, Precision};

fn cpu() -> Device {
    bainite_cpu::open(Precision::F64, Some(2)).unwrap()
}
