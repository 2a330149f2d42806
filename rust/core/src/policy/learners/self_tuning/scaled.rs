//! Offers, in the units of a self-tuning model.

use std::sync::{Arc, Weak};

use crate::kernel::{Rows, threads};
use crate::model::{Scaling, Tuning, cost};
use crate::search::{Catalogue, Offer};
use crate::{Cancel, Result, limits};

/// Indexing a catalogue costs about as much as scanning it this many times.
const SCANS_BEFORE_INDEXING: u32 = 8;
const MOST_CATALOGUES: usize = 8;

/// Workspace and caches. None of it affects an answer.
#[derive(Default)]
pub(super) struct ScaledOffers {
    rows: Vec<f64>,
    /// The latest last.
    catalogues: Vec<ScaledCatalogue>,
    epoch: u64,
}

struct ScaledCatalogue {
    source: Weak<Catalogue>,
    scans: u32,
    indexed: Option<Arc<Catalogue>>,
}

/// Checks and scales some rows, into `out`.
pub(super) fn scale<'a>(
    scaling: &Scaling,
    rows: &Rows,
    out: &'a mut Vec<f64>,
    cancel: &Cancel,
) -> Result<Rows<'a>> {
    let width = scaling.dim() + 1;
    if out.len() < rows.len() * width {
        *out = limits::zeros("the scaled rows", &[rows.len(), width])?;
    }
    let out = &mut out[..rows.len() * width];
    let each = 3.0 * cost::dot(width);
    let size = threads::part_size(each, 1);
    if rows.len() <= size {
        scaling.write(rows, 0, out)?;
    } else {
        let parts = out.chunks_mut(size * width).enumerate();
        threads::split(parts, each * rows.len() as f64, cancel, |(): &mut (), (part, out)| {
            scaling.write(rows, part * size, out)
        })?;
    }
    Ok(Rows::doubles("the scaled rows", out, width))
}

impl ScaledOffers {
    /// The same offer, scaled.
    #[inline]
    pub(super) fn get(
        &mut self,
        tuning: &Tuning,
        offer: &Offer,
        cancel: &Cancel,
    ) -> Result<Offer<'_>> {
        if let Offer::Catalogue(catalogue) = offer
            && self.index(tuning, catalogue, cancel)?
        {
            let indexed = self.catalogues.last().and_then(|latest| latest.indexed.as_ref());
            return Ok(Offer::Catalogue(indexed.expect("it has just been indexed")));
        }
        let rows = scale(tuning.scaling(), &offer.rows(), &mut self.rows, cancel)?;
        Ok(if let Offer::Context(_) = offer { Offer::Context(rows) } else { Offer::Rows(rows) })
    }

    /// Makes a catalogue the latest. Returns whether its scaled form has an index.
    fn index(&mut self, tuning: &Tuning, source: &Arc<Catalogue>, cancel: &Cancel) -> Result<bool> {
        if std::mem::replace(&mut self.epoch, tuning.epoch()) != tuning.epoch() {
            self.catalogues.clear();
        }
        self.catalogues.retain(|known| known.source.strong_count() > 0);
        let is_source = |known: &ScaledCatalogue| known.source.as_ptr() == Arc::as_ptr(source);
        match self.catalogues.iter().position(is_source) {
            Some(at) => self.catalogues[at..].rotate_left(1),
            None => {
                self.catalogues.drain(..self.catalogues.len().saturating_sub(MOST_CATALOGUES - 1));
                let source = Arc::downgrade(source);
                self.catalogues.push(ScaledCatalogue { source, scans: 0, indexed: None });
            }
        }
        let latest = self.catalogues.last_mut().expect("it has just been put there");
        if latest.indexed.is_none() {
            latest.scans += 1;
            if latest.scans > SCANS_BEFORE_INDEXING {
                let rows = scale(tuning.scaling(), &source.rows(), &mut self.rows, cancel)?;
                latest.indexed = Some(Catalogue::new(&rows, cancel)?);
                self.rows = Vec::new();
            }
        }
        Ok(latest.indexed.is_some())
    }

    /// The indexed form of a catalogue, if the next decision will have it at once.
    pub(super) fn indexed(&self, tuning: &Tuning, offer: &Offer) -> Option<Offer<'_>> {
        let Offer::Catalogue(source) = offer else { return None };
        let known =
            self.catalogues.iter().find(|known| known.source.as_ptr() == Arc::as_ptr(source));
        known?.indexed.as_ref().filter(|_| self.epoch == tuning.epoch()).map(Offer::Catalogue)
    }
}
