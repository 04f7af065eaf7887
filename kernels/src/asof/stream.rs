//! One thread's left rows: matched as they pass if the right side is in memory, and spilled if it is not.

use std::sync::Arc;

use super::join::Right;
use super::matcher::Matcher;
use super::output::{kept_rows, write_right};
use super::pieces::PieceWriter;
use super::{Join, SideRows};
use crate::column::Column;
use crate::error::Result;
use crate::host::scheduler::lock;
use crate::ordered::Time;
use crate::rows::{ColumnSink, MatchedFlags};

pub struct LeftStream<T> {
    join: Arc<Join<T>>,
    matcher: Option<(Matcher<T>, Option<Arc<MatchedFlags>>)>,
    writer: Option<PieceWriter>,
}

impl<T: Time> LeftStream<T> {
    pub fn new(join: &Arc<Join<T>>) -> Result<Self> {
        let (matcher, writer) = match join.right() {
            Right::Indexed { rows, matched } => {
                (Some((Matcher::new(&join.context, rows.clone())?, matched.clone())), None)
            }
            Right::Spilled { output_row_bytes, .. } => {
                // To restore the order, the matches of a whole piece have to be in memory.
                let match_bytes = if join.context.spec.keeps_order { *output_row_bytes } else { 0 };
                (None, Some(PieceWriter::with_extra_row_bytes(&join.context.pool, match_bytes)))
            }
        };
        Ok(Self { join: join.clone(), matcher, writer })
    }

    /// Writes the right columns of the result for a batch. Returns which left rows are in it; `None` if all are.
    pub fn probe(&mut self, search: &[Column], sink: &mut dyn ColumnSink) -> Result<Option<Vec<u32>>> {
        let (matcher, matched) = self.matcher.as_mut().expect("the join has not spilled");
        let (spec, found) = (&self.join.context.spec, matcher.find(search)?);
        matched.iter().for_each(|matched| matched.mark(&found));
        let kept = kept_rows(spec, &found);
        write_right(spec, &matcher.right.store, &found, kept.as_deref(), sink)?;
        Ok(kept)
    }

    /// In place of [`probe`](Self::probe), if the join [has spilled](Join::has_spilled).
    pub fn spill(&mut self, rows: SideRows) -> Result<()> {
        self.writer.as_mut().expect("the join has spilled").append(rows, 0).map(drop)
    }

    /// The left input is the rows of the streams in the order in which they finish.
    pub fn finish(&mut self) -> Result<()> {
        let pieces = self.writer.take().map(PieceWriter::finish).transpose()?;
        lock(&self.join.left).extend(pieces.into_iter().flatten());
        Ok(())
    }
}
