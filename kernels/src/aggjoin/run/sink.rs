//! One thread's work on one node: probe each child in turn, then accumulate.
//!
//! A child whose summary does not fit in memory cannot be probed yet. The batch is then put aside as it stands,
//! partitioned by that child's key, and later taken up again at that probe, with one shard of the summary loaded.

use std::sync::Arc;

use super::accumulate::Additions;
use super::bypass::{Bypass, BypassWriter};
use super::coding::Coding;
use super::input_codes::InputCodes;
use super::ordered::Collector;
use super::outer_product::accumulate_runs;
use super::shared::{Accumulator, Shared};
use super::{Context, Scope};
use crate::aggjoin::edges::{
    Batch, Block, Entries, Expansion, Lookup, OrderedSearch, Probed, Selection, Summary, nonzero, probe,
};
use crate::aggjoin::plan::Offer;
use crate::column::{Column, Kind};
use crate::error::Result;
use crate::keys::KeyTable;
use crate::words::WordColumns;

pub struct Sink {
    context: Arc<Context>,
    pub(super) node: usize,
    shared: Arc<Shared>,
    /// What each probe finds of its child.
    pub(super) lookups: Vec<Lookup>,
    /// For each probe, the search of its child if that is ordered and in memory.
    pub(super) searches: Vec<Option<OrderedSearch>>,
    /// Takes the place of the accumulator if the node is ordered.
    pub(super) collector: Option<Collector>,
    /// Takes the place of the accumulator until it is abandoned.
    bypass: Option<BypassWriter>,
    /// If some groups are codes, the table that accumulates by those.
    coded: Option<(Coding, KeyTable)>,
    /// Whether it is still to be seen which inputs come as dictionaries.
    awaits_dictionaries: bool,
    pub(super) accumulator: Accumulator,
    /// The rows that it has read since it was last combined.
    pub(super) rows: usize,
}

/// A sink, borrowed so that batches can refer to its node and its children while its tables change.
pub(super) struct Pipeline<'a> {
    /// The scope of the batches, which has the coding applied.
    pub scope: Scope<'a>,
    /// The scope of the accumulator, whose keys hold the groups themselves.
    uncoded: Scope<'a>,
    shared: &'a Shared,
    lookups: &'a [Lookup],
    searches: &'a mut [Option<OrderedSearch>],
    collector: Option<&'a mut Collector>,
    bypass: Option<&'a mut BypassWriter>,
    coded: Option<(&'a Coding, &'a mut KeyTable)>,
    accumulator: &'a mut Accumulator,
}

impl Sink {
    pub(super) fn new(context: Arc<Context>, node: usize, shared: Arc<Shared>, lookups: Vec<Lookup>) -> Result<Self> {
        let scope = context.scope(node);
        let search = |lookup: &Lookup| lookup.ordered.clone().map(|child| OrderedSearch::new(&context.pool, child));
        let searches = lookups.iter().map(|lookup| search(lookup).transpose()).collect::<Result<_>>()?;
        let collector = (scope.node.offer == Offer::Ordered).then(|| Collector::new(scope)).transpose()?;
        // Rows that are put aside may be taken up by another thread, which has other codes.
        let defers = lookups.iter().any(|lookup| lookup.summary.is_none() && lookup.ordered.is_none());
        let bypass = if defers { None } else { shared.bypass(scope)? };
        let mut sink = Self {
            awaits_dictionaries: !defers && collector.is_none(),
            accumulator: Accumulator::new(scope)?,
            context,
            node,
            shared,
            lookups,
            searches,
            collector,
            bypass: None,
            coded: None,
            rows: 0,
        };
        sink.code(Vec::new(), bypass).map(|()| sink)
    }

    /// Begins to work with the codes of the children, and of these `inputs`.
    fn code(&mut self, inputs: Vec<InputCodes>, bypass: Option<Arc<Bypass>>) -> Result<()> {
        self.pipeline().decode()?;
        let scope = self.context.scope(self.node);
        let with_table = |coding: Coding| coding.apply(scope).new_table().map(|table| (coding, table));
        self.coded = Coding::new(scope, &self.lookups, inputs).map(with_table).transpose()?;
        let scope = self.coded.as_ref().map_or(scope, |(coding, _)| coding.apply(scope));
        self.bypass = bypass.map(|bypass| BypassWriter::new(scope, bypass)).transpose()?;
        Ok(())
    }

