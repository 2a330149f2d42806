//! Sharing a policy between Python threads, and running long jobs without the GIL.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};
use std::time::Duration;

use eluder_core::Cancel;
use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::fork;

/// Beside a busy thread, taking the GIL back can cost milliseconds, so shorter jobs keep it.
const LONG_NS: f64 = 1e6;

/// Runs `job`, which may take about this long. A long one releases the GIL and answers Ctrl-C.
#[inline(always)]
pub fn run<T: Send>(
    py: Python,
    nanoseconds: f64,
    job: impl FnOnce(&Cancel) -> eluder_core::Result<T> + Send,
) -> PyResult<T> {
    if nanoseconds < LONG_NS {
        return job(&Cancel::never()).or_raise();
    }
    run_watched(py, &|_| Ok(()), job)
}

/// Runs `job` without the GIL, handling signals and calling `tick` every so often.
#[inline(never)]
pub fn run_watched<T: Send>(
    py: Python,
    tick: &(dyn Fn(Python) -> PyResult<()> + Sync),
    job: impl FnOnce(&Cancel) -> eluder_core::Result<T> + Send,
) -> PyResult<T> {
    let interruption = OnceLock::new();
    let should_stop = || {
        let outcome = Python::attach(|py| py.check_signals().and_then(|()| tick(py)));
        outcome.map_err(|error| interruption.set(error)).is_err()
    };
    let result = py.detach(|| job(&Cancel::watching(&should_stop)));
    interruption.into_inner().map_or_else(|| result.or_raise(), Err)
}

/// State that a forked child inherits.
pub trait Inherited {
    /// Runs in a child, before it first uses the state.
    fn after_fork(&mut self) {}
}

/// State that `__init__` installs and that one thread at a time may use.
pub struct Guarded<T> {
    /// Boxed, because Python aligns objects to 16 bytes and the core's buffers need 64.
    state: Mutex<Option<Box<T>>>,
    /// The thread that holds the lock, or last did.
    holder: AtomicUsize,
    waiting: AtomicUsize,
    /// The [`fork::depth`] of the process that last took the lock.
    process: AtomicUsize,
}

impl<T> Default for Guarded<T> {
    fn default() -> Self {
        let [holder, waiting, process] = [0, 0, fork::depth()].map(AtomicUsize::new);
        Self { state: Mutex::new(None), holder, waiting, process }
    }
}

/// A number that no other living thread has.
#[inline]
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

impl<T: Inherited> Guarded<T> {
    pub fn install(&self, py: Python, state: T) -> PyResult<()> {
        let old = self.acquire(py)?.replace(Box::new(state));
        // Dropping it can run Python code, which must not find the lock held.
        drop(old);
        Ok(())
    }

    #[inline(always)]
    pub fn lock(&self, py: Python) -> PyResult<Guard<'_, T>> {
        let guard = self.acquire(py)?;
        if guard.is_none() {
            return Err(PyTypeError::new_err("this object is unusable: its __init__ has not run"));
        }
        Ok(Guard(guard))
    }

    #[inline]
    fn acquire(&self, py: Python) -> PyResult<MutexGuard<'_, Option<Box<T>>>> {
        if self.process.load(Relaxed) != fork::depth() {
            self.inherit()?;
        }
        let at_once = (self.waiting.load(Relaxed) == 0).then(|| self.try_acquire());
        at_once.flatten().map_or_else(|| self.wait(py), Ok)
    }

    /// Takes the state over from the parent process, whose other threads do not exist here.
    #[cold]
    fn inherit(&self) -> PyResult<()> {
        let Some(mut guard) = self.try_acquire() else {
            return Err(PyRuntimeError::new_err(
                "this process was forked in the middle of a call of this policy, whose state may \
                 be half changed: load it again, or fork while no thread is using it",
            ));
        };
        guard.iter_mut().for_each(|state| state.after_fork());
        self.waiting.store(0, Relaxed);
        self.process.store(fork::depth(), Relaxed);
        Ok(())
    }

    #[inline]
    fn try_acquire(&self) -> Option<MutexGuard<'_, Option<Box<T>>>> {
        let guard = match self.state.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        self.holder.store(this_thread(), Relaxed);
        Some(guard)
    }

    /// Only a long job is ever found holding the lock, so polling is quick enough. It also keeps
    /// Ctrl-C working, and never holds the lock while waiting for the GIL. A newcomer first lets
    /// those who already wait go ahead, so that back-to-back long jobs cannot starve them.
    #[cold]
    fn wait(&self, py: Python) -> PyResult<MutexGuard<'_, Option<Box<T>>>> {
        let pause = |micros| py.detach(|| std::thread::sleep(Duration::from_micros(micros)));
        if self.waiting.load(Relaxed) > 0 {
            pause(300);
        }
        self.waiting.fetch_add(1, Relaxed);
        let outcome = loop {
            if let Some(guard) = self.try_acquire() {
                break Ok(guard);
            }
            if self.holder.load(Relaxed) == this_thread() {
                let message = "this policy was called from inside one of its own calls, \
                               as by a signal handler";
                break Err(PyRuntimeError::new_err(message));
            }
            pause(100);
            if let Err(error) = py.check_signals() {
                break Err(error);
            }
        };
        self.waiting.fetch_sub(1, Relaxed);
        outcome
    }
}

/// The lock on installed state.
pub struct Guard<'a, T>(MutexGuard<'a, Option<Box<T>>>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().expect("checked when locked")
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_deref_mut().expect("checked when locked")
    }
}
