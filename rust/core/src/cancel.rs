//! The stop flag that long loops poll.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const PERIOD: Duration = Duration::from_millis(50);

/// Lets the thread that started a job stop every thread that works on it.
pub struct Cancel<'a> {
    stopped: AtomicBool,
    watch: Option<Watch<'a>>,
}

struct Watch<'a> {
    should_stop: &'a (dyn Fn() -> bool + Sync),
    owner: ThreadId,
    asked: Mutex<Instant>,
}

impl<'a> Cancel<'a> {
    /// For a job that nobody will stop.
    #[inline]
    pub const fn never() -> Self {
        Self { stopped: AtomicBool::new(false), watch: None }
    }

    /// Asks `should_stop` about every 50 ms, always on the current thread.
    pub fn watching(should_stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        let (owner, asked) = (thread::current().id(), Mutex::new(Instant::now()));
        Self { stopped: AtomicBool::new(false), watch: Some(Watch { should_stop, owner, asked }) }
    }

    /// Fails once the job should stop. Costs up to a clock read, so call it between pieces of work.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.watch.as_ref().map_or(Ok(()), |watch| self.poll(watch, PERIOD))
    }

    /// [`check`](Self::check) that asks at once: the last step before a job changes anything.
    #[inline]
    pub fn confirm(&self) -> Result<()> {
        self.watch.as_ref().map_or(Ok(()), |watch| self.poll(watch, Duration::ZERO))
    }

    fn poll(&self, watch: &Watch, period: Duration) -> Result<()> {
        if !self.stopped.load(Relaxed) && thread::current().id() == watch.owner {
            let mut asked = watch.asked.lock().expect("only the owner locks this");
            if asked.elapsed() >= period {
                self.stopped.store((watch.should_stop)(), Relaxed);
                *asked = Instant::now();
            }
        }
        if self.stopped.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