    /// Codes the keys and groups that the first batch has as dictionaries, until one of them proves to have many values. If each
    /// row is paired with a list of codes, any group of texts is worth coding.
    fn choose_codes(&mut self, dictionaries: &[Selection]) -> Result<()> {
        let is_full = self.coded.iter().flat_map(|(coding, _)| &coding.inputs).any(InputCodes::is_full);
        let scope = self.context.scope(self.node);
        let is_coded_list = |summary: &Summary| matches!(summary, Summary::Listed(_)) && summary.dictionary().is_some();
        let pays = |&input: &usize| {
            // A bypass takes the key as it is.
            let is_group = scope.node.group_inputs.contains(&input);
            (is_group || self.bypass.is_none()) && dictionaries.iter().any(|selection| selection.input == input)
                || is_group
                    && scope.node.inputs[input].kind == Kind::Text
                    && self.lookups.iter().filter_map(|lookup| lookup.summary.as_deref()).any(is_coded_list)
        };
        let new = (0..scope.node.host_inputs()).filter(|_| self.awaits_dictionaries).filter(pays);
        let new = new.filter_map(|input| InputCodes::new(scope, input).transpose());
        let inputs = new.collect::<Result<Vec<_>>>()?;
        self.awaits_dictionaries = false;
        if is_full || !inputs.is_empty() {
            self.code(inputs, self.bypass.as_ref().map(BypassWriter::bypass))
        } else {
            Ok(())
        }
    }

    pub(super) fn pipeline(&mut self) -> Pipeline<'_> {
        let uncoded = self.context.scope(self.node);
        let coded = self.coded.as_mut().map(|(coding, table)| (&*coding, table));
        let scope = coded.as_ref().map_or(uncoded, |&(coding, _)| coding.apply(uncoded));
        Pipeline {
            scope,
            uncoded,
            shared: &self.shared,
            lookups: &self.lookups,
            searches: &mut self.searches,
            collector: self.collector.as_mut(),
            bypass: self.bypass.as_mut().filter(|writer| !writer.is_abandoned()),
            coded,
            accumulator: &mut self.accumulator,
        }
    }

    /// Takes one column for each of the leaf's inputs, some of which may be `dictionaries`.
    pub fn push(&mut self, rows: usize, inputs: &[Column], dictionaries: &[Selection]) -> Result<()> {
        self.rows += rows;
        self.choose_codes(dictionaries)?;
        let selection = |input: usize| dictionaries.iter().find(|selection| selection.input == input);
        let mut codes = vec![None; inputs.len()];
        for own in self.coded.iter_mut().flat_map(|(coding, _)| &mut coding.inputs) {
            codes[own.input] = Some(own.encode(&inputs[own.input], selection(own.input))?);
        }
        let mut pipeline = self.pipeline();
        let mut batch = Batch::new(pipeline.scope.node, rows);
        assert_eq!(inputs.len(), batch.node().host_inputs());
        for (input, codes) in codes.into_iter().enumerate() {
            let selected = selection(input).map(|selection| selection.rows);
            match codes {
                Some(codes) => batch.set_codes(input, codes, &inputs[input], selected),
                None => batch.set_input(input, &inputs[input], selected),
            }
        }
        batch.set_tile();
        let kept = batch.product(&pipeline.scope.node.required).and_then(|flags| nonzero(&flags));
        batch.forget_before(0);
        if let Some(kept) = kept {
            batch = batch.select(&kept);
        }
        if batch.rows == 0 { Ok(()) } else { pipeline.run(0, batch) }
    }

    /// Takes up rows that were put aside at probe `stage`. There is a `block` if that probe's child is ordered.
    pub(super) fn resume(&mut self, stage: usize, mut rows: WordColumns, block: Option<Block>) -> Result<()> {
        let mut pipeline = self.pipeline();
        let mut batch = Batch::new(pipeline.scope.node, rows.rows);
        for columns in pipeline.scope.node.live_columns(stage).into_iter().rev() {
            batch.fill(columns.start, rows.split_off(rows.len() - columns.len()));
        }
        if block.is_some() { pipeline.search(stage, batch, block) } else { pipeline.run(stage, batch) }
    }
}

