//! Covariances, `corr` and the `regr_*` family. Their two arguments may be of different leaves.

use super::float_sum::scale_floats;
use super::moments::{COUNT, MEAN, Moments, SQUARES};
use super::terms::Terms;
use super::{Argument, Finish, State, StateKind, Target, float, zip};
use crate::aggjoin::query::Regression;
use crate::column::Kind;
use crate::error::{Error, Result};
use crate::words::{Layout, WordColumns};

/// The count, the means of two values, and the sum of the products of their distances from those means, as floats. Below
/// the node where the two values meet, each is kept as its [`Moments`]. Which of them comes first is up to that node.
pub struct CoMoment;

const PRODUCTS: usize = 3;

#[inline]
fn merge_co_moments(a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
    if b[0] == 0.0 {
        return a;
    }
    let (count, first, second) = (a[0] + b[0], b[1] - a[1], b[2] - a[2]);
    let share = b[0] / count;
    [count, a[1] + first * share, a[2] + second * share, a[3] + b[3] + first * (second * (a[0] * share))]
}

impl State for CoMoment {
    fn layout(&self) -> Layout {
        Layout::numbers(4)
    }

    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a> {
        Moments.value(argument)
    }

    /// Each value of one side meets each of the other, so the products cancel, unless a value is not finite.
    fn multiply<'a>(&self, a: WordColumns<'a>, b: WordColumns<'a>) -> WordColumns<'a> {
        let counts = zip(&a[COUNT], &b[COUNT], |a, b| (float(a) * float(b)).to_bits());
        let products = zip(&a[MEAN], &b[MEAN], |a, b| (float(a) * 0.0 + float(b) * 0.0).abs().to_bits());
        WordColumns::numbers([counts, a[MEAN].clone(), b[MEAN].clone(), products])
    }

    fn repeat<'a>(&self, mut states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        for word in [COUNT, PRODUCTS] {
            states.update(word, |floats| scale_floats(&floats, counts));
        }
        states
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        let columns = [0, 1, 2, 3].map(|word| &*states[word]);
        let moments = (0..states.rows).map(|row| columns.map(|column| column[row]));
        target.fold(moments, |a, b| merge_co_moments(a.map(float), b.map(float)).map(f64::to_bits))
    }
}

pub(super) fn lower(mut terms: Terms, measure: Regression) -> Box<dyn Finish> {
    use Regression::*;
    let (branch, values) = terms.arguments();
    let (reads_y, reads_x, reads_both) = match measure {
        Count => return Box::new(PairCount),
        Sxy | CovarPop | CovarSamp => (false, false, true),
        Slope => (false, true, true),
        Corr | R2 | Intercept => (true, true, true),
    };
    // The order makes `corr(x, y)` and `regr_slope(y, x)` share a term.
    let both = [values[0].min(values[1]), values[0].max(values[1])];
    Box::new(Measure {
        measure,
        y: reads_y.then(|| terms.add(StateKind::Moments, branch, &values[..1])),
        x: reads_x.then(|| terms.add(StateKind::Moments, branch, &values[1..])),
        both: reads_both.then(|| terms.add(StateKind::CoMoment, branch, &both)),
    })
}

/// `regr_count`, which has 32 bits.
struct PairCount;

impl Finish for PairCount {
    fn kind(&self) -> Kind {
        Kind::U32
    }

    fn finish<'a>(&self, _: &WordColumns<'a>, counts: &mut Vec<u64>) -> Result<WordColumns<'a>> {
        if let Some(count) = counts.iter().find(|&&count| count > u32::MAX.into()) {
            return Err(Error::OutOfRange(format!("regr_count result {count} does not fit in the result type")));
        }
        Ok(WordColumns::numbers([std::mem::take(counts).into()]))
    }
}

/// Has the first word of each state that the measure reads.
struct Measure {
    measure: Regression,
    y: Option<usize>,
    x: Option<usize>,
    both: Option<usize>,
}

impl Measure {
    /// The result for one group of so many rows. The cases without a variance are DuckDB's.
    fn of_group(&self, rows: u64, read: impl Fn(Option<usize>, usize) -> f64) -> Option<f64> {
        let (count, products) = (rows as f64, read(self.both, PRODUCTS));
        let [variance_y, variance_x] =
            [self.y, self.x].map(|state| if rows > 1 { read(state, SQUARES) / count } else { 0.0 });
        let covariance_over = |divisor: f64| if divisor == 0.0 { f64::NAN } else { products / count / divisor };
        let correlation = || covariance_over(variance_x.sqrt() * variance_y.sqrt());
        match self.measure {
            Regression::Count => Some(count),
            Regression::Sxy => Some(products),
            Regression::CovarPop => Some(products / count),
            Regression::CovarSamp => (rows > 1).then(|| products / (count - 1.0)),
            Regression::Corr => Some(correlation()),
            Regression::R2 => (variance_x != 0.0).then(|| if variance_y == 0.0 { 1.0 } else { correlation().powi(2) }),
            Regression::Slope => Some(covariance_over(variance_x)),
            Regression::Intercept => {
                let slope = covariance_over(variance_x);
                (!slope.is_nan()).then(|| read(self.y, MEAN) - slope * read(self.x, MEAN))
            }
        }
    }
}

impl Finish for Measure {
    fn kind(&self) -> Kind {
        Kind::F64
    }

    fn finish<'a>(&self, states: &WordColumns<'a>, counts: &mut Vec<u64>) -> Result<WordColumns<'a>> {
        let finish = |(group, count): (usize, &mut u64)| {
            let read =
                |state: Option<usize>, word: usize| state.map_or(0.0, |first| float(states[first + word][group]));
            let result = self.of_group(*count, read);
            *count *= u64::from(result.is_some());
            result.unwrap_or(0.0).to_bits()
        };
        Ok(WordColumns::numbers([counts.iter_mut().enumerate().map(finish).collect()]))
    }
}
