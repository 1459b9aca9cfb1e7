//! The cost of launches, allocations and transfers. Run with `--ignored --nocapture speed`.

use std::time::Instant;

use bainite_backend::{Device, Reals, uniform_real};
use bainite_error::Result;
use bainite_kernel::Expr;
use bainite_testing::fresh_devices;

/// The seconds of the first run, and the mean of `count` more.
fn time(device: &Device, count: u32, mut work: impl FnMut() -> Result<()>) -> Result<[f64; 2]> {
    let mut mean = |count: u32| -> Result<f64> {
        let start = Instant::now();
        (0..count).try_for_each(|_| work())?;
        device.sync().map(|()| start.elapsed().as_secs_f64() / f64::from(count))
    };
    Ok([mean(1)?, mean(count)?])
}

#[test]
#[ignore = "it measures, and needs 2 GB"]
fn launches_allocations_and_transfers() -> Result<()> {
    const LEN: usize = 62_500_000;
    for device in fresh_devices() {
        println!("{device} ({}): first run, later runs", device.info().driver);
        let cost =
            |what: &str, [first, later]: [f64; 2]| println!("  {what}: {:.1}, {:.1} µs", first * 1e6, later * 1e6);
        let rate =
            |what: &str, [first, later]: [f64; 2]| println!("  {what}: {:.1}, {:.1} GB/s", 0.5 / first, 0.5 / later);

        let small: Reals = device.filled(256, 0.0)?;
        let job = device.map_job("step", 256, |i| small.accumulate(i, uniform_real(1.0)))?;
        cost("launch", time(&device, 5000, || job.run(&[]))?);
        cost("launch and read one number", time(&device, 500, || job.run(&[]).and(small.get(0).map(drop)))?);
        assert_eq!(small.get(255)?, 5502.0);
        cost("trace and launch", time(&device, 2000, || small.fill(1.0))?);
        cost("write one number", time(&device, 500, || small.write(0, &[1.0]))?);
        for len in [1000, LEN / 10, LEN] {
            let what = format!("allocate, fill and drop {} bytes", 8 * len);
            cost(&what, time(&device, 10, || device.filled::<Expr>(len, 0.0).map(drop))?);
        }

        let (large, other): (Reals, Reals) = (device.filled(LEN, 0.0)?, device.filled(LEN, 0.0)?);
        let mut host: Vec<f64> = (0..LEN).map(|i| i as f64).collect();
        rate("upload 500 MB", time(&device, 4, || large.write(0, &host))?);
        rate("copy it on the device", time(&device, 20, || other.copy_from(0, &large, 0..LEN))?);
        host.fill(0.0);
        rate("download it", time(&device, 4, || other.read_into(0, &mut host))?);
        assert!(host.iter().enumerate().all(|(i, &x)| x == i as f64));
        let mut copies = Vec::new();
        rate("download it to new memory", time(&device, 1, || other.to_host().map(|copy| copies.push(copy)))?);
    }
    Ok(())
}
