//! One probe: a batch looks up a child's summary, loses the rows that do not join, and gains the child's columns.

use std::sync::Arc;

use super::batch::{Batch, nonzero};
use super::entries::Entries;
use super::expand::{Expansion, expand};
use super::{Ordered, Summary};
use crate::aggjoin::query::JoinKind;
use crate::column::{gather, select};

/// What a probe finds of its child.
#[derive(Clone, Default)]
pub struct Lookup {
    /// One of these two, as the child's offer says; or neither, if the child does not fit in memory.
    pub summary: Option<Arc<Summary>>,
    pub ordered: Option<Arc<Ordered>>,
    /// What a miss stands for, under a LEFT join.
    pub null_entry: Option<Arc<Entries>>,
}

pub enum Probed<'a> {
    Nothing,
    Rows(Batch<'a>),
    /// Some rows have several partners, so there may be more than a batch of pairs.
    Lists(Expansion<'a>),
}

/// Takes the batch through its node's probe number `stage`.
pub fn probe<'a>(
    mut batch: Batch<'a>,
    stage: usize,
    child: &'a Summary,
    null_entry: Option<&'a Entries>,
) -> Probed<'a> {
    let (probe, index) = (&batch.node().probes[stage], child.index());
    let mut hits = index.find(&batch.keys(&probe.keys, index.format()));
    // The first word of an index row is a weight or a list's length. Either is zero exactly for a miss.
    let mut partners = index.words_at(&hits, 0);
    if let Some(allowed) = batch.product(&probe.required) {
        partners.iter_mut().zip(&*allowed).for_each(|(partners, &allowed)| *partners &= allowed.wrapping_neg());
    }
    batch.forget_before(stage + 1);
    let kept = match probe.kind {
        JoinKind::Inner | JoinKind::Semi => nonzero(&partners),
        JoinKind::Anti => Some(select(0..batch.rows, |row| partners[row] == 0)),
        JoinKind::Left => None,
    };
    if let Some(kept) = &kept {
        if kept.is_empty() {
            return Probed::Nothing;
        }
        batch = batch.select(kept);
    }
    if !probe.kind.passes_columns() {
        return Probed::Rows(batch);
    }
    if let Some(kept) = &kept {
        (hits, partners) = (hits.select(kept), gather(&partners, kept));
    }
    match child {
        Summary::Keyed(keyed) => {
            keyed.attach(probe, null_entry, &mut batch, &hits, partners);
            Probed::Rows(batch)
        }
        Summary::Listed(listed) => expand(probe, listed, null_entry, batch, &hits, &partners),
    }
}
