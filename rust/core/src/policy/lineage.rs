//! Which rows a policy has learnt, so that a merge counts each of them once.
//!
//! Every policy in memory is a replica with an id of its own: a copy, a load and a fork each make a
//! new one. A version vector says how many rows of each replica's learning a policy holds. A merge is
//! right exactly when its base holds what the two sides have in common. A replica's own rows follow
//! from its count, so learning costs nothing here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use crate::format::{expect, stored};
use crate::{Error, Result, random};

/// The most replicas that a version vector tells apart. Older ones are counted together.
pub const MAX_REPLICAS: usize = 1 << 16;

/// A replica. Ids are in order of age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplicaId {
    /// Microseconds since 1970, or 0 for the rows of a file that has no lineage.
    pub born: u64,
    /// Tells apart those of one age.
    pub tag: u64,
}

/// How many rows of each replica's learning a policy holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VersionVector {
    /// In order of id, and none born before `horizon`.
    pub replicas: Vec<(ReplicaId, u64)>,
    /// Replicas that were born before this are no longer listed.
    pub horizon: u64,
    /// The rows of all those.
    pub older: u64,
}

impl VersionVector {
    /// The rows of a file that has no lineage, which its checksum stands for.
    pub fn untraced(checksum: u64, rows: u64) -> Self {
        let replica = (ReplicaId { born: 0, tag: checksum }, rows);
        Self { replicas: Vec::from_iter((rows > 0).then_some(replica)), ..Self::default() }
    }

    pub(super) fn store(&self) -> stored::Lineage {
        let words = self.replicas.iter().flat_map(|&(id, rows)| [id.born, id.tag, rows]);
        let replicas = words.flat_map(u64::to_le_bytes).collect::<Vec<_>>().into();
        stored::Lineage { replicas, horizon: self.horizon, older: self.older }
    }

    pub(super) fn restore(stored: &stored::Lineage) -> Result<Self> {
        let entries = stored.replicas.as_chunks::<8>().0.as_chunks::<3>().0;
        let entries = entries.iter().map(|entry| entry.map(u64::from_le_bytes));
        let replicas: Vec<_> =
            entries.map(|[born, tag, rows]| (ReplicaId { born, tag }, rows)).collect();
        let is_whole = 24 * replicas.len() == stored.replicas.len();
        expect(is_whole && replicas.is_sorted_by(|a, b| a.0 < b.0), "lineage")?;
        Ok(Self { replicas, horizon: stored.horizon, older: stored.older })
    }

    fn move_horizon(&mut self, horizon: u64) {
        let listed = self.replicas.partition_point(|(id, _)| id.born < horizon);
        let rows = self.replicas.drain(..listed).map(|(_, rows)| rows);
        self.older = rows.fold(self.older, u64::saturating_add);
        self.horizon = horizon.max(self.horizon);
    }

    fn has_untraced(&self) -> bool {
        self.replicas.first().is_some_and(|(id, _)| id.born == 0)
    }

    /// The rows of this and of `other`, if `base` holds exactly those that they share.
    pub fn merged(self, other: Self, base: Option<Self>) -> Result<Self> {
        let has_base = base.is_some();
        let mut sides = [self, other, base.unwrap_or_default()];
        let horizon = sides.iter().map(|side| side.horizon).max().unwrap_or(0);
        let mut rows = BTreeMap::<ReplicaId, [u64; 3]>::new();
        for (at, side) in sides.iter_mut().enumerate() {
            side.move_horizon(horizon);
            side.replicas.iter().for_each(|&(id, count)| rows.entry(id).or_default()[at] = count);
        }
        let [own, other, base] = &sides;
        // Nothing shows what files with no lineage came from, so among them the caller is believed.
        let is_believed =
            |id: &ReplicaId| id.born == 0 && own.has_untraced() && other.has_untraced();
        if rows.iter().any(|(id, &[own, other, base])| base > own.min(other) && !is_believed(id)) {
            return Err(crate::model::not_a_base());
        }
        let repeated = rows.values().map(|&[own, other, base]| own.min(other).saturating_sub(base));
        let repeated = repeated.fold(0, u64::saturating_add);
        if repeated > 0 {
            let is_news = other.older > own.older || rows.values().any(|rows| rows[1] > rows[0]);
            return Err(counted_twice(repeated, is_news, has_base));
        }
        if base.older != own.older.min(other.older) {
            return Err(Error::Invalid(format!(
                "other must have parted from this policy within its last {MAX_REPLICAS} copies that \
                 learnt: beyond those, nothing shows which rows the two share"
            )));
        }
        let replicas = rows.into_iter().map(|(id, [own, other, _])| (id, own.max(other)));
        Ok(Self {
            replicas: replicas.filter(|&(_, rows)| rows > 0).collect(),
            horizon,
            older: own.older.max(other.older),
        })
    }
}

