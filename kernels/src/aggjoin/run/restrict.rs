//! What finished leaves tell of the rows that their parent need not read.

use super::{Execution, ResultColumn};
use crate::column::Kind;
use crate::error::Result;

/// One thread puts this many keys into a Bloom filter in about two milliseconds.
const MOST_FILTERED_KEYS: usize = 1 << 18;

/// What is known of one column of a summary's key.
#[derive(Default)]
pub struct KeyFilter {
    /// The least and greatest value.
    pub range: Option<(i64, i64)>,
    /// The number of keys, if they are so few that testing for them in the parent's scan will pay.
    pub bloom_keys: Option<usize>,
}

impl Execution {
    /// Whether a child that every row needs a partner in is empty, so that the leaf need not be read.
    pub fn nothing_joins(&self, leaf: usize) -> bool {
        let mut probes = self.nodes.context.plan.nodes[leaf].probes.iter();
        probes.any(|probe| {
            probe.kind.needs_partner() && self.nodes.report(probe.child).is_some_and(|child| child.keys == 0)
        })
    }

    /// The filter for one of the parent's [`restrictions`](crate::aggjoin::plan::Plan::restrictions).
    pub fn key_filter(&self, leaf: usize, column: usize) -> KeyFilter {
        let Some(summary) = self.nodes.summary(leaf) else { return KeyFilter::default() };
        let format = summary.index().format();
        let kind = format.columns()[column].kind;
        let bounds = summary.index().bounds().filter(|_| kind.words() == 1 && kind != Kind::U64);
        let most = self.nodes.context.plan.bloom_filter_limit(leaf, column).min(MOST_FILTERED_KEYS);
        KeyFilter {
            range: bounds
                .map(|bounds| bounds.0[format.words_of(column..column + 1).start])
                .filter(|(low, high)| low <= high),
            bloom_keys: Some(summary.index().key_count()).filter(|keys| (1..=most).contains(keys)),
        }
    }

    /// Gives the [`bloom_keys`](KeyFilter::bloom_keys) to `visit`, in batches.
    pub fn visit_keys(
        &self,
        leaf: usize,
        column: usize,
        mut visit: impl FnMut(ResultColumn) -> Result<()>,
    ) -> Result<()> {
        let summary = self.nodes.summary(leaf).expect("a summary with few keys is in memory");
        let format = summary.index().format();
        for table in summary.index().tables() {
            for slots in table.scan(0..table.slots()) {
                let words = table.keys_at(&slots).copy(format.words_of(column..column + 1));
                visit(ResultColumn { kind: format.columns()[column].kind, words, presence: None })?;
            }
        }
        Ok(())
    }
}
