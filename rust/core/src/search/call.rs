//! What one decision has to work with.

use super::available::Available;
use super::offer::Offer;
use crate::{Cancel, Generator};

/// The arguments of one decision.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// What it is shown.
    pub offer: &'a Offer<'a>,
    /// What it may choose.
    pub available: &'a Available,
    /// Checked between pieces of long work.
    pub cancel: &'a Cancel<'a>,
}

impl<'a> Request<'a> {
    /// With every candidate available.
    #[inline(always)]
    pub fn all(offer: &'a Offer, cancel: &'a Cancel) -> Self {
        Self { offer, available: &Available::All, cancel }
    }

    /// The call that draws from this generator.
    #[inline(always)]
    pub fn call(self, generator: Generator) -> Call<'a> {
        Call { offer: self.offer, available: self.available, cancel: self.cancel, generator }
    }
}

/// The same, as a learner gets it.
pub struct Call<'a> {
    /// What it is shown.
    pub offer: &'a Offer<'a>,
    /// What it may choose.
    pub available: &'a Available,
    /// Checked between pieces of long work.
    pub cancel: &'a Cancel<'a>,
    /// A copy of the policy's, which takes its place if the call succeeds.
    pub generator: Generator,
}
