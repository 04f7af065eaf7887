//! Fewer rows for an ordered node whose times repeat, as dates do.
//!
//! ```text
//! Times       the rows of one key and time become one row
//! Intervals   the intervals of one key become the disjoint segments between their ends:   [1, 6) a    [1, 4) a
//!                                                                                         [4, 9) b    [4, 6) a + b
//!                                                                                                     [6, 9) b
//! ```
//!
//! Either way a parent row finds the same states in what comes out as in what went in. So a thread may give out what it
//! has at any moment, and nothing further on knows that rows were merged.

use super::Scope;
use super::accumulate::{Additions, table_key_words};
use crate::aggjoin::aggregates::wide;
use crate::aggjoin::edges::Batch;
use crate::aggjoin::plan::{Node, Repeats};
use crate::column::{BATCH_ROWS, Kind, SIGN_BIT, select};
use crate::error::Result;
use crate::host::Buffer;
use crate::keys::{KeyColumn, KeyFormat, KeyTable, Numbering};
use crate::words::WordColumns;

/// Larger tables would leave the cache, and merging would then cost as much as the sorting that it saves.
const MOST_BYTES: usize = 8 << 20;

/// Takes rows as [`ordered_rows`](crate::aggjoin::edges::ordered_rows) gives them.
pub type Output<'o> = &'o mut dyn FnMut(&WordColumns) -> Result<()>;

/// One thread's rows, by the number of their key and by time.
pub struct Merger {
    repeats: Repeats,
    keys: Numbering,
    /// The rows by their time, or the intervals by their start.
    begun: KeyTable,
    /// The intervals by the first start that lies beyond their end.
    ended: KeyTable,
    most_bytes: usize,
}

impl Merger {
    pub fn new(scope: Scope, repeats: Repeats) -> Result<Self> {
        let Scope { context, node, formats } = scope;
        let format = KeyFormat::new(vec![KeyColumn { kind: Kind::I64, nullable: false }; 2]);
        let table = || -> Result<_> {
            let table = KeyTable::new(&context.pool, &format, node.states.words(), node.expected.table_rows)?;
            Ok(table.with_states(&node.states).expecting(0, node.expected.table_rows, None))
        };
        Ok(Self {
            repeats,
            keys: Numbering::new(&context.pool, &formats.table, 0)?,
            begun: table()?,
            ended: table()?,
            most_bytes: context.limits.table_limit(MOST_BYTES).min(MOST_BYTES),
        })
    }

    /// Takes a batch that has passed every probe, but for the rows that it returns.
    pub fn add<'a>(&mut self, scope: Scope, batch: &Batch<'a>, output: Output) -> Result<Option<Batch<'a>>> {
        let times = |axis: usize| scope.node.axes[axis].axis.store(batch.times(scope.node.axes[axis].time.input));
        let (starts, ends) = (times(0), (scope.node.axes.len() > 1).then(|| times(1)));
        let beyond = if let Repeats::Intervals { beyond } = self.repeats { beyond } else { 0 };
        // A time within this margin of either end of its type could not be moved by `beyond`.
        let safe = beyond.unsigned_abs() + 1..u64::MAX - beyond.unsigned_abs();
        let is_safe = |row: usize| {
            ends.as_ref().is_none_or(|ends| {
                safe.contains(&starts.values[row]) & (safe.contains(&ends.values[row]) | (ends.values[row] == u64::MAX))
            })
        };
        let presence = || [&starts].into_iter().chain(&ends).filter_map(|times| times.presence.as_deref());
        let is_taken = |row: usize| is_safe(row) & presence().all(|flags| flags[row] != 0);
        if presence().next().is_some() || !(0..batch.rows).fold(true, |all, row| all & is_safe(row)) {
            let taken = select(0..batch.rows, is_taken);
            if taken.len() < batch.rows {
                if !taken.is_empty() {
                    self.add(scope, &batch.select(&taken), output)?;
                }
                return Ok(Some(batch.select(&select(0..batch.rows, |row| !is_taken(row)))));
            }
        }

        let keys = scope.formats.table.complete(table_key_words(batch, scope.node.probes.len()));
        let numbers = if keys.is_empty() { vec![0; batch.rows] } else { self.keys.number(&keys)? };
        let by = |times: Vec<u64>| WordColumns::numbers([numbers[..].into(), times.into()]);
        let by_start = by(starts.values.iter().map(|time| time ^ SIGN_BIT).collect());
        if let Some(ends) = ends.as_ref().map(|ends| &*ends.values) {
            let next = |row: usize| ends[row].wrapping_add_signed(beyond);
            let closes = |row: usize| (ends[row] != u64::MAX) & (next(row) > starts.values[row]);
            add_where(scope, &mut self.begun, batch, by_start, |row| (ends[row] == u64::MAX) | closes(row))?;
            let by_end = by((0..batch.rows).map(|row| next(row) ^ SIGN_BIT).collect());
            add_where(scope, &mut self.ended, batch, by_end, closes)?;
        } else {
            add_where(scope, &mut self.begun, batch, by_start, |_| true)?;
        }
        if self.keys.bytes() + self.begun.bytes() + self.ended.bytes() > self.most_bytes {
            self.drain(scope, output)?;
        }
        Ok(None)
    }

    /// Gives out all that it has.
    pub fn drain(&mut self, scope: Scope, output: Output) -> Result<()> {
        let Self { repeats, keys, begun, ended, .. } = std::mem::replace(self, Self::new(scope, self.repeats)?);
        let Repeats::Intervals { beyond } = repeats else {
            return begun.scan(0..begun.slots()).try_for_each(|slots| {
                let found = begun.keys_at(&slots);
                let mut rows = keys_of(scope, &keys, &found[0]);
                rows.push(found[1].iter().map(|time| time ^ SIGN_BIT).collect::<Vec<_>>());
                rows.append(begun.states_at(&slots, 0..begun.state_words()));
                output(&rows)
            });
        };
        sweep(scope, [&begun, &ended], beyond, &mut |segments| {
            let mut rows = keys_of(scope, &keys, &segments[0]);
            rows.append(segments.view(1..segments.len()));
            output(&rows)
        })
    }
}

