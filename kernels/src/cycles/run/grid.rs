//! Joining more rows than fit in memory.
//!
//! Each variable's values are hashed into a few *parts*, and so each input falls into *pieces*, one for each
//! combination of parts of its keys. A choice of one part for each variable picks one piece of each relation, and every
//! row of the result has exactly one such choice. A piece that is still too large, as one with a much repeated row is,
//! is cut into *chunks*. A cell is a choice of parts, and one chunk of each relation's piece.

use std::ops::Range;
use std::sync::Mutex;

use super::Context;
use super::store::{Batch, BatchWriter};
use crate::column::BATCH_ROWS;
use crate::cycles::shape::Shape;
use crate::error::Result;
use crate::host::Reservation;
use crate::host::scheduler::{Workers, lock};
use crate::keys::KeyFormat;
use crate::rows::{ColumnReader, Values, columns_of};

/// With more pieces, a batch of one would have too few rows to be worth its upkeep.
const MOST_PIECES: usize = 64;
const MOST_CHOICES: usize = 1 << 16;
/// Hashing leaves some pieces this much larger than the mean.
const UNEVENNESS: f64 = 1.25;
/// The lists of batches count up to this part of the memory limit. They cannot spill, so more would fail the query.
const LISTS_DIVISOR: usize = 8;

pub struct Grid {
    parts: usize,
    /// By input and piece.
    pieces: Vec<Vec<Piece>>,
    /// The next cell: its choice of parts, and its number among the combinations of chunks.
    next: Mutex<(usize, u64)>,
    /// For the pieces' lists of batches, as each batch of an input becomes one for every piece.
    _lists: Reservation,
}

#[derive(Default)]
struct Piece {
    batches: Vec<Batch>,
    chunks: Vec<Range<usize>>,
}

/// The parts that bring an input of `rows` down to `cell_rows`, or as near as is practical. `writers` is the number of
/// pieces that can be written at once.
pub fn parts_for(shape: &Shape, rows: usize, cell_rows: usize, writers: usize) -> usize {
    let keys = shape.inputs.iter().map(|input| input.keys.len()).max().unwrap_or(0);
    let within =
        |parts: usize, exponent: usize, most: usize| parts.checked_pow(exponent as u32).is_some_and(|all| all <= most);
    let wanted = (UNEVENNESS * rows as f64 / cell_rows as f64).sqrt().ceil() as usize;
    let is_practical = |&parts: &usize| {
        within(parts, keys, writers.min(MOST_PIECES)) && within(parts, shape.values.len(), MOST_CHOICES)
    };
    (2..=wanted).take_while(is_practical).last().unwrap_or(1)
}

impl Grid {
    /// No chunk has more than `cell_rows`, unless it is one batch. At most `writers` pieces are written at once.
    pub(super) async fn new(
        context: &Context,
        inputs: Vec<Vec<Batch>>,
        [parts, cell_rows, writers]: [usize; 3],
        workers: &Workers,
    ) -> Result<Self> {
        let formats: Vec<KeyFormat> =
            context.plan.domains.iter().map(|domain| KeyFormat::new(domain.columns.clone())).collect();
        let pieces_of = |input: usize| parts.pow(context.plan.shape.inputs[input].keys.len() as u32);
        let list_bytes =
            |(input, batches): (usize, &Vec<Batch>)| size_of_val(&**batches).saturating_mul(pieces_of(input));
        let list_bytes = inputs.iter().enumerate().map(list_bytes).fold(0, usize::saturating_add);
        let _lists = Reservation::new(&context.pool, list_bytes.min(context.pool.limit() / LISTS_DIVISOR))?;
        let mut all = Vec::new();
        for (input, mut batches) in inputs.into_iter().enumerate() {
            let count = pieces_of(input);
            let steps = (writers / count).clamp(1, workers.threads());
            let shares =
                (1..=steps).rev().map(|left| batches.split_off(batches.len() - batches.len() / left)).collect();
            let mut pieces: Vec<Piece> = (0..count).map(|_| Piece::default()).collect();
            for written in workers.map(shares, |share| partition(context, input, share, &formats, parts)).await? {
                pieces.iter_mut().zip(written).for_each(|(piece, batches)| piece.batches.extend(batches));
            }
            pieces.iter_mut().for_each(|piece| piece.cut(cell_rows));
            all.push(pieces);
        }
        Ok(Self { parts, pieces: all, next: Mutex::new((0, 0)), _lists })
    }

