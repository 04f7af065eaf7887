//! Rows that are in memory together, with their ids and indexes. If all rows fit, there is one cell.

use super::Context;
use super::ids::{Ids, drop_nulls};
use super::index::{Index, Source};
use super::store::{Batch, rows_in};
use crate::cycles::plan::{Plan, Step};
use crate::cycles::search::{Lists, Rows, Tasks, Walk};
use crate::cycles::shape::{Input, Output};
use crate::error::Result;
use crate::host::Buffer;
use crate::host::scheduler::Workers;
use crate::keys::{KeyFormat, Numbering};
use crate::rows::{ColumnReader, ColumnSink, RowStore, RowWriter, row_ranges};

/// A thread is given at least so many batches to read.
const FEWEST_STEP_BATCHES: usize = if cfg!(test) { 1 } else { 8 };

pub struct Cell {
    /// By domain.
    ids: Vec<Ids>,
    indexes: Vec<Index>,
    /// By trie.
    index_of: Vec<usize>,
    payloads: Vec<Option<RowStore>>,
    /// By relation, which of the `payloads` it has.
    load_of: Vec<usize>,
    pub tasks: Tasks,
}

/// Rows of one input, which several relations may share.
struct Load<'a> {
    input: &'a Input,
    batches: &'a [Batch],
    /// By key, its domain.
    domains: Vec<usize>,
    /// By key, each row's id.
    ids: Vec<Buffer<u32>>,
    /// By key, whether its ids were written while its domain was numbered.
    is_numbered: Vec<bool>,
    /// If there is a payload, each row's number in its store.
    numbers: Buffer<u32>,
}

impl Cell {
    /// `rows` has those of each relation.
    pub(super) async fn load(context: &Context, rows: &[&[Batch]], workers: &Workers) -> Result<Self> {
        let Context { plan, pool, .. } = context;
        let (mut loads, mut load_of) = (Vec::<Load>::new(), Vec::new());
        for (relation, &batches) in plan.shape.relations.iter().zip(rows) {
            let input = &plan.shape.inputs[relation.input];
            let same =
                loads.iter().position(|load| std::ptr::eq(load.batches, batches) && std::ptr::eq(load.input, input));
            load_of.push(same.unwrap_or(loads.len()));
            if same.is_none() {
                loads.push(Load {
                    input,
                    batches,
                    domains: relation.variables.iter().map(|&variable| plan.domain_of[variable]).collect(),
                    ids: input.keys.iter().map(|_| Buffer::unset(pool, rows_in(batches))).collect::<Result<_>>()?,
                    is_numbered: vec![false; input.keys.len()],
                    numbers: Buffer::unset(pool, if input.payload.is_empty() { 0 } else { rows_in(batches) })?,
                });
            }
        }
        let ids = number_domains(context, &mut loads, &load_of, workers).await?;
        let mut payloads = Vec::new();
        for load in &mut loads {
            payloads.push(load.read(context, &ids, workers).await?);
        }

        let (tries, mut indexes, mut index_of) = (&plan.program.tries, Vec::new(), Vec::new());
        for (number, trie) in tries.iter().enumerate() {
            let load = load_of[trie.relation];
            let same =
                tries[..number].iter().position(|other| other.form == trie.form && load_of[other.relation] == load);
            index_of.push(same.map_or(indexes.len(), |same| index_of[same]));
            if same.is_none() {
                let load = &loads[load];
                let keys =
                    load.ids.iter().zip(&load.domains).map(|(column, &domain)| (&**column, &ids[domain])).collect();
                indexes.push(
                    Index::build(pool, Source { keys, numbers: &load.numbers, form: &trie.form }, workers).await?,
                );
            }
        }
        let first_level = |step: &Step| match *step {
            Step::Open { level, variable, .. } if variable == plan.order[0] => {
                indexes[index_of[level.trie]].levels().next()
            }
            _ => None,
        };
        let levels: Vec<Lists> = plan.program.steps.iter().filter_map(first_level).collect();
        let tasks = Tasks::new(pool, &levels, workers.threads(), Walk::second_loop(plan).is_some())?;
        Ok(Self { ids, indexes, index_of, payloads, load_of, tasks })
    }

    pub fn ids(&self, plan: &Plan, variable: usize) -> &Ids {
        &self.ids[plan.domain_of[variable]]
    }

    pub fn levels(&self, trie: usize) -> impl ExactSizeIterator<Item = Lists<'_>> {
        self.indexes[self.index_of[trie]].levels()
    }

    pub fn index_count(&self) -> usize {
        self.indexes.len()
    }

    /// Gives a sink the plan's outputs for these rows, and then their weights.
    pub fn write(&self, plan: &Plan, rows: &Rows, sink: &mut dyn ColumnSink) -> Result<()> {
        for (target, output) in plan.shape.outputs.iter().enumerate() {
            match *output {
                Output::Key { variable, column } => {
                    let (_, ids) = rows.ids.iter().find(|(own, _)| *own == variable).expect("it is shown");
                    self.ids(plan, variable).write(column, ids, sink, target)?;
                }
                Output::Payload { relation, column } => {
                    let at = plan.program.rows.iter().position(|&(own, _)| own == relation).expect("its rows come out");
                    let store = self.payloads[self.load_of[relation]].as_ref().expect("it has a payload");
                    store.write([column], &rows.numbers[at], sink, target)?;
                }
            }
        }
        let target = plan.shape.outputs.len();
        sink.room(target, rows.weights.len())?.copy_from_slice(bytemuck::cast_slice(&rows.weights));
        sink.finish(target, rows.weights.len(), None)
    }
}

