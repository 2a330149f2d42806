//! The one place that decides between serial and parallel work.

use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use crate::{Cancel, Error, Result};

/// Waking a thread costs tens of microseconds, so shorter jobs stay on the caller's.
const WORTH_SPLITTING_NS: f64 = 300_000.0;

/// The cores that this process may run on, capped by `ELUDER_NUM_THREADS`.
pub fn requested() -> Result<usize> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let text = std::env::var("ELUDER_NUM_THREADS").unwrap_or_default();
    match text.parse::<usize>() {
        Ok(cap) if cap > 0 => Ok(cap.min(cores)),
        _ if text.is_empty() => Ok(cores),
        _ => Err(Error::must_be("ELUDER_NUM_THREADS", "a positive integer", format!("{text:?}"))),
    }
}

/// Threads that help the caller, who works too.
struct Pool {
    process: u32,
    helpers: Option<rayon::ThreadPool>,
    busy: AtomicBool,
}

/// The sole use of the pool's threads, until dropped.
struct Lease(&'static rayon::ThreadPool, &'static AtomicBool);

impl Drop for Lease {
    fn drop(&mut self) {
        self.1.store(false, Ordering::Release);
    }
}

impl Pool {
    /// This process's pool. A forked child inherits the parent's without its threads, so pools
    /// are keyed by process id, and found without a lock that the fork could have left held.
    fn current() -> &'static Self {
        static POOL: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
        let process = std::process::id();
        // SAFETY: the pointer is null or comes from `Box::leak` below, so it is never freed.
        let known = unsafe { POOL.load(Ordering::Acquire).as_ref() };
        known.filter(|pool| pool.process == process).unwrap_or_else(|| {
            let count = requested().unwrap_or(1) - 1;
            let builder = rayon::ThreadPoolBuilder::new().thread_name(|i| format!("eluder-{i}"));
            let helpers = (count > 0).then(|| builder.num_threads(count).build().ok()).flatten();
            let pool = Box::leak(Box::new(Self { process, helpers, busy: AtomicBool::new(false) }));
            POOL.store(pool, Ordering::Release);
            pool
        })
    }

    /// The helpers, unless another job has them: a nested or concurrent job runs serially.
    fn lease(&'static self) -> Option<Lease> {
        let helpers = self.helpers.as_ref()?;
        (!self.busy.swap(true, Ordering::Acquire)).then(|| Lease(helpers, &self.busy))
    }
}

/// Runs `job` on every part, on all cores if the whole is expected to take long enough.
///
/// The caller works with `state`; each helper makes its own with `fresh`, and these are returned.
/// Parts start in order, and the error returned is that of the first part to have one, so the
/// outcome does not depend on the number of threads. `cancel` is polled between parts.
#[inline]
pub fn split_with<P: Send, W: Send>(
    parts: impl ExactSizeIterator<Item = P> + Send,
    nanoseconds: f64,
    cancel: &Cancel,
    state: &mut W,
    fresh: impl Fn() -> W + Sync,
    job: impl Fn(&mut W, P) -> Result<()> + Sync,
) -> Result<Vec<W>> {
    if nanoseconds >= WORTH_SPLITTING_NS
        && parts.len() > 1
        && let Some(lease) = Pool::current().lease()
    {
        return share(lease.0, parts, cancel, state, fresh, job);
    }
    for part in parts {
        cancel.check()?;
        job(state, part)?;
    }
    Ok(Vec::new())
}

/// [`split_with`] for a job whose workspace is just its default.
pub fn split<P: Send, W: Default + Send>(
    parts: impl ExactSizeIterator<Item = P> + Send,
    nanoseconds: f64,
    cancel: &Cancel,
    job: impl Fn(&mut W, P) -> Result<()> + Sync,
) -> Result<()> {
    split_with(parts, nanoseconds, cancel, &mut W::default(), W::default, job).map(drop)
}

/// How many items of this cost make a part: about 50 µs of work, in multiples of `unit`.
#[inline]
pub fn part_size(nanoseconds_each: f64, unit: usize) -> usize {
    ((50_000.0 / nanoseconds_each) as usize).max(1).next_multiple_of(unit)
}

fn share<P: Send, W: Send>(
    pool: &rayon::ThreadPool,
    parts: impl ExactSizeIterator<Item = P> + Send,
    cancel: &Cancel,
    state: &mut W,
    fresh: impl Fn() -> W + Sync,
    job: impl Fn(&mut W, P) -> Result<()> + Sync,
) -> Result<Vec<W>> {
    let helpers = pool.current_num_threads().min(parts.len() - 1);
    let queue = Mutex::new((parts.enumerate(), None::<(usize, Error)>));
    let locked = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || match &mut *locked() {
        (parts, None) => parts.next(),
        _ => None,
    };
    let work = |state: &mut W| {
        while let Some((index, part)) = next() {
            if let Err(error) = cancel.check().and_then(|()| job(state, part)) {
                let failure = &mut locked().1;
                if failure.as_ref().is_none_or(|(earlier, _)| index < *earlier) {
                    *failure = Some((index, error));
                }
            }
        }
    };
    let states = pool.in_place_scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, helpers) {
            let (fresh, work) = (&fresh, &work);
            scope.spawn(move |_| {
                let mut state = fresh();
                work(&mut state);
                sender.send(state).ok();
            });
        }
        work(state);
        collect(&receiver, cancel)
    });
    cancel.check()?;
    locked().1.take().map_or(Ok(states), |(_, error)| Err(error))
}

/// Waits for the helpers' last parts, still polling `cancel` on their behalf.
fn collect<W>(receiver: &mpsc::Receiver<W>, cancel: &Cancel) -> Vec<W> {
    let (mut states, start) = (Vec::new(), Instant::now());
    loop {
        // Most last parts end sooner than a sleeping thread could be woken.
        let patience = if start.elapsed().as_micros() < 200 { 0 } else { 10 };
        match receiver.recv_timeout(Duration::from_millis(patience)) {
            Ok(state) => states.push(state),
            Err(mpsc::RecvTimeoutError::Timeout) => drop(cancel.check()),
            Err(mpsc::RecvTimeoutError::Disconnected) => return states,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_runs_once() {
        let mut own = 0;
        let add = |sum: &mut usize, part| {
            *sum += part;
            Ok(())
        };
        let others = split_with(0..10_000, 1e9, &Cancel::never(), &mut own, || 0, add).unwrap();
        assert_eq!(own + others.iter().sum::<usize>(), 9_999 * 10_000 / 2);
    }

    #[test]
    fn the_first_failing_part_is_reported() {
        let result = split(0..100_u32, 1e9, &Cancel::never(), |(): &mut (), part| {
            std::thread::sleep(Duration::from_millis(if part == 7 { 20 } else { 0 }));
            if part >= 7 { Err(Error::Invalid(part.to_string())) } else { Ok(()) }
        });
        assert_eq!(result.unwrap_err().to_string(), "7");
    }

    #[test]
    fn endless_parts_stop_when_asked() {
        let cancel = Cancel::watching(&|| true);
        let endless = |(): &mut (), _| loop {
            cancel.check()?;
        };
        assert!(matches!(split(0..4, 1e9, &cancel, endless), Err(Error::Cancelled)));
    }
}
