//! Neighbouring rows with one key, as the events of a session or the lines of an order are. A hashed table looks such a
//! *cluster* up once.

use crate::column::select;
use crate::keys::Keys;

/// So many rows at the start of a batch tell whether it is worth looking at the rest.
const SAMPLED_ROWS: usize = 64;
/// With fewer rows a cluster than this, to pick their keys and spread their slots costs what the look-ups would.
const FEWEST_ROWS_PER_CLUSTER: usize = 3;

pub(super) struct Clusters {
    /// The first row of each.
    pub starts: Vec<u32>,
    /// For each row, its cluster.
    pub of_rows: Vec<u32>,
}

impl Clusters {
    /// `None` unless the clusters are large. Equal long texts at different addresses begin a new one, which is harmless.
    pub fn find(keys: &Keys) -> Option<Self> {
        let begins = |rows: usize| {
            let mut begins = vec![false; rows];
            begins[0] = true;
            for words in keys.iter() {
                let pairs = words[1..rows].iter().zip(&words[..rows]);
                begins[1..].iter_mut().zip(pairs).for_each(|(begins, (word, before))| *begins |= word != before);
            }
            Some(begins).filter(|begins| FEWEST_ROWS_PER_CLUSTER * begins.iter().filter(|&&it| it).count() <= rows)
        };
        (keys.rows >= SAMPLED_ROWS).then(|| begins(SAMPLED_ROWS))??;
        let begins = begins(keys.rows)?;
        let mut count = 0;
        let number = |&begins: &bool| {
            count += u32::from(begins);
            count - 1
        };
        Some(Self { starts: select(0..keys.rows, |row| begins[row]), of_rows: begins.iter().map(number).collect() })
    }

    /// For each cluster, the sum of its rows' weights.
    pub fn weights(&self, weights: Option<&[u64]>) -> Vec<u64> {
        let ends = self.starts[1..].iter().map(|&end| end as usize).chain([self.of_rows.len()]);
        let sum = |(&start, end): (&u32, usize)| match weights {
            Some(weights) => weights[start as usize..end].iter().copied().fold(0, u64::saturating_add),
            None => (end - start as usize) as u64,
        };
        self.starts.iter().zip(ends).map(sum).collect()
    }
}
