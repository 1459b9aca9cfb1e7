//! The record of all that a kernel has read from its points and stored at them.

use bainite_kernel::{Expr, Program};
use bainite_space::Reads;

use super::integrand::{Integrand, Operand, Source};
use super::limits::Limit;
use super::{PointData, Region};

/// An input of the running trace. `point` counts the points of an element routine, and is zero in a kernel.
#[derive(Clone, Copy)]
pub(crate) struct TracedInput {
    /// Its index among the record's sources.
    pub source: usize,
    pub point: usize,
    pub value: Expr,
}

/// Where an output of a trace is stored.
#[derive(Clone)]
pub(crate) struct Store {
    pub data: PointData,
    pub component: usize,
    pub point: usize,
}

#[derive(Default)]
pub(crate) struct TraceRecord {
    pub operands: Vec<Operand>,
    pub sources: Vec<Source>,
    pub limits: Vec<Limit>,
    /// These two belong to the running trace. An element routine has one trace for each type of cell.
    pub inputs: Vec<TracedInput>,
    pub stores: Vec<(Store, Expr)>,
}

/// The index of an entry of `list` that `is` the `wanted` one, which is appended if there is none.
pub(crate) fn index_in<T>(list: &mut Vec<T>, wanted: T, is: fn(&T, &T) -> bool) -> usize {
    list.iter().position(|other| is(other, &wanted)).unwrap_or_else(|| {
        list.push(wanted);
        list.len() - 1
    })
}

impl TraceRecord {
    /// The input for a source at a point, which its first use declares.
    pub fn input(&mut self, source: Source, point: usize) -> Expr {
        let source = index_in(&mut self.sources, source, Source::is);
        let known = self.inputs.iter().find(|input| (input.source, input.point) == (source, point));
        known.map(|input| input.value).unwrap_or_else(|| {
            let value = Program::input();
            self.inputs.push(TracedInput { source, point, value });
            value
        })
    }

    /// Each input of the running trace, with what it stands for.
    pub fn inputs(&self) -> impl Iterator<Item = (&Source, Expr)> {
        self.inputs.iter().map(|input| (&self.sources[input.source], input.value))
    }

    pub fn stored_values(&self) -> Vec<Expr> {
        self.stores.iter().map(|store| store.1).collect()
    }

    /// Ends the running trace, and gives the source and the point of each of its inputs, and its stores.
    pub fn end_trace(&mut self) -> (Vec<(usize, usize)>, Vec<Store>) {
        let inputs = self.inputs.drain(..).map(|input| (input.source, input.point)).collect();
        (inputs, self.stores.drain(..).map(|store| store.0).collect())
    }

    /// The integrand of a kernel's `program`, into which the parameters of `reads` are compiled.
    pub fn into_integrand(mut self, region: Region, program: Program, reads: Reads) -> Integrand {
        let (stores, TraceRecord { operands, sources, limits, .. }) = (self.end_trace().1, self);
        Integrand { region, operands, sources, stores, program, routine: None, reads, limits }
    }
}
