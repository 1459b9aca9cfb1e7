//! One thread of a device, in either precision, for routines that only store their outputs.

use bainite_kernel::ir::{Id, Op, Statement, Type, Unary};
use bainite_kernel::{Expr, Memory, Program, Routine, scalar};

#[derive(Clone, Copy, Debug)]
pub enum Precision {
    Single,
    Double,
}

pub struct Machine<'a> {
    routine: &'a Routine,
    precision: Precision,
    inputs: &'a [f64],
    values: Vec<f64>,
    vars: Vec<f64>,
    pub outputs: Vec<f64>,
    pub iterations: usize,
}

pub fn routine(inputs: usize, body: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Routine {
    let traced = Routine::trace("test", 1, || {
        let (inputs, outputs): (Vec<Expr>, _) = ((0..inputs).map(|_| scalar()).collect(), Memory::<Expr>::buffer());
        (0..).zip(body(&inputs)).for_each(|(i, x)| outputs.store(i as u32, x));
    });
    traced.unwrap()
}

pub fn compile(program: &Program) -> Routine {
    routine(program.input_count(), |x| program.call(x))
}

impl<'a> Machine<'a> {
    pub fn run(routine: &'a Routine, precision: Precision, inputs: &'a [f64]) -> Machine<'a> {
        let (values, vars) = (vec![f64::NAN; routine.values.len()], vec![f64::NAN; routine.vars.len()]);
        let mut machine = Machine { routine, precision, inputs, values, vars, outputs: Vec::new(), iterations: 0 };
        (0..).zip(&routine.values).filter(|(_, value)| value.0.is_leaf()).for_each(|(i, _)| machine.compute(Id(i)));
        machine.block(&routine.body);
        machine
    }

    fn compute(&mut self, id: Id) {
        let get = |id: Id| self.values[id.index()];
        let (op, kind) = self.routine.values[id.index()];
        let value = match op {
            Op::Real(bits) => f64::from_bits(bits),
            Op::Int(x) => x.into(),
            Op::Bool(x) => x.into(),
            Op::Input(i) => self.inputs[i as usize],
            Op::Read(var) => self.vars[var as usize],
            Op::Select(condition, a, b) => get(if get(condition) == 1.0 { a } else { b }),
            Op::Unary(Unary::Not, a) => 1.0 - get(a),
            Op::Unary(Unary::IsFinite, a) => get(a).is_finite().into(),
            Op::Unary(op, a) => op.on_real(get(a)).unwrap(),
            Op::Binary(op, a, b) if self.routine.values[a.index()].1 == Type::Real => {
                op.on_reals(get(a), get(b)).unwrap()
            }
            Op::Binary(op, a, b) => op.on_ints(get(a) as u32, get(b) as u32).unwrap().into(),
            _ => panic!("{op:?} is not expected here"),
        };
        let rounds = kind == Type::Real && matches!(self.precision, Precision::Single);
        self.values[id.index()] = if rounds { f64::from(value as f32) } else { value };
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                Statement::Let(id) => self.compute(*id),
                Statement::Assign { var, value } => self.vars[*var as usize] = self.values[value.index()],
                Statement::Store { value, .. } => self.outputs.push(self.values[value.index()]),
                Statement::Loop { head, condition, body } => {
                    self.block(head);
                    while self.values[condition.index()] == 1.0 {
                        self.iterations += 1;
                        self.block(body);
                        self.block(head);
                    }
                }
                _ => panic!("{statement:?} is not expected here"),
            }
        }
    }
}
