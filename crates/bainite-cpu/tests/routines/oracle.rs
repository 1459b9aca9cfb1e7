//! Runs a routine without barriers one thread at a time, with every value an `f64`.

use bainite_kernel::ir::{Id, Op, Place, Statement, Unary};
use bainite_kernel::{Routine, Type};

struct Thread<'a> {
    routine: &'a Routine,
    values: Vec<f64>,
    vars: Vec<f64>,
    private: Vec<Vec<f64>>,
    buffers: &'a mut [Vec<f64>],
}

pub fn run(routine: &Routine, groups: u32, buffers: &mut [Vec<f64>], scalars: &[f64]) {
    for (group, thread) in (0..groups).flat_map(|group| (0..routine.group_size).map(move |thread| (group, thread))) {
        let leaves = routine.values.iter().map(|(op, _)| match *op {
            Op::Real(bits) => f64::from_bits(bits),
            Op::Int(x) => x.into(),
            Op::Bool(x) => x.into(),
            Op::Input(i) => scalars[i as usize],
            Op::Thread => thread.into(),
            Op::Group => group.into(),
            _ => f64::NAN,
        });
        let private = routine.private.iter().map(|array| vec![f64::NAN; array.len as usize]).collect();
        let vars = vec![f64::NAN; routine.vars.len()];
        Thread { routine, values: leaves.collect(), vars, private, buffers }.block(&routine.body);
    }
}

impl Thread<'_> {
    fn element(&mut self, place: Place, index: Id) -> &mut f64 {
        let array = match place {
            Place::Buffer(i) => &mut self.buffers[i as usize],
            Place::Private(i) => &mut self.private[i as usize],
            Place::Shared(_) => panic!("the oracle has no shared memory"),
        };
        &mut array[self.values[index.index()] as usize]
    }

    fn block(&mut self, statements: &[Statement]) {
        for statement in statements {
            match *statement {
                Statement::Let(id) => self.values[id.index()] = self.compute(self.routine.values[id.index()].0),
                Statement::Assign { var, value } => self.vars[var as usize] = self.values[value.index()],
                Statement::Store { place, index, value } => *self.element(place, index) = self.values[value.index()],
                Statement::Accumulate { place, index, value } => {
                    *self.element(place, index) += self.values[value.index()];
                }
                Statement::If { condition, ref then, ref otherwise } => {
                    self.block(if self.values[condition.index()] != 0.0 { then } else { otherwise });
                }
                Statement::Loop { ref head, condition, ref body } => {
                    self.block(head);
                    while self.values[condition.index()] != 0.0 {
                        self.block(body);
                        self.block(head);
                    }
                }
                Statement::Barrier => {}
            }
        }
    }

    fn compute(&mut self, op: Op) -> f64 {
        let get = |id: Id| self.values[id.index()];
        match op {
            Op::Unary(Unary::IsFinite, a) => get(a).is_finite().into(),
            Op::Unary(Unary::Not, a) => 1.0 - get(a),
            Op::Unary(Unary::ToReal | Unary::ToInt, a) => get(a).floor(),
            Op::Unary(Unary::CountOnes, a) => (get(a) as u32).count_ones().into(),
            Op::Unary(op, a) => op.on_real(get(a)).unwrap(),
            Op::Binary(op, a, b) if self.routine.values[a.index()].1 == Type::Real => {
                op.on_reals(get(a), get(b)).unwrap()
            }
            Op::Binary(op, a, b) => op.on_ints(get(a) as u32, get(b) as u32).unwrap().into(),
            Op::Select(condition, a, b) => get(if get(condition) != 0.0 { a } else { b }),
            Op::Read(var) => self.vars[var as usize],
            Op::Load(place, index) => *self.element(place, index),
            _ => panic!("the oracle lacks {op:?}"),
        }
    }
}
