use bainite_error::Result;
use bainite_kernel::ir::Atomic;
use bainite_kernel::{
    Bool, Expr, Int, Memory, Program, Routine, Var, derivatives, find_root, for_range, for_step, scalar, thread, when,
};

use crate::{inputs, tensor, trace};

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("the trace fails").to_string();
    assert!(message.contains(words), "{message}");
}

fn program(body: impl FnOnce(Expr) -> Expr) -> Result<Program> {
    Program::trace(|| vec![body(Program::input())])
}

fn routine(body: impl FnOnce(Expr, Memory<Expr>)) -> Result<Routine> {
    Routine::trace("test", 1, || body(scalar(), Memory::buffer()))
}

#[test]
fn a_value_from_another_trace_is_an_error() {
    let mut stale = Expr::ZERO;
    trace(1, |x| {
        stale = x[0];
        vec![]
    });
    let uses: [&dyn Fn(Expr) -> Expr; 8] = [
        &|_| stale,
        &|x| x - stale,
        &|x| x * stale.abs(),
        &|x| x.gt(0.0).select(x, stale),
        &|x| derivatives(&[x], &[stale])[0][0],
        &|x| derivatives(&[stale], &[x])[0][0],
        &|x| find_root([x], |[y]| [y - stale])[0],
        &|x| tensor(&[x; 9]).map_eigenvalues(|y| y * stale).trace(),
    ];
    for body in uses {
        assert_fails(program(body), "another kernel");
    }
    assert!(find_root([Expr::ONE], |[y]| [y - stale])[0].constant().unwrap().is_nan());
    assert!(derivatives(&[stale.exp()], &[stale])[0][0].constant().is_none_or(f64::is_nan));
}

#[test]
fn a_value_cannot_leave_its_closure_or_its_branch() {
    let escape = |x: Expr| {
        let mut kept = Expr::ZERO;
        find_root([x], |[y]| {
            kept = y * y;
            [kept - x]
        });
        kept
    };
    assert_fails(program(escape), "used outside");
    assert_fails(routine(|x, out| out.store(0, escape(x))), "used outside");
    let from_branch = routine(|x, out| {
        let mut kept = x;
        when(x.gt(0.0), || kept = x.exp());
        out.store(0, kept);
    });
    assert_fails(from_branch, "outside the branch");
}

#[test]
fn derivatives_that_would_be_wrong_are_refused() {
    let nth = |order: usize, y: Expr, x: &[Expr]| (0..order).fold(y, |y, _| derivatives(&[y], x)[0][0]);
    assert_fails(program(|x| nth(1, x, &[Expr::ONE])), "constant");
    assert_fails(program(|x| nth(1, x.abs() * x.abs(), &[x.abs()])), "also squared");
    let spectral = |order: usize, f: fn(&[Expr]) -> Expr| {
        Program::trace(|| {
            let x = inputs(9);
            vec![nth(order, f(&x), &x[..1])]
        })
    };
    assert_fails(spectral(2, |x| tensor(x).eigenvalues()[0]), "map_eigenvalues");
    assert_fails(spectral(3, |x| tensor(x).ln()[(0, 1)]), "only twice");
    assert_fails(routine(|x, out| out.store(0, nth(1, find_root([x], |[y]| [y * y - x])[0], &[x]))), "in a program");
}

#[test]
fn a_program_is_a_pure_function() {
    assert_fails(program(|x| Var::<Expr>::new(x).get()), "no memory");
    assert_fails(program(|x| x * thread().to_real()), "no thread");
    assert_fails(program(|_| scalar::<Int>().to_real()), "must be reals");
    assert_fails(program(|x| trace(2, <[Expr]>::to_vec).call(&[x])[0]), "called with 1");
    let stores = routine(|x, out| {
        find_root([x], |[y]| {
            out.store(0, y);
            [y]
        });
    });
    assert_fails(stores, "stores");
    assert_fails(routine(|x, out| out.store(0, find_root([x], |[y]| [out.load(y.to_int())])[0])), "indexes memory");
}

#[test]
fn a_routine_checks_its_declarations() {
    assert_fails(Routine::trace("test", 0, || {}), "no threads");
    assert_fails(routine(|x, _| Memory::<Expr>::nth_buffer(1).store(0, x)), "no buffer 1");
    assert_fails(routine(|_, _| Memory::<Int>::nth_buffer(0).store(0, 1)), "no buffer 0");
    assert_fails(routine(|_, _| Memory::<Bool>::shared(1).store(0, true)), "not conditions");
    assert_fails(routine(|x, _| Memory::<Expr>::shared(usize::MAX).store(0, x)), "32-bit");
    assert_fails(routine(|_, _| _ = Memory::<Int>::private(1).atomic(Atomic::Add, 0, 1)), "atomic");
    assert_fails(routine(|x, out| for_step(0, 9, 0, |i| out.store(i, x))), "step zero");
    let mut foreign = None;
    routine(|_, out| foreign = Some(out)).unwrap();
    assert_fails(routine(|x, _| for_range(0, 9, |i| foreign.unwrap().store(i, x))), "another routine");
}

#[test]
fn a_panic_in_a_trace_leaves_the_outer_trace_intact() {
    let outer = trace(1, |x| {
        assert!(std::panic::catch_unwind(|| Program::trace(|| std::panic::resume_unwind(Box::new(())))).is_err());
        vec![x[0] + 1.0]
    });
    assert_eq!(outer.evaluate(&[1.0]), [2.0]);
}
