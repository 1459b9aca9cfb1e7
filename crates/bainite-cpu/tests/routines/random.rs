//! Random routines give what the oracle gives. Their reals are small whole numbers, so nothing is rounded.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Shl, Shr, Sub};

use bainite_backend::{Device, Ints, Precision, Reals, Scalar};
use bainite_cpu::{open, open_baseline};
use bainite_error::Result;
use bainite_kernel::ir::Binary;
use bainite_kernel::{
    Bool, Expr, Int, Memory, Routine, Var, barrier, for_range, for_step, group, scalar, thread, when_else,
};

use crate::oracle;

const GROUPS: u32 = 2;
const INPUTS: u32 = 1024;
/// The outputs of each thread.
const SLOTS: u32 = 4;
/// The greatest size of a real in a variable or an array.
const STORED: f64 = 9.0;

/// Seeded choices.
pub struct Dice(std::cell::Cell<u64>);

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice(seed.into())
    }

    pub fn below(&self, end: u32) -> u32 {
        self.0.set(self.0.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        (self.0.get() >> 33) as u32 % end
    }

    pub fn pick<T: Copy>(&self, list: &[T]) -> T {
        list[self.below(list.len() as u32) as usize]
    }
}

/// What is in scope. Each real comes with a bound on its size.
#[derive(Clone)]
struct Scope {
    ints: Vec<Int>,
    reals: Vec<(Expr, f64)>,
    int_vars: Vec<Var<Int>>,
    real_vars: Vec<Var<Expr>>,
    bool_vars: Vec<Var<Bool>>,
}

struct Writer {
    dice: Dice,
    size: u32,
    ints_in: Memory<Int>,
    ints_out: Memory<Int>,
    reals_in: Memory<Expr>,
    reals_out: Memory<Expr>,
    sums: Memory<Expr>,
    own: Memory<Expr>,
}

fn clamp(x: Expr) -> Expr {
    x.min(STORED).max(-STORED)
}

impl Writer {
    fn index(&self, scope: &Scope, depth: u32) -> Int {
        let base = self.int(scope, depth) % 256;
        match self.dice.below(4) {
            0 => base + thread() * self.dice.below(4) + self.dice.below(9),
            1 => base + ((self.int(scope, depth) >> (8 * self.dice.below(4))) & 255) + self.dice.below(9),
            2 => base + 100 - thread(),
            _ => base,
        }
    }

    fn any_of<T, R>(&self, operations: &[fn(T, T) -> R], a: T, b: T) -> R {
        self.dice.pick(operations)(a, b)
    }

    fn int(&self, scope: &Scope, depth: u32) -> Int {
        let inner = || self.int(scope, depth - 1);
        match self.dice.below(if depth == 0 { 4 } else { 14 }) {
            0 => self.dice.pick(&[0, 1, 2, 3, 7, 40, 255, u32::MAX - 9, u32::MAX]).into(),
            1 | 2 => self.dice.pick(&scope.ints),
            3 => self.dice.pick(&scope.int_vars).get(),
            4..=6 => self.any_of(&[Int::add, Int::add, Int::sub], inner(), inner()),
            7 => self.any_of(&[Int::mul, Int::shl, Int::shr, Int::bitand], inner(), self.dice.below(12).into()),
            8 => self.any_of(&[Int::mul, Int::min, Int::max, Int::bitand, Int::bitor, Int::bitxor], inner(), inner()),
            9 => self.any_of(&[Int::div, Int::rem], inner(), inner().max(1)),
            10 => self.any_of(&[Int::shl, Int::shr], inner(), inner().count_ones() % 32),
            11 => self.condition(scope, depth - 1).select_int(inner(), inner()),
            12 => self.real(scope, depth - 1).0.abs().to_int(),
            _ => self.ints_in.load(self.index(scope, depth - 1)),
        }
    }

    fn real(&self, scope: &Scope, depth: u32) -> (Expr, f64) {
        let choice = self.dice.below(if depth == 0 { 4 } else { 18 });
        let (x, bound) = match choice {
            0 => (self.dice.pick(&[-3.0, -1.0, 2.0, 5.0]).into(), 5.0),
            1 | 2 => self.dice.pick(&scope.reals),
            3 => (self.dice.pick(&scope.real_vars).get(), STORED),
            4 => (self.reals_in.load(self.index(scope, depth - 1)), STORED),
            5 => (self.own.load(self.int(scope, depth - 1) % SLOTS), STORED),
            6 => ((self.int(scope, depth - 1) % 9).to_real(), STORED),
            _ => {
                let ((a, x), (b, y)) = (self.real(scope, depth - 1), self.real(scope, depth - 1));
                match choice {
                    7 => (self.condition(scope, depth - 1).select(a, -b), x + y),
                    8 => ((a / 2.0).floor(), x),
                    9..=12 => (a * b, x * y),
                    13..=15 => (a + b, x + y),
                    _ => (a - b, x + y),
                }
            }
        };
        if bound > 1000.0 { (clamp(x), STORED) } else { (x, bound) }
    }

    fn condition(&self, scope: &Scope, depth: u32) -> Bool {
        let comparison = self.dice.pick(&[Binary::Less, Binary::Less, Binary::LessEqual, Binary::Equal]);
        let inner = || self.condition(scope, depth - 1);
        match self.dice.below(if depth == 0 { 4 } else { 6 }) {
            0 | 1 => {
                self.any_of(&[Int::lt, Int::lt, Int::le, Int::equals], self.int(scope, depth), self.int(scope, depth))
            }
            2 => self.real(scope, depth).0.compare(comparison, self.real(scope, depth).0),
            3 => self.dice.pick(&scope.bool_vars).get(),
            4 => !inner(),
            _ => self.any_of(&[Bool::bitand, Bool::bitor, Bool::bitxor], inner(), inner()),
        }
    }

