//! Small steps on index arrays that set-up uses again and again.

use bainite_backend::{Array, Element, Ints, uniform};
use bainite_error::Result;
use bainite_kernel::Int;

/// The rows of `array` that `rows` names, where a row has `width` elements.
pub(crate) fn gather_rows<T: Element>(array: &Array<T>, width: usize, rows: &Ints) -> Result<Array<T>> {
    array.device().map("gather_rows", rows.len() * width, |i| {
        let width = if width == 1 { Int::from(1) } else { uniform(width as u32) };
        array.load(rows.load(i / width) * width + i % width)
    })
}

/// The elements of `array` that `indices` names, on the host.
pub(crate) fn fetch<T: Element>(array: &Array<T>, indices: &[u32]) -> Result<Vec<T::Host>> {
    gather_rows(array, 1, &array.device().upload(indices)?)?.to_host()
}

/// The inverse of a permutation.
pub(crate) fn inverse(permutation: &Ints) -> Result<Ints> {
    let inverse: Ints = permutation.device().allocate(permutation.len())?;
    permutation.device().for_each("invert_permutation", inverse.len(), |i| inverse.store(permutation.load(i), i))?;
    Ok(inverse)
}

/// `order` sorted by the low `bits` of the key of each of its elements. Equal keys keep their order.
pub(crate) fn sort_by_keys(order: &Ints, keys: &Ints, bits: u32) -> Result<Ints> {
    let sorted = order.device().sort(&gather_rows(keys, 1, order)?, bits)?;
    gather_rows(order, 1, &sorted)
}

/// The least of some integers.
pub(crate) fn least(values: &[Int]) -> Int {
    values[1..].iter().fold(values[0], |least, &value| least.min(value))
}

/// Sorts a few integers without a branch.
pub(crate) fn sort_few(values: &mut [Int]) {
    for end in (1..values.len()).rev() {
        for k in 0..end {
            (values[k], values[k + 1]) = (values[k].min(values[k + 1]), values[k].max(values[k + 1]));
        }
    }
}

fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|second| (0..second).map(move |first| (first, second)))
}

/// A number below [`order_codes`] that says in which order a few distinct integers stand.
pub(crate) fn order_code(values: &[Int]) -> Int {
    let bit = |(bit, (a, b)): (usize, (usize, usize))| values[a].gt(values[b]).select_int(1_u32 << bit, 0);
    pairs(values.len()).enumerate().map(bit).fold(Int::from(0), |code, bit| code | bit)
}

/// For each [`order_code`] of `count` integers: ranks that have this code, or the identity where none do.
pub(crate) fn order_codes(count: usize) -> impl Iterator<Item = Vec<u32>> {
    (0..1_usize << pairs(count).count()).map(move |code| {
        let mut ranks = vec![0; count];
        pairs(count).enumerate().for_each(|(bit, (a, b))| ranks[if code >> bit & 1 == 1 { a } else { b }] += 1);
        let identity = 0..count as u32;
        if identity.clone().all(|rank| ranks.contains(&rank)) { ranks } else { identity.collect() }
    })
}
