//! Small integers in the place of the groups that lists carry.
//!
//! A fact table that is grouped by texts of its dimensions would hash those texts for every row. Instead the lists
//! number their distinct groups once, and the parent accumulates by these *codes*.

use std::sync::Arc;

use super::entries::Entries;
use crate::column::BATCH_ROWS;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::keys::{KeyFormat, KeyTable};
use crate::text::Arena;
use crate::words::{Layout, WordColumns};

/// While a dictionary is built, this word of a table's row holds one more than its key's code.
const CODE: usize = 1;

pub struct Dictionary {
    layout: Layout,
    /// For each word of the groups, its value for each code.
    columns: Vec<Buffer<u64>>,
    /// Those of the lists, which own the long texts of the groups.
    arenas: Vec<Arc<Arena>>,
    /// A copy of the entry for a LEFT join's miss, with a code too.
    pub(super) null_entry: Option<Entries>,
}

impl Dictionary {
    /// Replaces the groups in the lists with codes.
    pub(super) fn build(
        pool: &SharedPool,
        format: &KeyFormat,
        lists: &mut [Entries],
        null_entry: Option<&Entries>,
    ) -> Result<Self> {
        let layout = lists[0].layout().slice(lists[0].group_words());
        let mut table = KeyTable::new(pool, format, CODE + 1, lists.iter().map(Entries::count).sum())?;
        let mut columns: Vec<_> = (0..layout.words()).map(|_| Buffer::new(pool)).collect();
        let (mut null_entry, mut arenas) = (null_entry.map(|entry| entry.try_clone(pool)).transpose()?, Vec::new());
        for list in lists.iter_mut().chain(&mut null_entry) {
            let mut codes = Buffer::with_capacity(pool, list.count())?;
            for start in (0..list.count()).step_by(BATCH_ROWS) {
                pool.poll()?;
                let keys = format.complete(list.view(start..list.count().min(start + BATCH_ROWS), list.group_words()));
                let (slots, known, mut new_rows) = (table.upsert(&keys, None)?, columns[0].len(), Vec::new());
                let rows = slots.into_iter().zip(codes.grow(keys.rows)?.iter_mut().zip(0..));
                table.update_numbers(CODE, rows, |[stored], (code, row)| {
                    if *stored == 0 {
                        new_rows.push(row);
                        *stored = (known + new_rows.len()) as u64;
                    }
                    *code = *stored - 1;
                });
                let new_groups = keys.select(&new_rows);
                columns.iter_mut().zip(&*new_groups).try_for_each(|(column, words)| column.extend_from_slice(words))?;
            }
            arenas.push(list.replace_groups(codes));
        }
        Ok(Self { layout, columns, arenas, null_entry })
    }

    pub fn code_count(&self) -> usize {
        self.columns[0].len()
    }

    /// The arenas are not counted, since the lists count them.
    pub(super) fn bytes(&self) -> usize {
        self.columns.iter().map(Buffer::bytes).sum::<usize>() + size_of_val(&self.arenas[..])
    }

    /// The groups that the codes stand for.
    pub fn decode(&self, codes: &[u64]) -> WordColumns<'_> {
        let columns = self.columns.iter().map(|words| codes.iter().map(|&code| words[code as usize]).collect());
        // SAFETY: each code has the words of one whole group, whose texts lie in `arenas`.
        unsafe { WordColumns::from_raw(codes.len(), self.layout.clone(), columns.collect()) }
    }
}
