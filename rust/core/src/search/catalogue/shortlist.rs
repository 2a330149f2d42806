//! The rows of one group that scored best at some earlier theta.
//!
//! If a row's offset `r` was bounded by `b` at an anchor `(theta₀, alpha₀)`, it is now bounded by
//! `b + |theta − theta₀|·radius + max(alpha − alpha₀, 0)·widest`. That holds for any change of the
//! model under which widths do not grow, so outliers and batch updates need no special care.

use super::index::Group;
use super::quantised_query::QuantisedQuery;
use crate::kernel::{self, BLOCK, Blocks, Isa, Padded, QuantisedRows, Singles};

/// A shortlist holds one block in this many.
const SHARE: usize = 12;
/// Drawing up a shortlist costs about this many scans of its group.
pub(super) const COST_IN_SCANS: u32 = 12;

#[derive(Clone, Debug, Default)]
pub(super) struct Shortlist {
    pub(super) codes: QuantisedRows,
    /// The group's slot and the catalogue's row, for each slot here. Best first.
    pub(super) entries: Vec<(u32, u32)>,
    pub(super) widths: Vec<Singles>,
    /// The highest bound at the anchor in each block, and then among the rows left out.
    ceilings: Vec<f64>,
    anchor: Padded,
    alpha: f64,
    /// No row of the group is wider than this, once it has been drawn up.
    widest: Option<f64>,
    /// Searches that it has served, and failed to serve, since it was drawn up.
    hits: u32,
    misses: u32,
    /// The misses after which it is drawn up again.
    patience: u32,
}

/// Workspace for drawing up a shortlist.
#[derive(Clone, Debug, Default)]
pub(super) struct ShortlistWorkspace {
    bounds: Vec<Singles>,
    keys: Vec<u64>,
}

impl ShortlistWorkspace {
    pub(super) fn bytes(&self) -> usize {
        64 * self.bounds.capacity() + 8 * self.keys.capacity()
    }
}

impl Shortlist {
    /// How many blocks could hold a score of `threshold` or more, or `None` if a row left out could.
    #[inline]
    pub(super) fn needed(
        &self,
        group: &Group,
        query: &QuantisedQuery,
        threshold: f64,
    ) -> Option<usize> {
        let left_out = *self.ceilings.last()?;
        let drift = self.anchor.distance(&query.theta) * group.radius
            + (query.alpha - self.alpha).max(0.0) * self.widest();
        let threshold = threshold - drift * (1.0 + 1e-9);
        (left_out < threshold)
            .then(|| self.ceilings.iter().take_while(|&&top| top >= threshold).count())
    }

    /// No row of the group is wider than this.
    #[inline]
    pub(super) fn widest(&self) -> f64 {
        self.widest.unwrap_or(1.0)
    }

    /// Notes whether it spared a search the scan of the whole group.
    #[inline]
    pub(super) fn record(&mut self, served: bool) {
        self.hits = self.hits.saturating_add(u32::from(served));
        self.misses = self.misses.saturating_add(u32::from(!served));
    }

    /// Notes that it could now be drawn up much tighter, so that one more failure is enough.
    pub(super) fn outdate(&mut self) {
        self.misses = self.patience;
    }

    /// Whether it has failed often enough to be drawn up again.
    #[inline]
    pub(super) fn is_due(&self) -> bool {
        self.misses > self.patience
    }

    /// Draws it up at `query`. `widths` are the group's, or empty if the score has no bonus.
    pub(super) fn redraw(
        &mut self,
        group: &Group,
        query: &QuantisedQuery,
        widths: &[Singles],
        scratch: &mut ShortlistWorkspace,
    ) {
        // A shortlist that did not repay its cost is renewed half as often, and one that did twice as often.
        let repaid = self.hits >= COST_IN_SCANS;
        self.patience = if repaid { self.patience / 2 } else { (2 * self.patience + 4).min(400) };
        (self.hits, self.misses, self.alpha) = (0, 0, query.alpha);
        self.anchor.assign(&query.theta);
        let widths_by_slot = widths.as_flattened();
        self.widest = widths_by_slot
            .get(kernel::highest(Isa::active(), widths_by_slot))
            .map(|&width| width.into());

        let blocks = Blocks { codes: &group.codes, widths };
        blocks.bound_all(Isa::active(), &query.codes, &mut scratch.bounds);
        let bounds = &scratch.bounds.as_flattened()[..group.rows.len()];
        let blocks = group.rows.len().div_ceil(BLOCK * SHARE);
        let kept = (blocks * BLOCK).min(bounds.len());
        scratch.keys.clear();
        scratch.keys.extend(bounds.iter().zip(0..).map(|(&bound, slot)| best_first(bound) | slot));
        let ceiling = |key: u64| query.codes.to_score(bounds[key as u32 as usize]);
        let left_out =
            (kept < bounds.len()).then(|| ceiling(*scratch.keys.select_nth_unstable(kept).1));
        let keys = &mut scratch.keys[..kept];
        keys.sort_unstable();

        self.ceilings.clear();
        self.ceilings.extend(keys.iter().step_by(BLOCK).map(|&key| ceiling(key)));
        self.ceilings.push(left_out.unwrap_or(f64::NEG_INFINITY));
        self.entries.clear();
        self.entries.extend(keys.iter().map(|&key| (key as u32, group.rows[key as u32 as usize])));
        self.codes.resize(blocks, query.theta.len());
        self.widths.resize(blocks.min(widths.len()), [0.0; BLOCK]);
        for (slot, &(from, _)) in self.entries.iter().enumerate() {
            self.codes.copy_row(slot, &group.codes, from as usize);
            if let Some(&width) = widths_by_slot.get(from as usize) {
                self.widths.as_flattened_mut()[slot] = width;
            }
        }
    }

    /// The memory held.
    pub(super) fn bytes(&self) -> usize {
        self.codes.bytes() + 12 * self.entries.len() + 8 * (self.ceilings.len() + self.anchor.len())
    }
}

/// The top half of a key that sorts higher bounds first.
#[inline]
fn best_first(bound: f32) -> u64 {
    let bits = bound.to_bits();
    u64::from(if bound.is_sign_negative() { bits } else { !bits & (u32::MAX >> 1) }) << 32
}
