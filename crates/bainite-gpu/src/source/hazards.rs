//! Which barriers must order accesses to buffers. That costs a flush of the caches, which most can do without.

use std::ops::Range;

use bainite_kernel::Routine;
use bainite_kernel::ir::{Access, Op, Place, Statement};

/// A routine's statements in the order of the text.
#[derive(Default)]
struct Timeline {
    /// The buffer of each access.
    accesses: Vec<u32>,
    /// For each barrier, the accesses that can come both before and after it, as they share a loop with it.
    barriers: Vec<Range<usize>>,
}

impl Timeline {
    fn walk(&mut self, routine: &Routine, block: &[Statement]) {
        for statement in block {
            match statement {
                Statement::Let(id) => {
                    if let Op::Load(Place::Buffer(i), _) | Op::Atomic(_, Place::Buffer(i), ..) =
                        routine.values[id.index()].0
                    {
                        self.accesses.push(i);
                    }
                }
                Statement::Store { place: Place::Buffer(i), .. }
                | Statement::Accumulate { place: Place::Buffer(i), .. } => self.accesses.push(*i),
                Statement::If { then, otherwise, .. } => {
                    self.walk(routine, then);
                    self.walk(routine, otherwise);
                }
                Statement::Loop { head, body, .. } => {
                    let (start, first_barrier) = (self.accesses.len(), self.barriers.len());
                    self.walk(routine, head);
                    self.walk(routine, body);
                    self.barriers[first_barrier..].fill(start..self.accesses.len());
                }
                Statement::Barrier => self.barriers.push(self.accesses.len()..self.accesses.len()),
                _ => {}
            }
        }
    }
}

/// For each barrier, whether some buffer that the routine writes is touched on both sides of it.
pub fn barriers_on_buffers(routine: &Routine) -> Vec<bool> {
    let mut timeline = Timeline::default();
    timeline.walk(routine, &routine.body);
    let Timeline { accesses, barriers } = timeline;
    let written = || (0..routine.buffers.len() as u32).filter(|&i| routine.buffers[i as usize].access >= Access::Write);
    let crosses = |span: &Range<usize>, i| accesses[..span.end].contains(&i) && accesses[span.start..].contains(&i);
    barriers.iter().map(|span| written().any(|i| crosses(span, i))).collect()
}

/// Whether a block holds a loop, at any depth.
pub fn has_loop(block: &[Statement]) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Loop { .. } => true,
        Statement::If { then, otherwise, .. } => has_loop(then) || has_loop(otherwise),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use bainite_kernel::{Int, Memory, barrier, for_range, thread};

    use super::*;

    #[test]
    fn only_barriers_between_accesses_to_a_written_buffer_order_buffers() -> bainite_error::Result<()> {
        let routine = Routine::trace("stages", 32, || {
            let (input, output) = (Memory::<Int>::buffer(), Memory::<Int>::buffer());
            let first = input.load(thread());
            barrier();
            for_range(0, input.load(0), |lap| {
                barrier();
                output.accumulate(thread() + lap, first);
            });
            barrier();
            output.store(thread(), first);
            barrier();
        })?;
        assert_eq!(barriers_on_buffers(&routine), [false, true, true, false]);
        Ok(())
    }
}
