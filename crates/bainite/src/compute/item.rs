//! What a closure can read.

use std::cell::{Cell, OnceCell};

use bainite_backend::{Ints, uniform};
use bainite_error::ensure;
use bainite_kernel::ir::Atomic;
use bainite_kernel::when;
use bainite_sparse::Distribution;

use super::{Array, random};
use crate::Result;
use crate::device::Device;
use crate::math::{Expr, Int};
use crate::sparse::Vector;

const SPREAD: &str = "a vector that is spread over ranks is read only by `get`, in a `map_into` whose result is spread \
                      in the same way. `Vector::sum`, `dot` and `max_norm` reduce one";

/// One run over some items.
pub(super) struct Items<'a> {
    device: &'a Device,
    len: usize,
    /// The vector that the items write, if there is one.
    result: Option<&'a Vector>,
    /// The greatest index that a gather found outside its array. Zero is inside every array that can be read.
    fault: OnceCell<Result<Ints>>,
}

/// Who owns the elements of a vector, if there are ranks.
fn spread_of(vector: Option<&Vector>) -> Option<&Distribution> {
    vector.map(Vector::distribution).filter(|rows| !rows.is_serial())
}

impl Items<'_> {
    /// Fails unless an item may read other elements of a vector than its own.
    fn ensure_shared(&self, vector: Option<&Vector>) -> Result<()> {
        ensure!(spread_of(vector).is_none(), Unsupported, "{SPREAD}");
        let is_result = vector.zip(self.result).is_some_and(|(read, written)| read.values().is(written.values()));
        ensure!(!is_result, Invalid, "an item reads other elements of the vector that is being written; read a copy");
        Ok(())
    }

    /// Gives what `launch` gives, unless a gather went wrong. Only a pass that gathers waits for the device here.
    pub fn run<R>(device: &Device, len: usize, launch: impl FnOnce(&Items) -> Result<R>) -> Result<R> {
        Items::run_into(device, len, None, launch)
    }

    /// The same for the elements of a vector, of which each rank launches those that it owns.
    pub fn run_into<R>(
        device: &Device,
        len: usize,
        result: Option<&Vector>,
        launch: impl FnOnce(&Items) -> Result<R>,
    ) -> Result<R> {
        let pass = Items { device, len, result, fault: OnceCell::new() };
        let outcome = launch(&pass)?;
        let mut index = pass.fault.into_inner().map_or(Ok(0), |fault| fault?.get(0))?;
        if let Some(spread) = spread_of(result) {
            index = spread.communicator().gather_one(index)?.into_iter().fold(0, u32::max);
        }
        let hint = if index > u32::MAX / 2 { ". Integers have no sign: 0 - 1 is 4294967295" } else { "" };
        ensure!(index == 0, Invalid, "`gather` is given the index {index}, which is outside its array{hint}");
        Ok(outcome)
    }

    /// The item with an index among those of this rank.
    pub fn item(&self, own: Int) -> Item<'_> {
        let index = spread_of(self.result).map_or(own, |spread| own + uniform(spread.range().start as u32));
        Item { pass: self, own, index, draws: Cell::new(0), key: Cell::new(None) }
    }
}

/// The item whose value a closure computes, and through which it reads.
#[derive(derive_more::Debug)]
#[debug("Item(one of {})", self.pass.len)]
pub struct Item<'a> {
    pass: &'a Items<'a>,
    own: Int,
    index: Int,
    draws: Cell<u32>,
    /// The last seed with its halves, since a launch takes only so many arguments.
    key: Cell<Option<(u64, [Int; 2])>>,
}

impl Item<'_> {
    /// Its number, from 0. With ranks it counts through them all, modulo 2³².
    pub fn index(&self) -> Int {
        self.index
    }

    /// Its own element of an array, which must have one for each item; or the present value of a parameter. Unlike a
    /// captured number, a parameter changes without a new compilation.
    pub fn get<T>(&self, source: &impl super::Readable<T>) -> T {
        source.value_for(self)
    }

    /// The element `offset` places from its own, in an array with one for each item. Past an end of the array this is
    /// the element at that end.
    pub fn neighbour<T>(&self, array: &impl Array<T>, offset: i32) -> T {
        array.read(&|len, vector| {
            if offset != 0 {
                self.pass.ensure_shared(vector)?;
            } else if spread_of(vector).is_some() {
                ensure!(spread_of(vector) == spread_of(self.pass.result), Unsupported, "{SPREAD}");
                return Ok(self.own);
            }
            let (items, index, distance) = (self.pass.len, self.index, offset.unsigned_abs());
            ensure!(
                len == items,
                Invalid,
                "an array of {len} elements is read by {items} items; `gather` reads any length"
            );
            Ok(match offset {
                0 => index,
                ..0 => index - index.min(distance),
                1.. => index + (uniform(len as u32) - 1 - index).min(distance),
            })
        })
    }

    /// The element at any index of any array.
    ///
    /// An index outside the array touches no memory, and makes the call fail. That holds on both sides of a `select`,
    /// so select the index and not the element. To learn of it, the call waits for the device.
    pub fn gather<T>(&self, array: &impl Array<T>, index: impl Into<Int>) -> T {
        let index = index.into();
        array.read(&|len, vector| {
            self.pass.ensure_shared(vector)?;
            ensure!(len > 0, Invalid, "`gather` is given an empty array");
            let fault = self.pass.fault.get_or_init(|| self.pass.device.upload(&[0])).clone()?;
            let last = uniform(len as u32 - 1);
            when(index.gt(last), || _ = fault.atomic(Atomic::Max, 0, index));
            Ok(index.min(last))
        })
    }

    /// A random number, uniform between 0 and 1 and equal to neither. Each call in a closure draws another.
    ///
    /// It depends only on the seed, the item's index and the number of earlier draws in this closure, so it is the same
    /// on every backend. Use another seed in each call whose numbers must be independent. The generator is Threefry-2x32
    /// with 20 rounds. It gives 52 bits in `f64` and the first 23 of them in `f32`, and is not for cryptography.
    pub fn random(&self, seed: u64) -> Expr {
        let known = self.key.get().filter(|&(last, _)| last == seed);
        let key = known.map_or_else(|| [seed as u32, (seed >> 32) as u32].map(uniform), |(_, key)| key);
        self.key.set(Some((seed, key)));
        let draw = self.draws.replace(self.draws.get() + 1);
        random::to_unit_interval(random::threefry([self.index, draw.into()], key), self.pass.device.precision())
    }
}
