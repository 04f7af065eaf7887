//! Rewrites a side partition by partition. Each step loads as many consecutive rows as fit in memory, so that what it
//! writes for one partition is not tiny, however many partitions there are.

use super::{Router, Splitters};
use crate::asof::memory::ExternalPlan;
use crate::asof::output::Progress;
use crate::asof::pieces::{Piece, PieceReader, PieceWriter, cut};
use crate::asof::spec::Context;
use crate::asof::{Side, SideRows};
use crate::column::{BATCH_ROWS, Column, Kind};
use crate::error::Result;
use crate::host::scheduler::Workers;
use crate::ordered::{Points, Time};
use crate::rows::{RowStore, RowWriter, columns_of};

/// While a row is routed it has a partition, a place in the new order and perhaps a number, beside its columns.
const ROUTING_BYTES: u64 = 16;

/// The pieces of each partition, in input order. One more list at the end has the rows that cannot match, if the side
/// is an outer one.
pub(crate) type Routed = Vec<Vec<Piece>>;

#[derive(Clone, Copy)]
pub(crate) struct Routing<'a> {
    pub splitters: &'a Splitters,
    pub plan: ExternalPlan,
    pub workers: &'a Workers,
    pub progress: &'a Progress,
}

/// Where the output columns of the routed rows come from.
#[derive(Clone, Copy, PartialEq)]
enum Carried {
    Own,
    /// There is one, the row's number, which counts on from its piece's `first`.
    Number,
}

impl Routing<'_> {
    pub async fn right<T: Time>(self, context: &Context, pieces: Vec<Piece>) -> Result<Routed> {
        let place = |points: &Points<T>, piece: &Piece| {
            self.splitters.place_right(&context.spec.keys, points, piece.order, piece.first)
        };
        self.route(context, &context.spec.right, Carried::Own, pieces, &place).await
    }

    pub async fn left<T: Time>(self, context: &Context, pieces: Vec<Piece>) -> Result<Routed> {
        self.left_as::<T>(context, Carried::Own, pieces).await
    }

    /// As [`left`](Self::left), but each row has its number as its only output column.
    pub async fn left_numbers<T: Time>(self, context: &Context, pieces: Vec<Piece>) -> Result<Routed> {
        self.left_as::<T>(context, Carried::Number, pieces).await
    }

    async fn left_as<T: Time>(self, context: &Context, carried: Carried, pieces: Vec<Piece>) -> Result<Routed> {
        let place = |points: &Points<T>, _: &Piece| self.splitters.place_left(&context.spec.keys, points);
        self.route(context, &context.spec.left, carried, pieces, &place).await
    }

    async fn route<T: Time>(
        self,
        context: &Context,
        side: &Side,
        carried: Carried,
        pieces: Vec<Piece>,
        place: &Place<'_, T>,
    ) -> Result<Routed> {
        let weigh = |piece: &Piece| piece.bytes() + ROUTING_BYTES * piece.rows as u64;
        let share = self.plan.share_of(pieces.iter().map(weigh).sum());
        let step = |pieces| self.rewrite(context, side, carried, pieces, place);
        let mut routed = vec![Vec::new(); self.splitters.partitions() + 1];
        for piece in self.workers.map(cut(pieces, share, weigh), step).await?.into_iter().flatten() {
            routed[piece.order as usize].push(piece);
        }
        Ok(routed)
    }

    /// Returns new pieces, whose `order` is their partition.
    fn rewrite<T: Time>(
        self,
        context: &Context,
        side: &Side,
        carried: Carried,
        pieces: Vec<Piece>,
        place: &Place<T>,
    ) -> Result<Vec<Piece>> {
        let Context { pool, spec } = context;
        let (outputs, search_kinds) = (side.output.len(), spec.search_kinds(side));
        let mut reader =
            PieceReader::new(pool, if carried == Carried::Own { &side.output } else { &[] }, &search_kinds);
        let mut loaded = RowWriter::new(pool, &[&side.output[..], &search_kinds].concat());
        let mut router = Router::new(pool, self.splitters);
        for piece in pieces {
            reader.read(&piece, |rows| {
                router.push(&place(&spec.points(rows.search), &piece))?;
                if carried == Carried::Own {
                    return loaded.append(rows.count, &[rows.output, rows.search].concat());
                }
                let numbers = Vec::from_iter(piece.first..piece.first + rows.count as u64);
                loaded.append(rows.count, &[&[Column::of_numbers(Kind::U64, &numbers, None)], rows.search].concat())
            })?;
            self.progress.add(piece.rows);
        }
        router.finish()?;

        let (store, mut writer) = (RowStore::new(vec![loaded])?, PieceWriter::new(pool));
        for partition in 0..self.splitters.partitions() + usize::from(side.is_outer) {
            for rows in router.rows(partition).chunks(BATCH_ROWS) {
                pool.poll()?;
                let values = store.values_of(0..outputs + search_kinds.len(), rows);
                let columns = columns_of(&values);
                let (output, search) = columns.split_at(outputs);
                writer.append(SideRows { count: rows.len(), output, search }, partition as u64)?;
            }
        }
        writer.finish()
    }
}

/// Gives the partition of each row of a piece.
type Place<'a, T> = dyn Fn(&Points<T>, &Piece) -> Vec<u32> + Sync + 'a;
