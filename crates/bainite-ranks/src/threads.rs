//! Ranks that are threads of one process.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use bainite_error::{Error, Result, ensure, error};

use crate::{Communicator, Message};

/// Messages and gathers have separate mailboxes, as MPI keeps no order between the two.
const MESSAGES: usize = 0;
const GATHERS: usize = 1;

#[derive(Clone, Copy)]
enum Activity {
    Working,
    /// It waits for the mailbox of this index.
    Waiting(usize),
    Finished,
}

struct Mail {
    mailboxes: Vec<VecDeque<Vec<u8>>>,
    activities: Vec<Activity>,
    failure: Option<Error>,
}

struct Office {
    size: usize,
    mail: Mutex<Mail>,
    news: Condvar,
}

struct Thread {
    rank: usize,
    office: Arc<Office>,
}

impl Mail {
    fn is_stuck(&self) -> bool {
        self.activities.iter().all(|activity| match *activity {
            Activity::Working => false,
            Activity::Waiting(mailbox) => self.mailboxes[mailbox].is_empty(),
            Activity::Finished => true,
        })
    }
}

impl Thread {
    /// Makes the other ranks fail where they would wait.
    fn abort(&self, cause: &Error) {
        self.mail().failure.get_or_insert_with(|| cause.clone());
        self.office.news.notify_all();
    }

    fn mail(&self) -> MutexGuard<'_, Mail> {
        self.office.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn mailbox(&self, kind: usize, from: usize, to: usize) -> usize {
        (kind * self.office.size + from) * self.office.size + to
    }

    fn send<'a>(&self, kind: usize, messages: impl Iterator<Item = (usize, &'a [u8])>) {
        let mut mail = self.mail();
        for (to, bytes) in messages {
            mail.mailboxes[self.mailbox(kind, self.rank, to)].push_back(bytes.to_vec());
        }
        self.office.news.notify_all();
    }

    fn receive(&self, kind: usize, from: usize, bytes: &mut [u8]) -> Result<()> {
        let (mut mail, mailbox) = (self.mail(), self.mailbox(kind, from, self.rank));
        mail.activities[self.rank] = Activity::Waiting(mailbox);
        let envelope = loop {
            if let Some(envelope) = mail.mailboxes[mailbox].pop_front() {
                break Ok(envelope);
            } else if let Some(failure) = &mail.failure {
                break Err(failure.clone());
            } else if mail.is_stuck() {
                let rank = self.rank;
                break Err(error!(
                    Invalid,
                    "rank {rank} waits for rank {from} in vain: all ranks must make the same calls"
                ));
            }
            mail = self.office.news.wait(mail).unwrap_or_else(PoisonError::into_inner);
        };
        mail.activities[self.rank] = Activity::Working;
        let (envelope, len) = (envelope?, bytes.len());
        ensure!(envelope.len() == len, Invalid, "rank {from} sends {} bytes where {len} are awaited", envelope.len());
        bytes.copy_from_slice(&envelope);
        Ok(())
    }
}

impl Communicator for Thread {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.office.size
    }

    fn exchange(
        &self,
        outgoing: &[u8],
        sends: &[Message],
        incoming: &mut [u8],
        receives: &[Message],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<()> {
        self.send(MESSAGES, sends.iter().map(|message| (message.rank, &outgoing[message.bytes.clone()])));
        meanwhile();
        receives
            .iter()
            .try_for_each(|message| self.receive(MESSAGES, message.rank, &mut incoming[message.bytes.clone()]))
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Result<()> {
        self.send(GATHERS, (0..self.size()).map(|rank| (rank, own)));
        (0..self.size()).try_for_each(|rank| self.receive(GATHERS, rank, &mut all[rank * own.len()..][..own.len()]))
    }
}

/// Runs `work` on `size` ranks, each a thread, and gives their results.
///
/// # Errors
/// The error of the first rank to fail. Ranks that wait for a message then fail too, as they do when none can come.
///
/// # Panics
/// If a rank does, once all have ended.
pub fn on_thread_ranks<T: Send>(
    size: usize,
    work: impl Fn(Arc<dyn Communicator>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    ensure!(size > 0, Invalid, "there is at least one rank");
    let (mailboxes, activities) = (vec![VecDeque::new(); 2 * size * size], vec![Activity::Working; size]);
    let mail = Mutex::new(Mail { mailboxes, activities, failure: None });
    let office = Arc::new(Office { size, mail, news: Condvar::new() });
    let run = |rank: usize| {
        let thread = Arc::new(Thread { rank, office: office.clone() });
        let outcome = catch_unwind(AssertUnwindSafe(|| work(thread.clone())));
        match &outcome {
            Ok(Ok(_)) => {}
            Ok(Err(cause)) => thread.abort(cause),
            Err(_) => thread.abort(&error!(Invalid, "rank {rank} has panicked")),
        }
        thread.mail().activities[rank] = Activity::Finished;
        office.news.notify_all();
        outcome
    };
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..size).map(|rank| scope.spawn(move || run(rank))).collect();
        threads.into_iter().map(|thread| thread.join().flatten()).collect()
    });
    let results: Vec<_> =
        outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic))).collect();
    let failure = office.mail.lock().unwrap_or_else(PoisonError::into_inner).failure.take();
    failure.map_or_else(|| results.into_iter().collect(), Err)
}

#[cfg(test)]
mod tests {
    use bainite_error::{ErrorKind, bail};

    use super::*;

    #[test]
    fn each_rank_gets_the_parts_that_are_meant_for_it() -> Result<()> {
        let part = |from: usize, to: usize| vec![(10 * from + to) as u64; (from + to) % 3];
        on_thread_ranks(4, |ranks| {
            let own = ranks.rank();
            let received = ranks.all_to_all(&Vec::from_iter((0..4).map(|to| part(own, to))))?;
            assert_eq!(received, Vec::from_iter((0..4).map(|from| part(from, own))));
            assert_eq!(ranks.gather_all(&part(own, 0))?, [10, 20, 20]);
            assert_eq!(ranks.gather_values(&vec![own.to_string(); own])?, ["1", "2", "2", "3", "3", "3"]);
            assert_eq!([ranks.any(own == 2)?, ranks.any(false)?], [true, false]);
            let shared = ranks.agree(if own < 2 { Ok(()) } else { Err(error!(Solver, "from {own}")) });
            assert_eq!(shared, Err(Error::new(ErrorKind::Solver, "from 2")));
            Ok(())
        })
        .map(drop)
    }

    #[test]
    fn no_rank_waits_for_one_that_fails_panics_or_leaves() {
        let with_rank_one = |act: fn() -> Result<bool>| {
            on_thread_ranks(3, |ranks| if ranks.rank() == 1 { act() } else { ranks.any(true) })
        };
        assert_eq!(with_rank_one(|| bail!(Io, "no file")), Err(error!(Io, "no file")));
        assert!(with_rank_one(|| Ok(true)).is_err_and(|error| error.to_string().contains("for rank 1 in vain")));
        assert!(catch_unwind(|| with_rank_one(|| panic!("on purpose"))).is_err());
    }
}