fn counted_twice(rows: u64, is_news: bool, has_base: bool) -> Error {
    Error::Invalid(match (is_news, has_base) {
        (false, _) => {
            "other must have rows that this policy lacks, but all have been learnt or merged already"
                .to_owned()
        }
        (true, false) => format!(
            "base must be given, as this policy and other share {rows} rows, which would count \
             twice: pass a copy of the state that both went on from"
        ),
        (true, true) => format!(
            "base must be the last state that both policies had, but they share {rows} rows more, \
             which would count twice"
        ),
    })
}

/// What one replica started from, and its id.
#[derive(Clone, Debug)]
pub struct Lineage {
    inherited: Arc<VersionVector>,
    id: ReplicaId,
    /// The policy's count when the replica was born.
    start: u64,
}

impl Lineage {
    /// A new replica of a policy with these rows and this count.
    pub fn new(mut rows: VersionVector, count: u64) -> Self {
        if let Some(last) = rows.replicas.len().checked_sub(MAX_REPLICAS + 1) {
            rows.move_horizon(rows.replicas[last].0.born.saturating_add(1));
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |age| age.as_micros() as u64);
        let id = ReplicaId { born: now.max(rows.horizon).max(1), tag: random::fresh_seed() };
        Self { inherited: Arc::new(rows), id, start: count }
    }

    /// The rows that the replica holds, now that its policy has this count.
    pub fn rows(&self, count: u64) -> VersionVector {
        let mut rows = VersionVector::clone(&self.inherited);
        if count > self.start {
            let at = rows.replicas.partition_point(|(id, _)| *id < self.id);
            rows.replicas.insert(at, (self.id, count - self.start));
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One row from each replica that was born at one of these times.
    fn shards(born: std::ops::Range<usize>) -> VersionVector {
        let replicas = born.map(|born| (ReplicaId { born: born as u64, tag: 0 }, 1)).collect();
        Lineage::new(VersionVector { replicas, ..VersionVector::default() }, 0).rows(0)
    }

    fn learnt(from: &VersionVector, rows: u64) -> VersionVector {
        Lineage::new(from.clone(), 0).rows(rows)
    }

    #[test]
    fn a_long_history_is_bounded_and_still_merges_what_is_recent() {
        let base = shards(1..MAX_REPLICAS + 101);
        assert_eq!((base.replicas.len(), base.older), (MAX_REPLICAS, 100));
        let mut server = base.clone();
        for shard in [learnt(&base, 5), learnt(&base, 7)] {
            let merged = server.merged(shard.clone(), Some(base.clone())).unwrap();
            server = learnt(&merged, 0);
            assert!(server.clone().merged(shard, Some(base.clone())).is_err());
        }
        let server = server.merged(learnt(&VersionVector::default(), 3), None).unwrap();
        let listed: u64 = server.replicas.iter().map(|replica| replica.1).sum();
        assert_eq!((listed + server.older, server.older), (MAX_REPLICAS as u64 + 115, 102));
    }

    #[test]
    fn rows_from_beyond_the_horizon_are_refused() {
        let error = shards(1..MAX_REPLICAS + 101).merged(shards(5..6), None).unwrap_err();
        assert!(error.to_string().contains("within its last 65536 copies"));
    }
}
