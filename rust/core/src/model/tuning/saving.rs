//! The sums of the raw data, to and from their stored form.

use super::evidence::VARIANCES;
use super::extremes::Extremes;
use super::moments::Moments;
use super::scaling::{LEAST_RANGE, Scaling};
use super::{ArmData, Tuning};
use crate::format::{Floats, counter, expect, stored, within};
use crate::kernel::{Padded, Symmetric};
use crate::model::arms::Provenance;
use crate::model::forgetting::MOST_VARIANCE_RATIO;

use crate::{Result, limits};

/// Beyond any feature or reward, and any mean or difference of them.
const MOST_VALUE: f64 = 10.0 * limits::MAX_MAGNITUDE;

impl Tuning {
    /// Its stored form.
    pub fn store(&self) -> stored::Tuning<'_> {
        fn store(arm: &ArmData) -> Box<stored::Moments<'_>> {
            let ArmData { moments, provenance } = arm;
            Box::new(stored::Moments {
                rows: moments.rows,
                weight: moments.weight,
                origin: Floats::of(&moments.origin),
                mean: Floats::of(&moments.mean),
                scatter: Floats::Joined(
                    (0..moments.width()).map(|i| moments.scatter.row(i)).collect(),
                ),
                copied: provenance.copied,
                since: provenance.since,
            })
        }
        stored::Tuning {
            arms: self.arms.iter().map(|arm| arm.as_deref().map(store)).collect(),
            extremes: self.extremes.iter().map(|column| Floats::of(column.values())).collect(),
            centres: Floats::of(&self.scaling.centres),
            gains: Floats::of(&self.scaling.gains),
            baseline: self.scaling.baseline,
            variances: Floats::of(&self.variances),
            count: self.count,
            due: self.due,
            weight_scale: self.weight_scale,
        }
    }

    /// The stored data of a model that began as this one.
    pub fn restored(&self, stored: stored::Tuning) -> Result<Self> {
        let stored::Tuning { baseline, weight_scale, .. } = stored;
        let dim = stored.extremes.len();
        expect(dim >= self.dim(), "dim")?;
        let settings = self.settings.grown(dim - self.dim())?;
        let count = counter("count", stored.count)?;
        expect(baseline.abs() <= MOST_VALUE, "baseline")?;
        let most_scale = if self.settings.discount() < 1.0 { MOST_VARIANCE_RATIO } else { 1.0 };
        expect((1.0..=most_scale).contains(&weight_scale), "weight_scale")?;
        let column = |stored: Floats| {
            let (mut extremes, len) = (Extremes::default(), stored.count());
            let values = stored.read("extremes", len, within(limits::MAX_MAGNITUDE))?;
            values.iter().for_each(|&x| extremes.insert(x));
            expect(extremes.values() == values && (len == 0) == (count == 0), "extremes")?;
            Ok(extremes)
        };
        let arm = |stored: Box<stored::Moments>| {
            let stored::Moments { rows, weight, copied, since, .. } = *stored;
            expect(rows > 0.0 && rows <= 1e20 && weight > 0.0 && weight <= 1e60, "weight")?;
            let entries =
                stored.scatter.read("scatter", (dim + 1) * (dim + 2) / 2, within(1e160))?;
            limits::reserve("the model", 16 * entries.len())?;
            let mut scatter = Symmetric::zeros(dim + 1);
            (0..=dim).for_each(|i| {
                scatter.row_mut(i).copy_from_slice(&entries[i * (i + 1) / 2..][..=i])
            });
            let moments = Moments {
                rows,
                weight,
                origin: stored.origin.read("origin", dim + 1, within(MOST_VALUE))?,
                mean: stored.mean.read("mean", dim + 1, within(MOST_VALUE))?,
                scatter,
            };
            Ok(Box::new(ArmData { moments, provenance: Provenance { copied, since } }))
        };
        let gains = stored.gains.read("gains", dim, 0.0..=2.0 / LEAST_RANGE)?;
        expect(gains.iter().all(|&gain| gain == 0.0 || gain >= 1e-100), "gains")?;
        let arms = stored.arms.into_iter().map(|stored| stored.map(arm).transpose());
        Ok(Self {
            arms: arms.collect::<Result<_>>()?,
            extremes: stored.extremes.into_iter().map(column).collect::<Result<_>>()?,
            scaling: Scaling {
                centres: Padded::from_slice(&stored.centres.read(
                    "centres",
                    dim,
                    within(MOST_VALUE),
                )?),
                gains: Padded::from_slice(&gains),
                baseline,
                is_blank: count == 0,
            },
            variances: stored.variances.read("variances", dim + 1, VARIANCES[0]..=VARIANCES[1])?,
            count,
            due: counter("due", stored.due)?,
            weight_scale,
            settings,
            epoch: 0,
            row: Padded::zeros(dim + 1),
        })
    }

    /// The number of arms.
    pub fn arms(&self) -> usize {
        self.arms.len()
    }
}
