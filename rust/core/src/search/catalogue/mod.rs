//! A prepared set of actions, whose search touches only those that could win.
//!
//! Rows are grouped by similarity, and each group holds its rows' offsets from its centre at four
//! bits a feature. A search then rules rows out at four levels, each dearer than the last:
//!
//! 1. a whole group, by the ball around its centre;
//! 2. all but a group's shortlist, if theta has moved little since that was drawn up;
//! 3. single rows, by their codes and the widths they had when last scored;
//! 4. the rest, by their exact scores.

mod grouping;
mod memory;
mod shortlist;
mod sweep;

use std::sync::Arc;

use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{BATCH, BLOCK, Codes, Isa, Padded, Picks, Rows, Stored, Turned, threads};
use crate::limits;

pub(super) use memory::Memories;

/// The most rows in a group, which bounds the work between two polls for Ctrl-C.
const MOST_IN_GROUP: usize = 1 << 15;

/// Up to this many values, scanning them all takes less time than preparing a pruned search.
const MOST_TURNED: usize = 5000;

/// An immutable copy of some actions, with an index. Any number of policies may share one.
#[derive(Debug)]
pub struct Catalogue {
    features: Stored,
    /// At most one of these. A single batch of long rows has neither, and is scored whole.
    index: Option<Index>,
    turned: Option<Turned>,
}

/// Works on `x / scales`, so that no column's units matter.
#[derive(Debug)]
struct Index {
    scales: Padded,
    /// `scales`, with 0 for the columns that are constant and so have no offset from a centre.
    varying: Padded,
    /// A row for each group.
    centres: Vec<f64>,
    groups: Vec<Group>,
    /// The blocks of all groups.
    blocks: usize,
}

#[derive(Debug, Default)]
struct Group {
    /// The row in each slot.
    rows: Vec<u32>,
    codes: Codes,
    /// No row is further than this from the centre.
    radius: f64,
    /// The blocks of the groups before this one.
    first_block: usize,
}

impl Catalogue {
    /// Checks, copies and indexes the rows, in O(K·d·sqrt(K)) with the root capped at 128.
    pub fn new(rows: &Rows, cancel: &Cancel) -> Result<Arc<Self>> {
        rows.check_not_empty()?;
        limits::count("the number of features", rows.dim(), limits::MAX_DIM)?;
        let features = Stored::new(rows, cancel)?;
        let rows = features.rows("actions");
        let small = rows.dim() < 32 && rows.len() * rows.dim().max(4) <= MOST_TURNED;
        let turned = small.then(|| Turned::new(&rows));
        let index =
            (!small && rows.len() > BATCH).then(|| Index::new(&rows, cancel)).transpose()?;
        Ok(Arc::new(Self { index, turned, features }))
    }

    /// The features, in their original order.
    #[inline]
    pub fn features(&self) -> &Stored {
        &self.features
    }

    /// The same, as rows.
    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        self.features.rows("actions")
    }

    /// The rows of a small catalogue with `dim` features, laid out for scoring them all.
    #[inline]
    pub(super) fn turned(&self, dim: usize) -> Option<&Turned> {
        self.turned.as_ref().filter(|_| self.features.dim() == dim)
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        let groups = self.index.iter().flat_map(|index| &index.groups);
        let centre = 8 * self.rows().dim();
        self.features.bytes()
            + self.turned.as_ref().map_or(0, Turned::bytes)
            + groups.map(|group| centre + group.codes.bytes() + 4 * group.rows.len()).sum::<usize>()
    }
}

impl Index {
    fn new(rows: &Rows, cancel: &Cancel) -> Result<Self> {
        let columns = grouping::Columns::measure(rows, cancel)?;
        let (mut groups, mut centres, mut blocks) = (Vec::new(), Vec::new(), 0);
        for (centre, members) in grouping::clusters(rows, &columns, cancel)? {
            for rows in members.chunks(MOST_IN_GROUP) {
                groups.push(Group { rows: rows.to_vec(), first_block: blocks, ..Group::default() });
                centres.push(centre.clone());
                blocks += rows.len().div_ceil(BLOCK);
            }
        }
        let (parts, nanoseconds) =
            (groups.iter_mut().zip(&centres), (rows.len() * rows.dim()) as f64);
        threads::split(parts, nanoseconds, cancel, |(): &mut (), (group, centre)| {
            let frame = (centre, &columns.inverse_scales);
            (group.codes, group.radius) =
                Codes::encode(Isa::active(), rows, Picks::List(&group.rows), frame);
            Ok(())
        })?;

        let (scales, mut varying) = (columns.scales, columns.inverse_scales);
        varying
            .iter_mut()
            .zip(scales.iter())
            .for_each(|(out, &scale)| *out = if *out == 0.0 { 0.0 } else { scale });
        let scaled = centres
            .iter()
            .flat_map(|centre| centre.iter().zip(scales.iter()).map(|(x, scale)| x / scale));
        Ok(Self { centres: scaled.collect(), scales, varying, groups, blocks })
    }
}
