//! The rows of an ordered node as one thread collects them: `| key | time on each axis | stored states |`.

use std::ops::Range;

use crate::aggjoin::edges::{Batch, nonzero};
use crate::aggjoin::plan::{Accumulation, Node};
use crate::column::{Column, Kind};
use crate::error::Result;
use crate::host::SharedPool;
use crate::keys::{KeyFormat, Keys};
use crate::ordered::{Log, Points, Zones};
use crate::rows::RowWriter;
use crate::text::Arena;
use crate::words::WordColumns;

pub struct OrderedWriter {
    pub(super) log: Log<u64>,
    /// The words that follow the first time.
    pub(super) words: RowWriter,
    /// Owns the long texts among those.
    pub(super) arena: Arena,
    key_words: usize,
    stored_words: usize,
    /// What a row needs for the zones of a second axis.
    zone_bytes: usize,
}

/// Whether each row's state is a count of one, and so is not stored.
fn counts_rows(node: &Node, accumulation: &Accumulation) -> bool {
    node.repeats.is_none() && accumulation.counts.is_empty() && accumulation.values.is_empty()
}

/// The rows of a batch that has passed every probe, less those that a NULL keeps from matching.
pub fn ordered_rows<'a>(
    batch: &'a Batch,
    keys: Keys<'a>,
    states: impl Fn(&Accumulation) -> WordColumns<'a>,
) -> WordColumns<'a> {
    let (node, mut rows, mut usable) = (batch.node(), keys, None::<Vec<u64>>);
    for planned in &node.axes {
        let times = planned.axis.store(batch.times(planned.time.input));
        if let Some(presence) = times.presence {
            let usable = usable.get_or_insert_with(|| vec![1; batch.rows]);
            usable.iter_mut().zip(&*presence).for_each(|(usable, present)| *usable &= present);
        }
        rows.push(times.values);
    }
    for accumulation in node.accumulations.iter().filter(|accumulation| !counts_rows(node, accumulation)) {
        let mut states = states(accumulation);
        accumulation.kind.state().widen(&mut states);
        rows.append(states);
    }
    usable.and_then(|flags| nonzero(&flags)).map(|kept| rows.select(&kept)).unwrap_or(rows)
}

/// The stored words of each term. They are empty for one that [counts rows](counts_rows).
pub(super) fn stored_words(node: &Node) -> Vec<Range<usize>> {
    let mut next = node.axes.len() - 1;
    let words = |accumulation: &Accumulation| {
        let start = next;
        next += if counts_rows(node, accumulation) { 0 } else { accumulation.words.len() };
        start..next
    };
    node.accumulations.iter().map(words).collect()
}

impl OrderedWriter {
    pub fn new(pool: &SharedPool, node: &Node, format: &KeyFormat) -> Result<Self> {
        let stored_words = stored_words(node).last().expect("there is a weight").end;
        Ok(Self {
            log: Log::new(pool, format)?,
            words: RowWriter::new(pool, &vec![Kind::U64; stored_words]),
            arena: Arena::new(pool),
            key_words: format.words(),
            stored_words,
            zone_bytes: node.axes.get(1).map_or(0, |second| Zones::<u64>::bytes_per_place(&second.axis)),
        })
    }

    pub fn rows(&self) -> usize {
        self.log.rows()
    }

    /// The most memory that the rows need until they are a summary. Each word is then copied to its place, and a second
    /// axis has its zones.
    pub fn footprint(&self) -> usize {
        self.log.footprint()
            + self.words.footprint()
            + self.arena.bytes()
            + self.rows() * (8 * self.stored_words + self.zone_bytes.max(16))
    }

    /// Takes what [`ordered_rows`] gives.
    pub fn append(&mut self, rows: &WordColumns) -> Result<()> {
        let (times, stored) = (&*rows[self.key_words], rows.view(self.key_words + 1..rows.len()));
        assert_eq!(stored.len(), self.stored_words);
        let mut words = stored.to_vec();
        for &word in stored.layout().texts() {
            let tails = stored.texts(word).map(|text| Ok(self.arena.keep(text)?.words()[1]));
            words[word + 1] = tails.collect::<Result<_>>()?;
        }
        let columns: Vec<Column> = words.iter().map(|words| Column::of_numbers(Kind::U64, words, None)).collect();
        self.words.append(rows.rows, &columns)?;
        self.log.append(&Points::of(rows.view(0..self.key_words), times), Log::order_of(times)).map(drop)
    }
}
