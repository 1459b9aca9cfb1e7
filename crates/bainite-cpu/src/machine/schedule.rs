//! The order in which warps run.

use std::ops::Range;

use super::arithmetic::lanes_below;
use super::frame::Frame;
use crate::code::{ALL, Code, LANES};

/// Why a warp has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WarpState {
    Ready,
    AtBarrier,
    Ended,
}

#[derive(Clone, Copy)]
pub struct Warp {
    pub frame: Frame,
    /// The instruction that it runs next.
    pub position: usize,
    pub mask: u32,
    pub state: WarpState,
}

/// Goes round the warps of a group until all have ended, and then starts the next group.
pub struct WarpScheduler<'a> {
    code: &'a Code,
    warps: Vec<Warp>,
    /// The groups that have not started.
    pub groups: Range<u32>,
    group: u32,
    /// The warp after the one that runs.
    next: usize,
    /// The state of the warps that run in this round, or none in a group's first.
    round: Option<WarpState>,
    /// Whether a warp has stopped in this round while ready, and whether one waits at a barrier.
    has_ready: bool,
    has_waiting: bool,
}

impl<'a> WarpScheduler<'a> {
    /// A schedule that begins with the prologue in each of the frames, which the warps share if there are too few.
    pub fn new(code: &'a Code, frames: &[Frame]) -> WarpScheduler<'a> {
        let warp = |index: usize| {
            let state = if index < frames.len() { WarpState::Ready } else { WarpState::Ended };
            Warp { frame: frames[index % frames.len()], position: 0, mask: ALL, state }
        };
        let warps = (0..(code.group_size as usize).div_ceil(LANES)).map(warp).collect();
        let round = Some(WarpState::Ready);
        WarpScheduler { code, warps, groups: 0..0, group: 0, next: 0, round, has_ready: false, has_waiting: false }
    }

    /// Records where the running warp has stopped.
    #[inline(always)]
    pub fn suspend(&mut self, position: usize, mask: u32, state: WarpState) {
        let warp = &mut self.warps[self.next - 1];
        (warp.position, warp.mask, warp.state) = (position, mask, state);
        self.has_ready |= state == WarpState::Ready;
        self.has_waiting |= state == WarpState::AtBarrier;
    }

    /// The warp that runs next, unless all groups have ended.
    #[inline(always)]
    pub fn resume(&mut self) -> Option<Warp> {
        loop {
            if self.next == self.warps.len() {
                // A barrier opens when no warp is still on its way there.
                self.round = if std::mem::take(&mut self.has_ready) {
                    Some(WarpState::Ready)
                } else if std::mem::take(&mut self.has_waiting) {
                    Some(WarpState::AtBarrier)
                } else {
                    self.group = self.groups.next()?;
                    None
                };
                self.next = 0;
            }
            let (warp, first) = (self.warps[self.next], (self.next * LANES) as u32);
            self.next += 1;
            match self.round {
                None => {
                    warp.frame.set(self.code.group, self.group);
                    warp.frame.set(self.code.first_thread, first);
                    return Some(Warp {
                        position: self.code.body,
                        mask: lanes_below(first, self.code.group_size),
                        ..warp
                    });
                }
                Some(state) if state == warp.state => return Some(warp),
                Some(_) => {}
            }
        }
    }
}