impl Pipeline<'_> {
    /// Takes a batch from probe `stage` on, to the table.
    pub fn run(&mut self, stage: usize, batch: Batch) -> Result<()> {
        let Some(lookup) = self.lookups.get(stage) else { return self.accumulate(&batch) };
        if self.searches[stage].is_some() {
            return self.search(stage, batch, None);
        }
        let Some(summary) = &lookup.summary else { return self.defer(stage, &batch) };
        match probe(batch, stage, summary, lookup.null_entry.as_deref()) {
            Probed::Nothing => Ok(()),
            Probed::Rows(batch) => self.run(stage + 1, batch),
            Probed::Lists(expansion) if stage + 1 == self.lookups.len() && self.accumulate_runs(&expansion)? => Ok(()),
            Probed::Lists(mut expansion) => expansion.try_for_each(|pairs| {
                self.scope.context.pool.poll()?;
                self.run(stage + 1, pairs)
            }),
        }
    }

    /// As [`run`](Self::run), where the child of probe `stage` is ordered.
    fn search(&mut self, stage: usize, batch: Batch, block: Option<Block>) -> Result<()> {
        let mut search = self.searches[stage].take().expect("the child is in memory");
        let (child, null_entry) =
            (self.scope.context.scope(self.scope.node.probes[stage].child), &self.lookups[stage].null_entry);
        let next = &mut |batch: Batch| self.run(stage + 1, batch);
        let result = search.probe(batch, stage, (child.node, child.formats), null_entry.as_deref(), block, next);
        self.searches[stage] = Some(search);
        result
    }

    /// Passes on whatever the thread has gathered in tables that are only its own.
    pub fn flush(&mut self) -> Result<()> {
        self.collector.iter_mut().try_for_each(|collector| collector.flush(self.scope, self.shared))?;
        self.decode()
    }

    /// Moves what was accumulated by codes to the accumulator.
    fn decode(&mut self) -> Result<()> {
        let Some((coding, table)) = &mut self.coded else { return Ok(()) };
        coding.drain(self.uncoded, table, |entries| self.accumulator.add(self.uncoded, self.shared, entries))
    }

    fn accumulate(&mut self, batch: &Batch) -> Result<()> {
        if let Some(collector) = &mut self.collector {
            return collector.add(self.scope, self.shared, batch);
        }
        if let Some(writer) = &mut self.bypass {
            let refused = writer.add(self.scope, self.coded.as_ref().map(|&(coding, _)| coding), batch)?;
            if refused.is_empty() {
                return Ok(());
            }
            self.bypass = None;
            return self.accumulate(&batch.select(&refused));
        }
        let rows = Additions::of_batch(self.scope, batch);
        while let Some((_, table)) = &mut self.coded {
            if rows.add_to(self.scope, table, self.accumulator.limit / 2)? {
                return Ok(());
            }
            self.decode()?;
        }
        self.accumulator.add(self.scope, self.shared, &rows)
    }

    fn accumulate_runs(&mut self, expansion: &Expansion) -> Result<bool> {
        let into = |table: &mut KeyTable| accumulate_runs(&self.scope.context.pool, table, expansion);
        match &mut self.coded {
            _ if self.collector.is_some() || self.bypass.is_some() => Ok(false),
            Some((_, table)) => into(table),
            None => self.accumulator.with_table(self.scope, self.shared, into),
        }
    }

    fn defer(&mut self, stage: usize, batch: &Batch) -> Result<()> {
        let (probe, mut rows) = (&self.scope.node.probes[stage], WordColumns::new(batch.rows));
        self.scope.node.live_columns(stage).into_iter().for_each(|columns| rows.append(batch.view(columns)));
        let format = &self.scope.context.formats[probe.child].edge;
        self.shared.defer(self.scope, stage, &rows, &format.hashes(&batch.keys(&probe.keys, format)))
    }
}

/// The entry of the one row in which every column of this leaf, and of those below it, is NULL.
pub(super) fn null_entry(scope: Scope, lookups: &[Lookup], inputs: &[Column]) -> Result<Entries> {
    let mut batch = Batch::of_inputs(scope.node, 1, inputs);
    for (probe, lookup) in scope.node.probes.iter().zip(lookups) {
        if probe.kind.passes_columns() {
            let entry = lookup.null_entry.as_ref().expect("what lies below a LEFT join has its row of NULLs");
            batch.fill(probe.states.start, entry.view(0..1, 0..entry.layout().words()));
        }
        if let Some(column) = probe.matches {
            batch.set_counts(column, vec![0]);
        }
    }
    let Scope { context, node, formats } = scope;
    let mut table = KeyTable::new(&context.pool, &formats.table, node.states.words(), 0)?.with_states(&node.states);
    Additions::of_batch(scope, &batch).add_to(scope, &mut table, usize::MAX)?;
    Entries::single(&context.pool, table, formats.group_words.clone())
}
