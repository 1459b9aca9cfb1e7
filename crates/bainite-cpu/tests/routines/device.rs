//! Limits and failures of the device.

use bainite_backend::{Precision, Reals};
use bainite_error::{ErrorKind, Result};

use crate::cpu;

#[test]
fn an_index_out_of_range_is_an_error_that_names_the_routine() -> Result<()> {
    let device = cpu();
    let x: Reals = device.filled(1000, 1.0)?;
    let error = device.map("overrun", 1000, |i| x.load(i + 1)).unwrap_err();
    assert!(error.to_string().contains("overrun uses index 1000"), "{error}");
    assert_eq!(device.map("inside", 999, |i| x.load(i + 1))?.to_host()?, vec![1.0; 999]);
    Ok(())
}

#[test]
fn an_absurd_size_is_out_of_memory() {
    assert_eq!(cpu().backend().allocate(1 << 60).err().map(|error| error.kind()), Some(ErrorKind::OutOfMemory));
}

#[test]
fn zero_threads_are_refused() {
    assert_eq!(bainite_cpu::open(Precision::F64, Some(0)).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn single_precision_rounds_to_24_bits() -> Result<()> {
    let thirds = bainite_cpu::open(Precision::F32, Some(1))?.map("third", 9, |i| 1.0 / (i + 1).to_real())?;
    assert_eq!(thirds.to_host()?, (1..10_u8).map(|i| f64::from(1.0 / f32::from(i))).collect::<Vec<_>>());
    Ok(())
}
