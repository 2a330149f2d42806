//! Scales for the columns, and clusters of similar rows. Both affect speed alone.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use rand::RngExt;

use crate::kernel::{self, Isa, Padded, RowSelection, Rows, threads};
use crate::{Cancel, Result, random};

const MOST_CLUSTERS: usize = 128;
const SAMPLES_PER_CLUSTER: usize = 16;
const LLOYD_STEPS: usize = 3;
/// Rows in one matrix product.
const SLAB: usize = 256;

/// The range and the typical spread of each column.
pub(super) struct ColumnScales {
    low: Vec<f64>,
    high: Vec<f64>,
    middle: Vec<f64>,
    /// Positive, and at least 1e-12 of the column's largest magnitude.
    pub(super) scales: Padded,
    /// 0 for a constant column.
    pub(super) inverse_scales: Padded,
}

impl ColumnScales {
    pub(super) fn measure(rows: &Rows, cancel: &Cancel) -> Result<Self> {
        let dim = rows.dim();
        let (mut low, mut high, mut x) = (vec![f64::MAX; dim], vec![f64::MIN; dim], vec![0.0; dim]);
        for picks in RowSelection::range(0..rows.len()).chunks(4096) {
            cancel.check()?;
            for row in picks.iter() {
                rows.copy(row, &mut x);
                for ((low, high), &x) in low.iter_mut().zip(&mut high).zip(&x) {
                    (*low, *high) =
                        (if x < *low { x } else { *low }, if x > *high { x } else { *high });
                }
            }
        }

        let sample = sample(rows.len(), 256);
        let mut values = vec![0.0; sample.len() * dim];
        sample
            .iter()
            .zip(values.chunks_mut(dim))
            .for_each(|(&row, out)| rows.copy(row as usize, out));
        let mut middle = x;
        let mut scales = Padded::zeros(dim);
        let mut inverse_scales = Padded::zeros(dim);
        for j in 0..dim {
            // Quantiles ignore outliers. A sparse column has no spread in them, and takes its range.
            let mut column: Vec<_> = values[j..].iter().step_by(dim).copied().collect();
            column.sort_unstable_by(f64::total_cmp);
            let (tail, range) = (column.len() / 20, high[j] - low[j]);
            let spread = column[column.len() - 1 - tail] - column[tail];
            let magnitude = high[j].max(-low[j]);
            let scale = [spread, range, magnitude].into_iter().find(|&scale| scale > 0.0);
            middle[j] = column[column.len() / 2];
            scales[j] = scale.unwrap_or(0.0).max(1e-12 * magnitude).max(1e-100);
            inverse_scales[j] = if range > 0.0 { 1.0 / scales[j] } else { 0.0 };
        }
        Ok(Self { low, high, middle, scales, inverse_scales })
    }

    /// Writes the picked rows, centred and scaled, each followed by a 1.
    fn standardise(&self, rows: &Rows, picks: RowSelection, x: &mut Vec<f64>, out: &mut Vec<f32>) {
        x.resize(rows.dim(), 0.0);
        out.clear();
        for row in picks.iter() {
            rows.copy(row, x);
            let terms = x.iter().zip(&self.middle).zip(self.inverse_scales.iter());
            out.extend(terms.map(|((x, middle), scale)| ((x - middle) * scale) as f32));
            out.push(1.0);
        }
    }

    /// Undoes [`standardise`](Self::standardise). A constant column comes back exactly.
    fn restore(&self, point: &[f32]) -> Padded {
        let mut x = Padded::zeros(self.middle.len());
        for (j, x) in x.iter_mut().enumerate() {
            *x = (self.middle[j] + f64::from(point[j]) * self.scales[j])
                .clamp(self.low[j], self.high[j]);
        }
        x
    }
}

fn sample(len: usize, most: usize) -> Vec<u32> {
    let chosen = rand::seq::index::sample(&mut random::seeded(0), len, most.min(len));
    chosen.into_iter().map(|row| row as u32).collect()
}

