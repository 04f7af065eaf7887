//! Small integers in the place of the groups that lists carry.
//!
//! A fact table that is grouped by texts of its dimensions would hash those texts for every row. Instead the lists
//! number their distinct groups once, and the parent accumulates by these *codes*.

use super::entries::Entries;
use crate::column::BATCH_ROWS;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::keys::Numbering;
use crate::words::WordColumns;

pub struct Dictionary {
    groups: Numbering,
    /// A copy of the entry for a LEFT join's miss, with a code too.
    pub(super) null_entry: Option<Entries>,
}

impl Dictionary {
    /// Replaces the groups in the `lists` with codes. `groups` has those that have one already.
    pub fn build(
        pool: &SharedPool,
        mut groups: Numbering,
        lists: &mut [Entries],
        null_entry: Option<&Entries>,
    ) -> Result<Self> {
        let mut null_entry = null_entry.map(|entry| entry.try_clone(pool)).transpose()?;
        for list in lists.iter_mut().chain(&mut null_entry) {
            let mut codes = Buffer::with_capacity(pool, list.count())?;
            for start in (0..list.count()).step_by(BATCH_ROWS) {
                pool.poll()?;
                let values = list.view(start..list.count().min(start + BATCH_ROWS), list.group_words());
                codes.extend_from_slice(&groups.number(&groups.format().complete(values))?)?;
            }
            list.replace_groups(codes);
        }
        Ok(Self { groups, null_entry })
    }

    pub fn code_count(&self) -> usize {
        self.groups.count()
    }

    pub(super) fn bytes(&self) -> usize {
        self.groups.bytes()
    }

    /// The groups that the codes stand for.
    pub fn decode(&self, codes: &[u64]) -> WordColumns<'_> {
        self.groups.values(codes)
    }
}
