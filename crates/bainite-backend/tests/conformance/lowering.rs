//! Routines as they are lowered for graphics drivers, on the CPU, whose arithmetic follows IEEE 754.

use bainite_backend::{Backend, Buffer, Compiled, Device, Info, Precision, Reals, Scalar};
use bainite_error::Result;
use bainite_kernel::ir::{Binary, Op, Unary};
use bainite_kernel::{Expr, Memory, Routine, Var, for_range, scalar, when_else};
use bainite_testing::all_devices;

/// A device that lowers each routine first.
struct Lowering(Device);

impl Backend for Lowering {
    fn info(&self) -> &Info {
        self.0.info()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        self.0.backend().allocate(bytes)
    }

    fn write(&self, buffer: &dyn Buffer, offset: usize, data: &[u8]) -> Result<()> {
        self.0.backend().write(buffer, offset, data)
    }

    fn read(&self, buffer: &dyn Buffer, offset: usize, data: &mut [u8]) -> Result<()> {
        self.0.backend().read(buffer, offset, data)
    }

    fn compile(&self, routine: &Routine) -> Result<Box<dyn Compiled>> {
        self.0.backend().compile(&*routine.lowered(self.0.precision().bytes())?)
    }

    fn launch(&self, routine: &dyn Compiled, groups: u32, buffers: &[&dyn Buffer], scalars: &[Scalar]) -> Result<()> {
        self.0.backend().launch(routine, groups, buffers, scalars)
    }

    fn sync(&self) -> Result<()> {
        self.0.sync()
    }
}

fn lowering_cpus() -> [Device; 2] {
    let open = |precision| bainite_cpu::open(precision, Some(1)).unwrap();
    [Precision::F64, Precision::F32].map(|precision| Device::new(Box::new(Lowering(open(precision)))))
}

/// Every device, and the CPU with lowered routines.
pub fn with_lowering() -> impl Iterator<Item = Device> {
    all_devices().into_iter().chain(lowering_cpus())
}

const FUNCTIONS: [Unary; 11] = {
    use Unary::*;
    [Exp, Ln, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh]
};

/// Whether two numbers have one sign and agree to a few roundings.
fn agree(device: &Device, found: f64, exact: f64) -> bool {
    let is_close = found == exact || (found / exact - 1.0).abs() <= 4.0 * device.precision().epsilon();
    (is_close && found.is_sign_negative() == exact.is_sign_negative()) || (found.is_nan() && exact.is_nan())
}

#[test]
fn zeros_keep_their_sign() -> Result<()> {
    let xs = [0.0, 1.0, 3.0, f64::INFINITY].map(|x| [x, -x]).concat();
    for device in lowering_cpus() {
        let input: Reals = device.upload(&xs)?;
        for op in FUNCTIONS {
            for (&x, y) in xs.iter().zip(device.map("unary", 8, |i| input.load(i).unary(op))?.to_host()?) {
                assert!(agree(&device, y, op.on_real(x).unwrap()), "{op:?} of {x} is not {y} on {device}");
            }
        }
        for op in [Binary::Pow, Binary::Atan2] {
            let found = device.map("binary", 64, |i| input.load(i / 8).binary(op, input.load(i % 8)))?;
            for (i, y) in found.to_host()?.into_iter().enumerate() {
                let (a, b) = (xs[i / 8], xs[i % 8]);
                assert!(agree(&device, y, op.on_reals(a, b).unwrap()), "{op:?} of {a}, {b} is not {y} on {device}");
            }
        }
    }
    Ok(())
}

#[test]
fn the_hardest_arguments_keep_their_digits() -> Result<()> {
    for device in lowering_cpus() {
        // The numbers that lie closest to a multiple of π/2, and the least subnormal ones.
        let (angle, tiny) = match device.precision() {
            Precision::F32 => (16_367_173.0 * 2_f64.powi(72), f64::from(f32::from_bits(1))),
            _ => (6_381_956_970_095_103.0 * 2_f64.powi(797), f64::from_bits(1)),
        };
        for (op, x) in [(Unary::Cos, angle), (Unary::Tan, angle), (Unary::Ln, tiny), (Unary::Ln, 3.0 * tiny)] {
            let input: Reals = device.upload(&[x])?;
            let y = device.map("hard", 1, |i| input.load(i).unary(op))?.to_host()?[0];
            assert!(agree(&device, y, op.on_real(x).unwrap()), "{op:?} of {x:e} is not {y:e} on {device}");
        }
    }
    Ok(())
}

#[test]
fn functions_work_in_branches_and_loops_and_on_constants() -> Result<()> {
    let xs = [0.25, 0.75, 2_f64.powi(40)];
    for device in with_lowering() {
        let input: Reals = device.upload(&xs)?;
        let found = device.map("nested", xs.len(), |i| {
            let (x, sum) = (input.load(i), Var::<Expr>::new(0.0));
            when_else(x.lt(0.5), || sum.set(x.sin()), || sum.set(x.cos().min(f64::INFINITY)));
            for_range(0, i + 1, |_| sum.increase(x.sin().abs().powf(2.5)));
            sum.get() + x.cos() + Expr::from(1e30).powf(-x) + x.powf(-1e37).min(3.0)
        })?;
        for (i, (x, y)) in xs.into_iter().zip(found.to_host()?).enumerate() {
            let first = if x < 0.5 { x.sin() } else { x.cos() };
            let rest = x.cos() + 1e30_f64.powf(-x) + x.powf(-1e37).min(3.0);
            let exact = first + (i + 1) as f64 * x.sin().abs().powf(2.5) + rest;
            assert!((y - exact).abs() <= 64.0 * device.precision().epsilon(), "{y} for {exact} on {device}");
        }
    }
    Ok(())
}

#[test]
fn no_function_is_left_and_an_angle_is_reduced_once() -> Result<()> {
    let routine = Routine::trace("all", 1, || {
        let (x, output) = (scalar::<Expr>(), Memory::<Expr>::buffer());
        let sum: Expr = FUNCTIONS.into_iter().map(|op| x.unary(op)).sum();
        output.store(0, sum.powf(x).atan2(x).min(1e300).max(x));
    })?;
    for bytes in [4, 8] {
        let lowered = routine.lowered(bytes)?;
        for &(op, _) in &lowered.values {
            match op {
                Op::Unary(op, _) => assert!(!FUNCTIONS.contains(&op), "{op:?}"),
                Op::Binary(op, ..) => assert!(!matches!(op, Binary::Pow | Binary::Atan2 | Binary::Min | Binary::Max)),
                Op::Real(bits) => assert!(bytes == 8 || (f64::from_bits(bits) as f32).is_finite()),
                _ => {}
            }
        }
        // A reduction has a variable for the quadrant and one for the rest.
        assert_eq!(lowered.vars.len(), 2);
        assert!(lowered.values.len() < 1500, "{} values", lowered.values.len());
    }
    Ok(())
}