    fn slot(&self, scope: &Scope) -> Int {
        let (me, slot) = (group() * self.size + thread(), self.int(scope, 0) % SLOTS);
        if self.dice.below(2) == 0 {
            me + slot * (GROUPS * self.size)
        } else {
            me + self.dice.below(SLOTS) * GROUPS * self.size
        }
    }

    fn block(&self, mut scope: Scope, depth: u32) {
        for _ in 0..self.dice.below(5) + 2 * depth {
            let s = &scope;
            let with = |i: Int| self.block(Scope { ints: [&s.ints[..], &[i, i]].concat(), ..s.clone() }, depth - 1);
            let inner = || self.block(s.clone(), depth - 1);
            match self.dice.below(if depth == 0 { 12 } else { 16 }) {
                0 => scope.ints.push(self.int(s, 2)),
                1 => scope.reals.push(self.real(s, 3)),
                2 => scope.int_vars.push(Var::new(self.int(s, 1))),
                3 => scope.real_vars.push(Var::new(clamp(self.real(s, 1).0))),
                4 => self.dice.pick(&s.int_vars).set(self.int(s, 1)),
                5 => self.dice.pick(&s.real_vars).set(clamp(self.real(s, 2).0)),
                6 => self.dice.pick(&s.bool_vars).set(self.condition(s, 1)),
                7 => self.ints_out.store(self.slot(s), self.int(s, 3)),
                8 => self.reals_out.accumulate(self.slot(s), self.real(s, 4).0),
                9 => {
                    self.reals_out.store(self.slot(s), self.reals_out.load(self.slot(s)).min(99.0) - self.real(s, 1).0)
                }
                10 => self.own.store(self.int(s, 1) % SLOTS, clamp(self.real(s, 1).0)),
                11 => (0..self.dice.below(7))
                    .for_each(|_| self.sums.accumulate(group() * INPUTS + self.index(s, 0), clamp(self.real(s, 1).0))),
                12 | 13 => when_else(self.condition(s, 1), inner, inner),
                14 => for_range(self.int(s, 0) % 2, self.int(s, 1) % 4, with),
                _ => for_step(thread(), self.int(s, 0) % 80, 32, with),
            }
            if depth == 3 && self.dice.below(20) == 0 {
                barrier();
            }
        }
    }
}

fn routine(seed: u64) -> Result<Routine> {
    let size = [32, 32, 64, 45, 96, 7, 1][seed as usize % 7];
    Routine::trace("random", size, || {
        let (ints_in, ints_out) = (Memory::buffer(), Memory::buffer());
        let (reals_in, reals_out, sums) = (Memory::buffer(), Memory::buffer(), Memory::buffer());
        let own = Memory::private(SLOTS as usize);
        (0..SLOTS).for_each(|slot| own.store(slot, f64::from(slot)));
        let scope = Scope {
            ints: vec![thread(), group(), scalar()],
            reals: vec![(scalar(), STORED), (reals_in.load(thread()), STORED), (reals_in.load(thread() + 1), STORED)],
            int_vars: vec![Var::new(thread()), Var::new(5)],
            real_vars: vec![Var::new(2.0)],
            bool_vars: vec![Var::new(true)],
        };
        Writer { dice: Dice::new(seed), size, ints_in, ints_out, reals_in, reals_out, sums, own }.block(scope, 3);
    })
}

fn compare(device: &Device, seed: u64) -> Result<()> {
    let routine = routine(seed)?;
    let outputs = (GROUPS * routine.group_size * SLOTS) as usize;
    let words: Vec<u32> = (0..INPUTS).map(|i| i.wrapping_mul(2654435761) >> (i % 32)).collect();
    let numbers: Vec<f64> = words.iter().map(|word| f64::from(word % 19) - STORED).collect();
    let ints: [Ints; 2] = [device.upload(&words)?, device.filled(outputs, 0)?];
    let reals: [Reals; 3] =
        [device.upload(&numbers)?, device.filled(outputs, 0.0)?, device.filled((GROUPS * INPUTS) as usize, 0.0)?];
    let contents = || -> Result<Vec<Vec<f64>>> {
        let ints = ints.iter().map(|array| Ok(array.to_host()?.into_iter().map(f64::from).collect()));
        ints.chain(reals.iter().map(Reals::to_host)).collect()
    };
    let mut expected = contents()?;
    oracle::run(&routine, GROUPS, &mut expected, &[37.0, -4.0]);
    let buffers: Vec<_> = ints.iter().map(Ints::buffer).chain(reals.iter().map(Reals::buffer)).collect();
    let code = device.backend().compile(&routine)?;
    device.backend().launch(&*code, GROUPS, &buffers, &[Scalar::Int(37), Scalar::Real(-4.0)])?;
    assert!(contents()? == expected, "routine {seed} differs on {device}");
    Ok(())
}

#[test]
fn random_routines_agree_with_the_oracle() -> Result<()> {
    let devices = [
        (open(Precision::F64, Some(2))?, 0..700),
        (open(Precision::F32, Some(2))?, 700..1050),
        (open_baseline(Precision::F64, Some(1))?, 1050..1190),
        (open_baseline(Precision::F32, Some(1))?, 1190..1330),
    ];
    devices.into_iter().try_for_each(|(device, mut seeds)| seeds.try_for_each(|seed| compare(&device, seed)))
}
