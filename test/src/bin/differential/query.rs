//! What the generator of an operator's queries provides.

use merganser_driver::Order;

use crate::random::Random;
use crate::tables::Table;

/// A query for the candidate, and the reference: a query to which the oracle gives the right answer.
pub struct Case {
    pub settings: String,
    pub sql: String,
    /// The oracle's settings.
    pub official_settings: &'static str,
    pub reference: String,
    pub order: Order,
    /// Whether the query evaluates the same expressions on the same rows as its reference, and must fail if that does.
    pub fails_alike: bool,
    /// Whether the answer is defined only if the operator gives it.
    pub needs_operator: bool,
    /// Whether the query meets a fault of DuckDB's that only the patches mend.
    pub needs_patches: bool,
}

pub trait Query: Clone {
    const OPERATOR: &str;
    const TABLES: usize;
    /// The rows of the first table in a lopsided round.
    const TALL_ROWS: usize = 9000;

    fn tables(random: &mut Random, rows: &[usize]) -> Vec<Table>;
    /// None asks for another try.
    fn generate(random: &mut Random, tables: &[Table]) -> Option<Self>;
    fn case(&self) -> Case;
    /// Whether the query or its reference needs what the ASOF join of DuckDB 1 gets wrong.
    fn needs_duckdb_2(&self) -> bool {
        false
    }
    /// Variants that are one step simpler. They need not be valid.
    fn simpler(&self) -> Vec<Self>;
}

/// Copies of `query` that each lack one item of a list.
pub fn without_each<Q: Clone, T>(query: &Q, list: impl Fn(&mut Q) -> &mut Vec<T>) -> Vec<Q> {
    let without = |i| {
        let mut variant = query.clone();
        list(&mut variant).remove(i);
        variant
    };
    (0..list(&mut query.clone()).len()).map(without).collect()
}