/// A value can join only if every relation of its variable has it. So a domain that is not dense numbers the values of
/// each variable's smallest relation, and the others look them up.
async fn number_domains(
    context: &Context,
    loads: &mut [Load<'_>],
    load_of: &[usize],
    workers: &Workers,
) -> Result<Vec<Ids>> {
    let Context { plan, pool, .. } = context;
    let rows: Vec<usize> = load_of.iter().map(|&load| loads[load].ids[0].len()).collect();
    let mut steps: Vec<_> =
        (0..plan.domains.len()).map(|domain| (domain, context.dense_extent(domain, &rows), Vec::new())).collect();
    for variable in (0..plan.order.len()).filter(|&variable| steps[plan.domain_of[variable]].1.is_none()) {
        let uses = plan.shape.uses(variable).map(|(relation, key)| (rows[relation], load_of[relation], key));
        let (_, load, key) = uses.min().expect("a variable is in a relation");
        loads[load].is_numbered[key] = true;
    }
    for load in loads {
        for (key, ids) in load.ids.iter_mut().enumerate().filter(|(key, _)| load.is_numbered[*key]) {
            steps[load.domains[key]].2.push((load.input, load.batches, key, &mut **ids));
        }
    }
    workers
        .map(steps, |(domain, extent, columns)| {
            let domain = &plan.domains[domain];
            if let Some(extent) = extent {
                return Ok(Ids::Offsets {
                    least: extent.0[0],
                    count: extent.width() as usize,
                    kind: domain.columns[0].kind,
                });
            }
            let (format, mut reader) = (KeyFormat::new(domain.columns.clone()), ColumnReader::new(pool));
            let mut numbering = Numbering::new(pool, &format, 0)?;
            for (input, batches, key, mut rest) in columns {
                for batch in batches {
                    let columns = &reader.read(&batch.keys, &input.key_kinds(), batch.rows)?[input.columns_of(key)];
                    let ids = rest.split_off_mut(..batch.rows).expect("each row has an id");
                    let numbers = numbering.number(&format.encode(batch.rows, columns))?;
                    ids.iter_mut().zip(numbers).for_each(|(id, number)| *id = number as u32);
                    drop_nulls(&domain.columns, columns, ids);
                }
            }
            Ids::numbered(pool, numbering, domain.is_ordered)
        })
        .await
}

impl Load<'_> {
    /// Finds the ids that are still missing, and returns the payload.
    async fn read(&mut self, context: &Context, ids: &[Ids], workers: &Workers) -> Result<Option<RowStore>> {
        let (pool, input, kinds) = (&context.pool, self.input, self.input.key_kinds());
        let shares: Vec<&[Batch]> =
            self.batches.chunks(self.batches.len().div_ceil(workers.threads()).max(FEWEST_STEP_BATCHES)).collect();
        if !input.payload.is_empty() {
            let ranges = row_ranges(shares.iter().map(|share| rows_in(share)))?;
            self.numbers.iter_mut().zip(ranges.into_iter().flatten()).for_each(|(kept, number)| *kept = number);
        }
        let mut rests: Vec<(usize, &mut [u32])> =
            self.ids.iter_mut().map(|ids| &mut **ids).enumerate().filter(|(key, _)| !self.is_numbered[*key]).collect();
        let mut steps = Vec::new();
        for share in shares {
            let own = rests
                .iter_mut()
                .map(|(key, rest)| (*key, rest.split_off_mut(..rows_in(share)).expect("each row has an id")));
            steps.push((share, own.collect::<Vec<_>>()));
        }
        let domains = &self.domains;
        let read = |(share, mut missing): (&[Batch], Vec<(usize, &mut [u32])>)| {
            let (mut reader, mut writer) = (ColumnReader::new(pool), RowWriter::new(pool, &input.payload));
            for batch in share {
                let columns = reader.read(&batch.keys, if missing.is_empty() { &[] } else { &kinds }, batch.rows)?;
                for (key, rest) in &mut missing {
                    let found = rest.split_off_mut(..batch.rows).expect("each row has an id");
                    ids[domains[*key]].find(&input.keys[*key], &columns[input.columns_of(*key)], found);
                }
                writer.append(batch.rows, &reader.read(&batch.payload, &input.payload, batch.rows)?)?;
            }
            Ok(writer)
        };
        let writers = workers.map(steps, read).await?;
        (!input.payload.is_empty()).then(|| RowStore::new(writers)).transpose()
    }
}
