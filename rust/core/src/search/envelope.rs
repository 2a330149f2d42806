//! Exact propensities for scores that are straight lines in the size of one normal draw.

use std::f64::consts::FRAC_1_SQRT_2;

/// The score `intercept + slope·|u|` of one candidate.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    /// Its row or arm.
    pub candidate: usize,
    /// Its score at `u = 0`.
    pub intercept: f64,
    /// At least 0.
    pub slope: f64,
}

/// Shows `add` the chance of each line that can be the highest, in O(K) for each such line.
///
/// It walks along the upper envelope from `|u| = 0`. Identical lines share their chance equally.
pub fn winning_chances(mut lines: Vec<Line>, mut add: impl FnMut(usize, f64)) {
    let order = |line: &Line| (line.intercept, line.slope);
    let highest = lines.iter().copied().reduce(|a, b| if order(&b) > order(&a) { b } else { a });
    let (mut next, mut start, mut tail) = (highest, 0.0_f64, 1.0);
    while let Some(top) = next.take().filter(|_| tail > 0.0) {
        let tied = lines.iter().filter(|line| order(line) == order(&top));
        let tied: Vec<_> = tied.map(|line| line.candidate).collect();
        lines.retain(|line| line.slope > top.slope);
        let mut end = f64::INFINITY;
        for &line in &lines {
            let crossing = (top.intercept - line.intercept) / (line.slope - top.slope);
            if crossing < end || next.is_some_and(|next| crossing == end && line.slope > next.slope)
            {
                (end, next) = (crossing, Some(line));
            }
        }
        start = start.max(end);
        let rest = libm::erfc(start * FRAC_1_SQRT_2);
        tied.iter().for_each(|&candidate| add(candidate, (tail - rest) / tied.len() as f64));
        tail = rest;
    }
}
