//! Noticing that the process is a forked child.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static FORKS: AtomicUsize = AtomicUsize::new(0);

/// How many forks lie between this process and the one that imported the module.
#[inline]
pub fn depth() -> usize {
    FORKS.load(Relaxed)
}

/// Starts to count. Python's own hook would miss a server that forks in C, as uWSGI does.
pub fn watch() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        // SAFETY: the handler is async-signal-safe, and Python never unloads an extension.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}
