//! Finds where each value lives, and how it differs between the lanes of a warp.

use bainite_kernel::ir::{Binary, Id, Op, Place, Statement};
use bainite_kernel::{Routine, Type};

/// How a value differs between the active lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LanePattern {
    /// It grows by this much from lane to lane. Only an integer has a stride other than zero.
    Strided(u32),
    Varying,
}

pub const UNIFORM: LanePattern = LanePattern::Strided(0);

/// The block of the values that are the same throughout a launch.
pub const PROLOGUE: usize = 0;

/// The block of the routine's body.
pub const BODY: usize = 1;

/// A branch, or a loop's head and body together.
struct Scope {
    parent: usize,
    depth: usize,
    condition: Option<Id>,
    is_loop: bool,
}

enum Event {
    Let(Id),
    Assign { var: usize, value: Id, block: usize },
}

#[derive(Clone, Default)]
pub struct VariableUse {
    pub shape: Option<LanePattern>,
    /// Whether it is used outside the block that first sets it.
    pub escapes: bool,
    /// The block that first sets it, if it does not escape.
    scope: Option<usize>,
    /// The blocks that read it.
    readers: Vec<usize>,
    /// The loop in its scope outside which nothing reads it, as for a counter.
    only_loop: Option<usize>,
}

pub struct Analysis<'a> {
    routine: &'a Routine,
    blocks: Vec<Scope>,
    events: Vec<Event>,
    /// The block that computes each value.
    pub homes: Vec<usize>,
    pub shapes: Vec<LanePattern>,
    /// How often each value is an operand.
    pub uses: Vec<u32>,
    pub variables: Vec<VariableUse>,
    /// For each assignment in the routine's order, whether inactive lanes must keep what they hold.
    pub masked: Vec<bool>,
}

impl<'a> Analysis<'a> {
    pub fn new(routine: &'a Routine) -> Analysis<'a> {
        let outermost = |depth| Scope { parent: PROLOGUE, depth, condition: None, is_loop: false };
        let leaves = routine.values.iter().map(|(op, _)| match op {
            Op::Thread => (BODY, LanePattern::Strided(u32::from(routine.group_size > 1))),
            Op::Group => (BODY, UNIFORM),
            _ => (PROLOGUE, UNIFORM),
        });
        let (homes, shapes) = leaves.unzip();
        let mut analysis = Analysis {
            routine,
            blocks: vec![outermost(0), outermost(1)],
            events: Vec::new(),
            homes,
            shapes,
            uses: vec![0; routine.values.len()],
            variables: vec![VariableUse::default(); routine.vars.len()],
            masked: Vec::new(),
        };
        analysis.visit(&routine.body, BODY);
        for var in 0..routine.vars.len() {
            analysis.variables[var].only_loop = analysis.only_loop(&analysis.variables[var]);
        }
        while analysis.widen_shapes() {}
        analysis
    }

    /// How deeply the block that computes a value is nested.
    pub fn depth(&self, id: Id) -> usize {
        self.blocks[self.homes[id.index()]].depth
    }

    pub fn is_uniform(&self, id: Id) -> bool {
        self.shapes[id.index()] == UNIFORM
    }

    fn visit(&mut self, statements: &[Statement], block: usize) {
        for statement in statements {
            match *statement {
                Statement::Let(id) => {
                    let op = self.routine.values[id.index()].0;
                    op.operands().for_each(|operand| self.uses[operand.index()] += 1);
                    let is_fixed = is_pure(op) && op.operands().all(|operand| self.homes[operand.index()] == PROLOGUE);
                    self.homes[id.index()] = if is_fixed { PROLOGUE } else { block };
                    if let Op::Read(var) = op {
                        self.touch(var as usize, block);
                        self.variables[var as usize].readers.push(block);
                    }
                    self.events.push(Event::Let(id));
                }
                Statement::Assign { var, value } => {
                    let var = var as usize;
                    self.uses[value.index()] += 1;
                    self.variables[var].scope.get_or_insert(block);
                    self.touch(var, block);
                    self.events.push(Event::Assign { var, value, block });
                }
                Statement::Store { index, value, .. } | Statement::Accumulate { index, value, .. } => {
                    self.uses[index.index()] += 1;
                    self.uses[value.index()] += 1;
                }
                Statement::If { condition, ref then, ref otherwise } => {
                    for branch in [then, otherwise] {
                        let inner = self.open(block, condition, false);
                        self.visit(branch, inner);
                    }
                }
                Statement::Loop { ref head, condition, ref body } => {
                    let inner = self.open(block, condition, true);
                    self.visit(head, inner);
                    self.visit(body, inner);
                }
                Statement::Barrier => {}
            }
        }
    }

    fn open(&mut self, parent: usize, condition: Id, is_loop: bool) -> usize {
        self.uses[condition.index()] += 1;
        self.blocks.push(Scope { parent, depth: self.blocks[parent].depth + 1, condition: Some(condition), is_loop });
        self.blocks.len() - 1
    }

    /// A block and those around it, from the inside out.
    fn enclosing(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(block), |&block| (block != BODY).then(|| self.blocks[block].parent))
    }

