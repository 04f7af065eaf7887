//! One probe: a batch looks up a child's summary, loses the rows that do not join, and gains the child's columns.

use std::sync::Arc;

use super::Leaf;
use super::batch::{Batch, nonzero, unless_ones};
use super::expand::{Expansion, expand};
use super::summary::{Entries, LIST_LENGTH, Summary};
use crate::aggjoin::query::JoinKind;
use crate::column::{gather, select};

/// What a probe finds of its child.
#[derive(Clone, Default)]
pub struct Lookup {
    /// `None` if it does not fit in memory.
    pub summary: Option<Arc<Summary>>,
    pub null_entry: Option<Arc<Entries>>,
}

/// A child that is in memory.
#[derive(Clone, Copy)]
pub struct Child<'a> {
    pub summary: &'a Summary,
    /// What a miss stands for, under a LEFT join.
    pub null_entry: Option<&'a Entries>,
}

pub enum Probed<'a> {
    Nothing,
    Rows(Batch<'a>),
    /// Some rows have several partners, so there may be more than a batch of pairs.
    Lists(Expansion<'a>),
}

impl Lookup {
    pub fn child(&self) -> Option<Child<'_>> {
        let summary = self.summary.as_deref()?;
        let coded_null = summary.dictionary.as_ref().and_then(|dictionary| dictionary.null_entry.as_ref());
        Some(Child { summary, null_entry: coded_null.or(self.null_entry.as_deref()) })
    }
}

impl<'a> Child<'a> {
    /// By shard, and then the null entry.
    pub fn lists(self) -> Vec<&'a Entries> {
        self.summary.lists.iter().chain(self.null_entry).collect()
    }
}

/// Takes the batch through probe `stage` of the leaf.
pub fn probe<'a>(leaf: Leaf, stage: usize, child: Child, mut batch: Batch<'a>) -> Probed<'a> {
    let (node, probe) = (leaf.node, &leaf.node.probes[stage]);
    let mut hits = child.summary.find(&batch.keys(node, &probe.keys, &leaf.context.edge_formats[probe.child]));
    let mut weights = child.summary.index_words(&hits, LIST_LENGTH);
    if let Some(allowed) = batch.product(&probe.required) {
        weights.iter_mut().zip(&*allowed).for_each(|(weight, &allowed)| *weight &= allowed.wrapping_neg());
    }
    batch.forget_before(node, stage + 1);
    let kept = match probe.kind {
        JoinKind::Inner | JoinKind::Semi => nonzero(&weights),
        JoinKind::Anti => Some(select(0..batch.rows, |row| weights[row] == 0)),
        JoinKind::Left => None,
    };
    let filters_only = matches!(probe.kind, JoinKind::Semi | JoinKind::Anti);
    if let Some(kept) = kept {
        if kept.is_empty() {
            return Probed::Nothing;
        }
        batch = batch.select(&kept);
        if !filters_only {
            (hits, weights) = (hits.select(&kept), gather(&weights, &kept));
        }
    }
    if filters_only {
        return Probed::Rows(batch);
    }
    if !probe.carried.is_empty() {
        return expand(probe, child, batch, &hits, &weights);
    }
    let null_entry = child.null_entry.filter(|_| probe.kind == JoinKind::Left && weights.contains(&0));
    let or_null = |mut words: Vec<u64>, weights: &[u64], word: usize| {
        if let Some(null) = null_entry.map(|entry| entry.columns[word][0]) {
            words.iter_mut().zip(weights).for_each(|(word, &weight)| *word = if weight == 0 { null } else { *word });
        }
        words
    };
    for (word, column) in probe.states.clone().enumerate().skip(1) {
        batch.columns[column] = Some(or_null(child.summary.index_words(&hits, word), &weights, word).into());
    }
    if let Some(column) = probe.matches.filter(|&column| node.last_use[column].is_some()) {
        batch.columns[column] = Some(weights.clone().into());
    }
    if null_entry.is_some() {
        weights.iter_mut().for_each(|weight| *weight = (*weight).max(1));
    }
    batch.columns[probe.states.start] = unless_ones(weights);
    Probed::Rows(batch)
}
