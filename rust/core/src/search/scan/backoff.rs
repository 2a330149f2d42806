//! Skipping a screen for a while when it rules out too little.

/// Decides whether a screening stage saves more than it costs.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    seen: usize,
    passed: usize,
    /// Rows that are still to bypass the stage.
    skip: usize,
}

impl Backoff {
    const WINDOW: usize = 1024;

    /// Whether the stage should run on this many rows.
    #[inline]
    pub fn admits(&mut self, rows: usize) -> bool {
        let open = self.skip == 0;
        self.skip = self.skip.saturating_sub(rows);
        open
    }

    /// Notes how many of some rows it failed to rule out.
    #[inline]
    pub fn record(&mut self, seen: usize, passed: usize) {
        (self.seen, self.passed) = (self.seen + seen, self.passed + passed);
        if self.seen >= Self::WINDOW {
            let skip = if 2 * self.passed > self.seen { 24 * Self::WINDOW } else { 0 };
            *self = Self { seen: 0, passed: 0, skip };
        }
    }
}
