//! What finished leaves tell of the rows that their parent need not read.

use super::{Execution, ResultColumn};
use crate::aggjoin::query::JoinKind;
use crate::column::Kind;
use crate::error::Result;

/// One thread puts this many keys into a Bloom filter in about two milliseconds.
const MOST_FILTERED_KEYS: usize = 1 << 18;

/// Of one column of a summary's key.
#[derive(Default)]
pub struct KeyFilter {
    /// The least and greatest value.
    pub range: Option<(i64, i64)>,
    /// The number of keys, if they are so few that testing for them in the parent's scan will pay.
    pub few: Option<usize>,
}

impl Execution {
    /// Whether a child that every row needs a partner in is empty, so that the leaf need not be read.
    pub fn nothing_joins(&self, leaf: usize) -> bool {
        let mut probes = self.context.plan.nodes[leaf].probes.iter();
        probes.any(|probe| {
            matches!(probe.kind, JoinKind::Inner | JoinKind::Semi)
                && self.report(probe.child).is_some_and(|child| child.keys == 0)
        })
    }

    /// For one of the parent's [`restrictions`](crate::aggjoin::plan::Plan::restrictions).
    pub fn key_filter(&self, leaf: usize, column: usize) -> KeyFilter {
        let Some(summary) = self.summary(leaf) else { return KeyFilter::default() };
        let format = &self.context.edge_formats[leaf];
        let kind = format.columns()[column].kind;
        let bounds = summary.bounds().filter(|_| kind.words() == 1 && kind != Kind::U64);
        let most = self.context.plan.few_keys(leaf, column).min(MOST_FILTERED_KEYS);
        KeyFilter {
            range: bounds
                .map(|bounds| bounds.0[format.words_of(column..column + 1).start])
                .filter(|(low, high)| low <= high),
            few: Some(summary.key_count()).filter(|keys| (1..=most).contains(keys)),
        }
    }

    /// Gives the keys that are [`few`](KeyFilter::few) to `visit` in batches, each with its number of rows.
    pub fn visit_keys(
        &self,
        leaf: usize,
        column: usize,
        mut visit: impl FnMut(usize, ResultColumn) -> Result<()>,
    ) -> Result<()> {
        let summary = self.summary(leaf).expect("a summary with few keys is in memory");
        let format = &self.context.edge_formats[leaf];
        for index in &summary.indexes {
            for slots in index.scan(0..index.slots()) {
                let words = index
                    .keys_at(&slots)
                    .words
                    .drain(format.words_of(column..column + 1))
                    .map(|words| words.into_owned().into())
                    .collect();
                visit(slots.len(), ResultColumn { kind: format.columns()[column].kind, words, presence: None })?;
            }
        }
        Ok(())
    }
}
