//! What an ASOF join asks for, and the columns in which its rows arrive.

use std::sync::Arc;

use super::Predicate;
use crate::column::{Column, Kind};
use crate::error::Result;
use crate::host::SharedPool;
use crate::keys::KeyFormat;
use crate::ordered::{Points, Ties, Time};
use crate::rows::{Values, columns_of};

/// The inequality, read as `left.time OP right.time`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// `<=` or `<`: the match is the earliest right row that qualifies, and of ties the first. Otherwise it is the
    /// latest, and of ties the last.
    pub forward: bool,
    pub strict: bool,
}

impl Comparison {
    /// The same inequality, read from the right side.
    pub fn mirrored(self) -> Self {
        Self { forward: !self.forward, ..self }
    }

    /// The match is just before the boundary at which a left time cuts its run, or going forward just after it.
    pub(super) fn ties(self) -> Ties {
        if self.forward == self.strict { Ties::BeforeBoundary } else { Ties::AfterBoundary }
    }
}

/// A side has *output* columns, which are in the result, and *search* columns, which decide the match. Those are the
/// ones that the extra predicate tests, then the keys, and last the time.
#[derive(Clone, Default)]
pub struct Side {
    pub output: Vec<Kind>,
    pub tested: Vec<Kind>,
    /// Whether a row without a partner is in the result.
    pub is_outer: bool,
}

/// The result has the left's output columns and then the right's.
#[derive(Clone)]
pub struct Spec {
    pub keys: KeyFormat,
    pub time: Kind,
    pub comparison: Comparison,
    pub left: Side,
    pub right: Side,
    /// For each tested right column, the output column that has the same values, if any. It is then stored once.
    pub tested_outputs: Vec<Option<usize>>,
    pub predicate: Option<Arc<dyn Predicate>>,
    /// Whether the rows of a spilled join must still come out in the order of the left input.
    pub keeps_order: bool,
}

impl Spec {
    pub(super) fn key_kinds(&self) -> Vec<Kind> {
        self.keys.columns().iter().map(|key| key.kind).collect()
    }

    pub(crate) fn search_kinds(&self, side: &Side) -> Vec<Kind> {
        [&side.tested[..], &self.key_kinds(), &[self.time]].concat()
    }

    pub(crate) fn points<'a, T: Time>(&self, search: &[Column<'a>]) -> Points<'a, T> {
        Points::new(&self.keys, search)
    }

    /// The keys among the search columns.
    pub(crate) fn key_columns<'a, 'c>(&self, search: &'a [Column<'c>]) -> &'a [Column<'c>] {
        &search[search.len() - 1 - self.keys.columns().len()..search.len() - 1]
    }
}

/// What every part of one join needs.
pub(crate) struct Context {
    pub pool: SharedPool,
    pub spec: Spec,
}

impl Context {
    pub fn new(pool: &SharedPool, spec: Spec) -> Arc<Self> {
        assert!(spec.time != Kind::Text && spec.tested_outputs.len() == spec.right.tested.len());
        Arc::new(Self { pool: pool.clone(), spec })
    }
}

/// A batch of one side's rows.
#[derive(Clone, Copy)]
pub struct SideRows<'a> {
    pub count: usize,
    pub output: &'a [Column<'a>],
    pub search: &'a [Column<'a>],
}

impl SideRows<'_> {
    /// Calls `visit` with the rows that have these numbers, which ascend.
    pub(crate) fn with_picked<R>(self, rows: &[u32], visit: impl FnOnce(SideRows) -> Result<R>) -> Result<R> {
        if rows.len() == self.count {
            return visit(self);
        }
        let (output, search) = (Values::pick(self.output, rows), Values::pick(self.search, rows));
        visit(SideRows { count: rows.len(), output: &columns_of(&output), search: &columns_of(&search) })
    }
}
