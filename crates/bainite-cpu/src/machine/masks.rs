//! Between sets of lanes and vectors. Compilers do not vectorise these reliably, so they are written in SIMD.

use pulp::Simd;

use super::frame::Frame;
use crate::code::{ALL, LANES, Register};

/// The 32-bit words of a vector of 8-byte elements.
const WORDS: usize = 2 * LANES;

/// For each word of a vector with `width` words to a lane, its lane as a set.
const fn owners(width: usize) -> [u32; WORDS] {
    let (mut owners, mut word) = ([0; WORDS], 0);
    while word < width * LANES {
        owners[word] = 1 << (word / width);
        word += 1;
    }
    owners
}

static OWNERS: [[u32; WORDS]; 2] = [owners(1), owners(2)];

/// The words in one of the processor's registers.
#[inline(always)]
pub fn width<S: Simd>() -> usize {
    size_of::<S::u32s>() / 4
}

/// The `index`th register's worth of `words`.
#[inline(always)]
pub fn part<S: Simd>(words: &[u32], index: usize) -> S::u32s {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words[index * width::<S>()..][..width::<S>()]))
}

/// The words of the `index`th register's worth of a vector of `T` whose lanes are not in `lanes`.
#[inline(always)]
pub fn outside<T, S: Simd>(simd: S, lanes: u32, index: usize) -> S::m32s {
    let owners = part::<S>(&OWNERS[size_of::<T>() / 8], index);
    simd.equal_u32s(simd.and_u32s(simd.splat_u32s(lanes), owners), simd.splat_u32s(0))
}

/// Sets `to` to `a` in `lanes`, and to `b` elsewhere.
#[inline(always)]
pub fn select<T, S: Simd>(simd: S, frame: Frame, lanes: u32, [to, a, b]: [Register; 3]) {
    let parts = 0..LANES * size_of::<T>() / size_of::<S::u32s>();
    if lanes == ALL {
        for i in parts {
            frame.set_at::<S::u32s>(to, i, frame.at(a, i));
        }
    } else {
        for i in parts {
            frame.set_at(to, i, simd.select_u32s(outside::<T, S>(simd, lanes, i), frame.at(b, i), frame.at(a, i)));
        }
    }
}

/// The lanes where the integers `a` are less than `b`.
#[inline(always)]
pub fn less<S: Simd>(simd: S, frame: Frame, a: Register, b: Register) -> u32 {
    let zero = simd.splat_u32s(0);
    let mut lanes = zero;
    for i in 0..LANES / width::<S>() {
        let holds = simd.less_than_u32s(frame.at(a, i), frame.at(b, i));
        lanes = simd.or_u32s(lanes, simd.select_u32s(holds, part::<S>(&OWNERS[0], i), zero));
    }
    let mut all = 0;
    for word in bytemuck::cast_slice::<_, u32>(&[lanes]) {
        all |= word;
    }
    all
}
