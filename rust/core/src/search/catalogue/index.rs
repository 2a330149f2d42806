//! A catalogue's copy of its rows, and the index over them.

use std::sync::Arc;

use super::grouping;
use crate::kernel::{
    BATCH, BLOCK, Frame, Isa, OwnedRows, Padded, QuantisedRows, RowSelection, Rows, TransposedRows,
    threads,
};
use crate::{Cancel, Result, limits};

/// The most rows in a group, which bounds the work between two checks for Ctrl-C.
const MOST_IN_GROUP: usize = 1 << 15;

/// Up to this many values, scanning them all takes less time than preparing a pruned search.
const MOST_TRANSPOSED: usize = 5000;

/// An immutable copy of some actions, with an index. Any number of policies may share one.
#[derive(Debug)]
pub struct Catalogue {
    features: OwnedRows,
    /// At most one of these. A single batch of long rows has neither, and is scored whole.
    pub(super) index: Option<Index>,
    transposed: Option<TransposedRows>,
}

/// Works on `x / scales`, so that no column's units matter.
#[derive(Debug)]
pub(super) struct Index {
    pub(super) scales: Padded,
    /// `scales`, with 0 for the columns that are constant and so have no offset from a centre.
    pub(super) varying: Padded,
    /// A row for each group.
    pub(super) centres: Vec<f64>,
    pub(super) groups: Vec<Group>,
    /// The blocks of all groups.
    pub(super) blocks: usize,
}

#[derive(Debug, Default)]
pub(super) struct Group {
    /// The row in each slot.
    pub(super) rows: Vec<u32>,
    pub(super) codes: QuantisedRows,
    /// No row is further than this from the centre.
    pub(super) radius: f64,
    /// The blocks of the groups before this one.
    pub(super) first_block: usize,
}

impl Catalogue {
    /// Checks, copies and indexes the rows, in O(K·d·sqrt(K)) with the root capped at 128.
    pub fn new(rows: &Rows, cancel: &Cancel) -> Result<Arc<Self>> {
        rows.check_not_empty()?;
        limits::count("the number of features", rows.dim(), limits::MAX_DIM)?;
        let features = OwnedRows::new(rows, cancel)?;
        let rows = features.rows("actions");
        let small = rows.dim() < 32 && rows.len() * rows.dim().max(4) <= MOST_TRANSPOSED;
        let transposed = small.then(|| TransposedRows::new(&rows));
        let index =
            (!small && rows.len() > BATCH).then(|| Index::new(&rows, cancel)).transpose()?;
        Ok(Arc::new(Self { index, transposed, features }))
    }

    /// The features, in their original order.
    #[inline]
    pub fn features(&self) -> &OwnedRows {
        &self.features
    }

    /// The same, as rows.
    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        self.features.rows("actions")
    }

    /// The rows of a small catalogue, laid out for scoring them all.
    #[inline]
    pub(crate) fn transposed(&self) -> Option<&TransposedRows> {
        self.transposed.as_ref()
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        let groups = self.index.iter().flat_map(|index| &index.groups);
        let centre = 8 * self.rows().dim();
        self.features.bytes()
            + self.transposed.as_ref().map_or(0, TransposedRows::bytes)
            + groups.map(|group| centre + group.codes.bytes() + 4 * group.rows.len()).sum::<usize>()
    }
}

impl Index {
    fn new(rows: &Rows, cancel: &Cancel) -> Result<Self> {
        let columns = grouping::ColumnScales::measure(rows, cancel)?;
        let (mut groups, mut centres, mut blocks) = (Vec::new(), Vec::new(), 0);
        for (centre, members) in grouping::clusters(rows, &columns, cancel)? {
            for rows in members.chunks(MOST_IN_GROUP) {
                groups.push(Group { rows: rows.to_vec(), first_block: blocks, ..Group::default() });
                centres.push(centre.clone());
                blocks += rows.len().div_ceil(BLOCK);
            }
        }
        let parts = groups.iter_mut().zip(&centres);
        let nanoseconds = (rows.len() * rows.dim()) as f64;
        threads::split(parts, nanoseconds, cancel, |(): &mut (), (group, centre)| {
            let frame = Frame { centre, scales: &columns.inverse_scales };
            (group.codes, group.radius) =
                QuantisedRows::encode(Isa::active(), rows, RowSelection::List(&group.rows), frame);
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