/// The centre and the rows of each cluster, by k-means on a sample.
pub(super) fn clusters(
    rows: &Rows,
    columns: &ColumnScales,
    cancel: &Cancel,
) -> Result<Vec<(Padded, Vec<u32>)>> {
    let (len, width) = (rows.len(), rows.dim() + 1);
    let count = if len < 1024 { 1 } else { (len.isqrt() / 4).min(MOST_CLUSTERS) };
    let (sample, mut points) = (sample(len, (SAMPLES_PER_CLUSTER * count).max(256)), Vec::new());
    columns.standardise(rows, RowSelection::List(&sample), &mut Vec::new(), &mut points);
    let mut centres = Centres::spread_over(&points, width, count, cancel)?;
    for _ in 0..LLOYD_STEPS {
        cancel.check()?;
        centres.move_to_means(&points);
    }

    let mut labels = vec![0_u8; len];
    let parts = RowSelection::range(0..len).chunks(SLAB).zip(labels.chunks_mut(SLAB));
    let nanoseconds = (len * width * count) as f64 / 50.0;
    threads::split(
        parts,
        nanoseconds,
        cancel,
        |(x, points, scores): &mut (_, _, _), (picks, labels)| {
            columns.standardise(rows, picks, x, points);
            centres.assign(points, scores, labels);
            Ok(())
        },
    )?;
    let mut clusters: Vec<_> =
        (0..count).map(|at| (columns.restore(centres.0.col_as_slice(at)), Vec::new())).collect();
    (0..).zip(labels).for_each(|(row, label)| clusters[usize::from(label)].1.push(row));
    Ok(clusters)
}

/// A column `[c, −|c|²/2]` for each centre, so that the nearest to `x` maximises its product with `[x, 1]`.
struct Centres(Mat<f32>);

impl Centres {
    /// k-means++: each centre is a point, drawn in proportion to its squared distance from the others.
    fn spread_over(points: &[f32], width: usize, count: usize, cancel: &Cancel) -> Result<Self> {
        let (mut centres, mut generator) = (Self(Mat::zeros(width, count)), random::seeded(0));
        let points = MatRef::from_column_major_slice(points, width, points.len() / width);
        let squares: Vec<_> = points.col_iter().map(|point| point.squared_norm_l2()).collect();
        let (mut distances, mut next) = (vec![f32::MAX; points.ncols()], 0);
        for at in 0..count {
            cancel.check()?;
            centres.set(at, points.col(next).iter().copied());
            let products = points.transpose() * points.col(next);
            for (point, distance) in distances.iter_mut().enumerate() {
                *distance =
                    distance.min(squares[point] + squares[next] - 2.0 * products[point]).max(0.0);
            }
            let mut left = generator.random::<f32>() * distances.iter().sum::<f32>();
            let reached = |distance: &f32| {
                left -= distance;
                left < 0.0
            };
            next = distances.iter().position(reached).unwrap_or(0);
        }
        Ok(centres)
    }

    fn set(&mut self, at: usize, point: impl Iterator<Item = f32>) {
        let (last, centre) = self.0.col_as_slice_mut(at).split_last_mut().expect("it has a 1");
        centre.iter_mut().zip(point).for_each(|(out, value)| *out = value);
        *last = -0.5 * centre.iter().map(|value| value * value).sum::<f32>();
    }

    fn assign(&self, points: &[f32], scores: &mut Option<Mat<f32>>, labels: &mut [u8]) {
        let points = MatRef::from_column_major_slice(points, self.0.nrows(), labels.len());
        scores.take_if(|scores| scores.ncols() != labels.len());
        let scores = scores.get_or_insert_with(|| Mat::zeros(self.0.ncols(), labels.len()));
        matmul(&mut *scores, Accum::Replace, self.0.transpose(), points, 1.0, Par::Seq);
        for (point, label) in labels.iter_mut().enumerate() {
            *label = kernel::highest(Isa::active(), scores.col_as_slice(point)) as u8;
        }
    }

    fn move_to_means(&mut self, points: &[f32]) {
        let width = self.0.nrows();
        let mut labels = vec![0; points.len() / width];
        let mut sums = vec![0.0; width * self.0.ncols()];
        self.assign(points, &mut None, &mut labels);
        for (point, label) in points.chunks(width).zip(labels) {
            sums[usize::from(label) * width..].iter_mut().zip(point).for_each(|(sum, x)| *sum += x);
        }
        // The last entry of a sum counts its points.
        for (at, sum) in sums.chunks(width).enumerate().filter(|(_, sum)| sum[width - 1] > 0.0) {
            self.set(at, sum.iter().map(|value| value / sum[width - 1]));
        }
    }
}