    fn touch(&mut self, var: usize, block: usize) {
        if !self.enclosing(block).any(|outer| Some(outer) == self.variables[var].scope) {
            self.variables[var].escapes = true;
            self.variables[var].scope = Some(BODY);
        }
    }

    fn only_loop(&self, variable: &VariableUse) -> Option<usize> {
        let child = |&reader: &usize| self.enclosing(reader).take_while(|&block| Some(block) != variable.scope).last();
        let first = child(variable.readers.first()?)?;
        let holds_all = variable.readers.iter().all(|reader| child(reader) == Some(first));
        (holds_all && self.blocks[first].is_loop && !variable.escapes).then_some(first)
    }

    /// Whether a lane that is inactive in `block` may read the variable later.
    fn leaves_lanes_behind(&self, variable: &VariableUse, block: usize) -> bool {
        self.enclosing(block).take_while(|&block| Some(block) != variable.scope).any(|block| {
            Some(block) != variable.only_loop && self.blocks[block].condition.is_some_and(|id| !self.is_uniform(id))
        })
    }

    /// Goes through the routine once, and says whether a shape has changed.
    fn widen_shapes(&mut self) -> bool {
        let mut has_changed = false;
        self.masked.clear();
        for event in &self.events {
            match *event {
                Event::Let(id) => {
                    let shape = self.shape_of(id);
                    has_changed |= std::mem::replace(&mut self.shapes[id.index()], shape) != shape;
                }
                Event::Assign { var, value, block } => {
                    let is_masked = self.leaves_lanes_behind(&self.variables[var], block);
                    let (old, new) = (self.variables[var].shape, self.shapes[value.index()]);
                    let shape = if is_masked || old.is_some_and(|old| old != new) { LanePattern::Varying } else { new };
                    has_changed |= self.variables[var].shape.replace(shape) != Some(shape);
                    self.masked.push(is_masked);
                }
            }
        }
        has_changed
    }

    fn shape_of(&self, id: Id) -> LanePattern {
        use LanePattern::{Strided, Varying};
        let (op, kind) = self.routine.values[id.index()];
        match op {
            Op::Read(var) => self.variables[var as usize].shape.unwrap_or(Varying),
            Op::Atomic(..) | Op::Load(Place::Private(_), _) => Varying,
            _ if op.operands().all(|operand| self.is_uniform(operand)) => UNIFORM,
            Op::Binary(op, a, b) if kind == Type::Int => match (op, self.shapes[a.index()], self.shapes[b.index()]) {
                (Binary::Add, Strided(x), Strided(y)) => Strided(x.wrapping_add(y)),
                (Binary::Sub, Strided(x), Strided(y)) => Strided(x.wrapping_sub(y)),
                (_, Strided(x), _) => factor(self.routine, op, b).map_or(Varying, |k| Strided(x.wrapping_mul(k))),
                _ => Varying,
            },
            _ => Varying,
        }
    }
}

/// Whether an operation depends on its operands alone.
pub fn is_pure(op: Op) -> bool {
    !matches!(op, Op::Load(..) | Op::Read(_) | Op::Atomic(..))
}

/// The constant that an operation multiplies an integer by, given its second operand.
pub fn factor(routine: &Routine, op: Binary, second: Id) -> Option<u32> {
    match (op, routine.values[second.index()].0) {
        (Binary::Mul, Op::Int(k)) => Some(k),
        (Binary::Shl, Op::Int(k)) => Some(1_u32.wrapping_shl(k)),
        _ => None,
    }
}
