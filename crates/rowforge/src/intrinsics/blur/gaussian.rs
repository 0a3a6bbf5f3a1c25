//! The weights of a blur.

use crate::Edge;

/// A sum of more terms than this is taken from an integral.
const MAX_TERMS: f64 = 64.0;
/// The number of terms with which the integral's series converges in `f64`, up to the cutoff at 2.5
/// standard deviations.
const SERIES_TERMS: u32 = 30;

/// The Gaussian of a blur along one axis of an image.
///
/// Taps that the edge rule maps to the same pixel, for every position of the centre, are merged. The
/// number of weights is therefore bounded by the size of the image.
#[derive(Clone, Copy)]
pub(super) struct Gaussian {
    sigma: f64,
    /// The distance beyond which the curve is zero.
    cutoff: f64,
    /// The distance after which the image repeats, if it does.
    period: Option<f64>,
    /// Every tap is merged into one within this distance.
    merge_distance: f64,
}

impl Gaussian {
    pub fn new(radius: f32, len: usize, edge: Edge) -> Self {
        let (radius, len) = (f64::from(radius), len.max(1) as f64);
        let period = match edge {
            Edge::Clamp => None,
            Edge::Wrap => Some(len),
            Edge::Mirror => Some(2.0 * len),
        };
        let merge_distance = period.map_or(len, |period| (period / 2.0).floor());
        Self { sigma: 0.4 * radius + 0.6, cutoff: radius.ceil(), period, merge_distance }
    }

    /// The greatest distance that has a weight.
    pub fn max_distance(self) -> usize {
        self.cutoff.min(self.merge_distance) as usize
    }

    fn evaluate(self, distance: f64) -> f64 {
        (-0.5 * (distance / self.sigma).powi(2)).exp()
    }

    /// The area under the curve from 0 to `distance`, by its Maclaurin series.
    fn integrate(self, distance: f64) -> f64 {
        let exponent = -0.5 * (distance / self.sigma).powi(2);
        let (mut power, mut sum) = (distance, 0.0);
        for n in (0..SERIES_TERMS).map(f64::from) {
            sum += power / (2.0 * n + 1.0);
            power *= exponent / (n + 1.0);
        }
        sum
    }

    /// The sum of the curve at `first`, `first + step` and so on up to the cutoff. The
    /// Euler-Maclaurin formula makes the time independent of the radius.
    fn sum_samples(self, first: f64, step: f64) -> f64 {
        let term_count = ((self.cutoff - first) / step).floor() + 1.0;
        if term_count <= MAX_TERMS {
            return (0..term_count as u32)
                .map(|n| self.evaluate(first + f64::from(n) * step))
                .sum();
        }
        let last = first + (term_count - 1.0) * step;
        let slope = |distance: f64| -distance / self.sigma.powi(2) * self.evaluate(distance);
        (self.integrate(last) - self.integrate(first)) / step
            + (self.evaluate(first) + self.evaluate(last)) / 2.0
            + (slope(last) - slope(first)) * step / 12.0
    }

    /// The weight of the pixels at distance 0, 1 and so on.
    pub fn compute_weights(self) -> Vec<f64> {
        let merged = |distance: f64| match self.period {
            None if distance == self.merge_distance => self.sum_samples(distance, 1.0),
            None => self.evaluate(distance),
            // Half a period to the left and to the right is one pixel, which gets both weights.
            Some(period) if 2.0 * distance == period => self.sum_samples(distance, period),
            Some(period) => {
                self.sum_samples(distance, period) + self.sum_samples(period - distance, period)
            }
        };
        let weights: Vec<f64> =
            (0..=self.max_distance()).map(|distance| merged(distance as f64)).collect();
        let total = 2.0 * weights.iter().sum::<f64>() - weights[0];
        weights.iter().map(|weight| weight / total).collect()
    }

    /// The weights in units of 2^-16. Their running sums are rounded, so that they still add up to 1.
    pub fn compute_fixed_point_weights(self) -> Vec<u16> {
        let weights = self.compute_weights();
        let (mut fixed, mut tail, mut rounded_tail) = (vec![0; weights.len()], 0.0, 0.0);
        for distance in (1..weights.len()).rev() {
            tail += 65536.0 * weights[distance];
            fixed[distance] = (tail.round() - rounded_tail) as u16;
            rounded_tail = tail.round();
        }
        fixed[0] = (65536.0 - 2.0 * rounded_tail) as u16;
        fixed
    }
}
