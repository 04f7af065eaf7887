//! One thread's search for the right row of each left row, with the extra predicate if there is one.

use std::sync::Arc;

use super::indexed::{IndexedRows, stored_tested};
use super::spec::Context;
use super::{Searcher, Verdict, Walk};
use crate::column::Column;
use crate::error::Result;
use crate::ordered::Time;
use crate::rows::{ColumnSink, Values};

/// The part of the join's condition that only the host can evaluate.
pub trait Predicate: Send + Sync {
    /// Whether a row further away can pass when a nearer one fails. If not, the predicate has only bounds.
    fn steps(&self) -> bool;
    /// An evaluator for one thread.
    fn new_test(&self) -> Result<Box<dyn PairTest>>;
}

pub trait PairTest: Send {
    /// `fill` writes the left's tested columns and then the right's, for so many `pairs`.
    fn judge(&mut self, pairs: usize, fill: &dyn Fn(&mut dyn ColumnSink) -> Result<()>) -> Result<Vec<Verdict>>;
}

pub(super) struct Matcher<T> {
    context: Arc<Context>,
    pub right: Arc<IndexedRows<T>>,
    searcher: Searcher,
    walk: Walk,
    test: Option<Box<dyn PairTest>>,
}

impl<T: Time> Matcher<T> {
    pub fn new(context: &Arc<Context>, right: Arc<IndexedRows<T>>) -> Result<Self> {
        let searcher = Searcher::new(&context.pool, &right.index, context.spec.comparison)?;
        let test = context.spec.predicate.as_ref().map(|predicate| predicate.new_test()).transpose()?;
        Ok(Self { context: context.clone(), right, searcher, walk: Walk::default(), test })
    }

    /// For each left row, given its search columns, a right row or a number that is no row.
    pub fn find(&mut self, search: &[Column]) -> Result<Vec<u32>> {
        let (Context { pool, spec }, IndexedRows { index, store }) = (&*self.context, &*self.right);
        let points = spec.points(search);
        let Some(test) = &mut self.test else { return Ok(self.searcher.nearest_rows(index, &points)) };
        let (left_tested, right_tested) = (&search[..spec.left.tested.len()], stored_tested(spec));
        self.walk.run(&mut self.searcher, index, &points, |left, right| {
            pool.poll()?;
            test.judge(left.len(), &|pairs| {
                for (column, values) in Values::pick(left_tested, left).iter().enumerate() {
                    pairs.copy(column, &values.column())?;
                }
                store.write(right_tested.iter().copied(), right, pairs, left_tested.len())
            })
        })
    }
}