    pub fn choices(&self, shape: &Shape) -> usize {
        self.parts.pow(shape.values.len() as u32)
    }

    /// The rows of each relation in a cell that no thread has taken yet.
    pub fn take(&self, shape: &Shape) -> Option<Vec<&[Batch]>> {
        let (choice, combination) = &mut *lock(&self.next);
        while *choice < self.choices(shape) {
            let part = |variable: usize| *choice / self.parts.pow(variable as u32) % self.parts;
            let mut rest = *combination;
            let chunks = shape.relations.iter().map(|relation| {
                let piece = relation.variables.iter().fold(0, |piece, &variable| piece * self.parts + part(variable));
                let Piece { batches, chunks } = &self.pieces[relation.input][piece];
                let chunk = rest.checked_rem(chunks.len() as u64)?;
                rest /= chunks.len() as u64;
                Some(&batches[chunks[chunk as usize].clone()])
            });
            if let Some(cell) = chunks.collect::<Option<_>>().filter(|_| rest == 0) {
                *combination += 1;
                return Some(cell);
            }
            (*choice, *combination) = (*choice + 1, 0);
        }
        None
    }

    pub fn progress(&self, shape: &Shape) -> f64 {
        lock(&self.next).0 as f64 / self.choices(shape) as f64
    }
}

impl Piece {
    fn cut(&mut self, most_rows: usize) {
        let mut rows = 0;
        for (number, batch) in self.batches.iter().enumerate() {
            rows += batch.rows;
            match self.chunks.last_mut() {
                Some(chunk) if rows <= most_rows => chunk.end += 1,
                _ => {
                    self.chunks.push(number..number + 1);
                    rows = batch.rows;
                }
            }
        }
    }
}

/// The batches of each piece. Those that are read are freed on the way.
fn partition(
    context: &Context,
    input: usize,
    batches: Vec<Batch>,
    formats: &[KeyFormat],
    parts: usize,
) -> Result<Vec<Vec<Batch>>> {
    let Context { plan, pool, .. } = context;
    if parts == 1 {
        return Ok(vec![batches]);
    }
    let relation = plan.shape.relations.iter().find(|relation| relation.input == input).expect("an input is used");
    let input = &plan.shape.inputs[input];
    let mut writers: Vec<_> = (0..parts.pow(input.keys.len() as u32)).map(|_| BatchWriter::new(pool)).collect();
    let (mut key_reader, mut payload_reader) = (ColumnReader::new(pool), ColumnReader::new(pool));
    for batch in batches {
        let keys = key_reader.read(&batch.keys, &input.key_kinds(), batch.rows)?;
        let payload = payload_reader.read(&batch.payload, &input.payload, batch.rows)?;
        let mut pieces = vec![0; batch.rows];
        for (key, &variable) in relation.variables.iter().enumerate() {
            let format = &formats[plan.domain_of[variable]];
            let words = format.encode(batch.rows, &keys[input.columns_of(key)]);
            let part = |hash: u64| (((hash >> 32) * parts as u64) >> 32) as usize;
            pieces
                .iter_mut()
                .zip(&*format.hashes(&words))
                .for_each(|(piece, &hash)| *piece = *piece * parts + part(hash));
        }
        let mut rows = vec![Vec::with_capacity(2 * BATCH_ROWS / writers.len()); writers.len()];
        pieces.into_iter().zip(0..).for_each(|(piece, row)| rows[piece].push(row));
        for (writer, rows) in writers.iter_mut().zip(rows) {
            let [keys, payload] = [&keys, &payload].map(|columns| Values::pick(columns, &rows));
            writer.write(rows.len(), &columns_of(&keys), &columns_of(&payload))?;
        }
    }
    writers.into_iter().map(BatchWriter::finish).collect()
}
