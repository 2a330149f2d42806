//! Information-directed sampling's trade-off (Russo and Van Roy, 2014): mix the leader with the one
//! other action that minimises `(expected regret)² / information`.

use super::gaps::{GapWorkspace, Problem};
use crate::Result;
use crate::format::stored;
use crate::kernel::{BATCH, Isa, Posterior, RowSelection};
use crate::model::SharedModel;
use crate::policy::learner::Played;

/// A rule that plays a mix of two actions, and ranks nothing.
pub trait Mixer: Clone + Send + Sync + 'static {
    /// The name that users know it by.
    const CLASS: &'static str;

    /// The mix for gaps that have been measured.
    ///
    /// Given the `coin` that will decide it, any mix that leads to the same play will do. Without
    /// one, the mix is the true one, and `information` is filled in for every available row.
    fn mix(
        &mut self,
        problem: &Problem,
        work: &mut GapWorkspace,
        coin: Option<f64>,
        information: &mut [f64],
    ) -> Result<Mix>;

    /// Its belief, if the regret that it expects is the largest expected improvement under that.
    ///
    /// A small catalogue can then show that a coin plays the leader, with no mix worked out.
    fn posterior<'a>(&self, _model: &'a SharedModel) -> Option<Posterior<'a>> {
        None
    }

    /// Whether the fallback rule decides, whatever the mix would be.
    fn is_warming_up(&self, _model: &SharedModel) -> bool {
        false
    }

    /// Whether it does, given that the mix came down on this row with this chance.
    fn falls_back(&self, _problem: &Problem, _row: usize, _chance: f64) -> bool {
        false
    }

    /// Notes some decisions. The last choice is that of the last mix.
    fn played(&mut self, played: Played);

    /// Puts its own state in its part of a file.
    fn store<'a>(&'a self, out: &mut stored::Shared<'a>);

    /// Takes it out again.
    fn restore(&mut self, stored: &mut stored::Shared) -> Result<()>;

    /// Notes that some observations have come in.
    fn fed(&mut self, _observations: u64) {}

    /// Whether to ignore an observation of this action, which has been checked.
    fn discards(&mut self, _action: &[f64]) -> bool {
        false
    }

    /// Counts in observations that another copy has ignored.
    fn add_discarded(&mut self, _count: u64) {}

    /// The observations that it has ignored.
    fn discarded(&self) -> u64 {
        0
    }
}

/// Play `alternative` with this `probability`, and otherwise `leader`.
#[derive(Clone, Copy, Debug)]
pub struct Mix {
    /// The row with the highest estimated mean.
    pub leader: usize,
    /// The row that is played to learn.
    pub alternative: usize,
    /// The chance of the alternative.
    pub probability: f64,
    /// The regret that is expected of the leader.
    pub regret: f64,
    leader_information: f64,
    /// The information ratio, over `regret²`.
    ratio: f64,
}

impl Mix {
    /// Always the leader, which would teach this much.
    #[inline]
    pub(super) fn of_leader(leader: usize, regret: f64, information: f64) -> Self {
        Self {
            leader,
            alternative: leader,
            probability: 0.0,
            regret,
            leader_information: information,
            ratio: 1.0 / information,
        }
    }

    /// The best chance for an action with this gap and information, and the ratio then.
    #[inline(always)]
    fn trial(&self, gap: f64, information: f64) -> (f64, f64) {
        let (cost, gain) = (gap / self.regret, information - self.leader_information);
        let chance = (1.0 / cost - 2.0 * self.leader_information / gain).min(1.0);
        let ratio = (1.0 + chance * cost).powi(2) / (self.leader_information + chance * gain);
        if (gain > 0.0) & (chance > 0.0) { (chance, ratio) } else { (0.0, f64::INFINITY) }
    }

    /// Takes the best of 1 to 64 rows as the alternative if it lowers the ratio. The earlier row wins a tie.
    ///
    /// The leader must be the first of all to be weighed. The information is noted in `notes`, if that has room.
    #[inline]
    pub(super) fn weigh(
        &mut self,
        picks: RowSelection,
        gaps: &[f64],
        information: &[f64],
        notes: &mut [f64],
    ) {
        if !notes.is_empty() {
            picks.iter().zip(information).for_each(|(row, &information)| notes[row] = information);
        }
        if picks.get(0) == self.leader {
            *self = Self::of_leader(self.leader, self.regret, information[0]);
        }
        // No ratio is negative, so they are ordered as their bits are, and integers vectorise.
        let (mut ratios, mut least) = ([0; BATCH], f64::INFINITY.to_bits());
        Isa::active().vectorize(
            #[inline(always)]
            || {
                let (mix, mut lowest) = (*self, least);
                for (ratio, (&gap, &own)) in ratios.iter_mut().zip(gaps.iter().zip(information)) {
                    *ratio = mix.trial(gap, own).1.to_bits();
                    lowest = lowest.min(*ratio);
                }
                least = lowest;
            },
        );
        let ratio = f64::from_bits(least);
        if ratio > self.ratio {
            return;
        }
        for at in (0..picks.len()).filter(|&at| ratios[at] == least) {
            let row = picks.get(at);
            if ratio < self.ratio || (self.probability > 0.0 && row < self.alternative) {
                let chance = self.trial(gaps[at], information[at]).0;
                (self.alternative, self.probability, self.ratio) = (row, chance, ratio);
            }
        }
    }

    /// A gap, of `from` or more, beyond which no action with at most this information can do better.
    pub(super) fn useless_gap(&self, from: f64, most_information: f64) -> f64 {
        let gaps = std::iter::successors(Some(from), |gap| Some(gap * 1.25)).take(100);
        gaps.into_iter()
            .find(|&gap| self.trial(gap, most_information).1 > self.ratio)
            .unwrap_or(f64::INFINITY)
    }

    /// The alternative and then the leader, each with its chance, and with the share of the plays
    /// under way that it is taken to have: all of them, for the leader.
    #[inline]
    pub(crate) fn outcomes(&self) -> [(usize, f64, f64); 2] {
        [
            (self.alternative, self.probability, self.probability),
            (self.leader, 1.0 - self.probability, 1.0),
        ]
    }

    /// The row to play, for a coin that is uniform from 0 to 1, and its share of the plays under way.
    #[inline]
    pub fn play(&self, coin: f64) -> (usize, f64) {
        let (row, _, share) = self.outcomes()[usize::from(coin >= self.probability)];
        (row, share)
    }
}
