//! When to stop pruning a catalogue, and when to try again.

use crate::kernel::Rows;
use crate::model::cost;

/// Falls back to the plain scan when pruning costs more than it saves.
///
/// The balance is in plain scans. Pruning stops when it is spent, and each plain scan then pays a
/// little back, so hopeless pruning adds under a tenth to the plain scan's time.
#[derive(Clone, Debug, Default)]
pub(super) struct PruningBackoff {
    debt: f64,
    pub(super) is_paused: bool,
    /// The share of rows whose width the last plain scan had to work out.
    pub(super) plain_widened: f64,
}

impl PruningBackoff {
    const MOST_DEBT: f64 = 24.0;
    const REPAYMENT: f64 = 0.08;

    pub(super) fn plain_cost(&self, rows: &Rows) -> f64 {
        let (dot, width) = (cost::dot(rows.dim()), cost::width(rows.dim()));
        rows.len() as f64 * (dot + self.plain_widened * (width - dot) / 2.0) * 0.75
    }

    pub(super) fn spend(&mut self, plain_scans: f64) {
        self.debt = (self.debt + plain_scans - 1.0).max(0.0);
        self.is_paused = self.debt > Self::MOST_DEBT;
    }

    pub(super) fn repay(&mut self) {
        self.debt -= Self::REPAYMENT;
        self.is_paused = self.debt > Self::MOST_DEBT - 4.0;
    }
}