fn keys_of<'a>(scope: Scope, keys: &'a Numbering, numbers: &[u64]) -> WordColumns<'a> {
    if scope.formats.table.words() == 0 { WordColumns::new(numbers.len()) } else { keys.keys(numbers) }
}

fn add_where(
    scope: Scope,
    table: &mut KeyTable,
    batch: &Batch,
    keys: WordColumns,
    is_added: impl Fn(usize) -> bool,
) -> Result<()> {
    let mut add = |batch, keys| Additions::with_keys(scope, batch, keys).add_to(scope, table, usize::MAX).map(drop);
    if (0..batch.rows).fold(true, |all, row| all & is_added(row)) {
        return add(batch, keys);
    }
    let rows = select(0..batch.rows, is_added);
    add(&batch.select(&rows), keys.select(&rows))
}

/// Gives `| key's number | start | end | states |` for each segment in which some interval is open.
fn sweep(scope: Scope, tables: [&KeyTable; 2], beyond: i64, output: Output) -> Result<()> {
    // An event is the key's number, the time, which table it is in, and its slot there.
    let mut events = Buffer::<[u64; 4]>::new(&scope.context.pool);
    for (table, side) in tables.into_iter().zip(0..) {
        for slots in table.scan(0..table.slots()) {
            let keys = table.keys_at(&slots);
            for (row, event) in events.grow(slots.len())?.iter_mut().enumerate() {
                *event = [keys[0][row], keys[1][row] ^ SIGN_BIT, side, slots[row].into()];
            }
        }
    }
    events.sort_unstable();

    let mut totals = vec![0; scope.node.states.words()];
    let mut columns = vec![Vec::new(); 3 + totals.len()];
    for (index, &[number, time, side, slot]) in events.iter().enumerate() {
        let table = tables[side as usize];
        add_totals(scope.node, &mut totals, &table.rows()[slot as usize * table.stride()..], side == 1);
        let next = events.get(index + 1).filter(|next| next[0] == number).map(|next| next[1]);
        if totals[0] != 0 && next != Some(time) {
            let end = next.map_or(u64::MAX, |next| next.wrapping_add_signed(-beyond));
            columns.iter_mut().zip([number, time, end].iter().chain(&totals)).for_each(|(into, &word)| into.push(word));
        }
        if next.is_none() {
            totals.fill(0);
        }
        if columns[0].len() == BATCH_ROWS || index + 1 == events.len() && !columns[0].is_empty() {
            output(&WordColumns::numbers(columns.iter_mut().map(|words| std::mem::take(words).into())))?;
        }
    }
    Ok(())
}

/// Adds the states to the totals, or takes them away. Each is an integer of one word or two.
fn add_totals(node: &Node, totals: &mut [u64], states: &[u64], subtracts: bool) {
    for words in node.accumulations.iter().map(|accumulation| accumulation.words.clone()) {
        let read = |all: &[u64]| wide(all[words.start], if words.len() > 1 { all[words.start + 1] } else { 0 });
        let sum = read(totals).wrapping_add(if subtracts { read(states).wrapping_neg() } else { read(states) });
        totals[words].iter_mut().zip([sum as u64, (sum >> 64) as u64]).for_each(|(total, word)| *total = word);
    }
}
