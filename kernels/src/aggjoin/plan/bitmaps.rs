//! `DISTINCT` of dense integers, as a bitmap for each group.
//!
//! A query with groups and no aggregates asks which combinations occur. If one group is a dense integer, its values are
//! cut into *tiles* of 64. The query then groups by the tile instead, and keeps a word with a bit for each value in it.
//! Its tables have up to 64 times fewer entries, and the bits become rows again only as they are emitted.

use super::tree::Graph;
use crate::aggjoin::aggregates::TILE_BITS;
use crate::aggjoin::query::{Aggregate, Branch, Function, Input, InputRef, Product, Query};

/// A dense input without a known range is taken to have so many values in each tile.
const VALUES_PER_TILE: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Bitmaps {
    /// The query's group that they stand for.
    pub group: usize,
    /// The input with that group's values. Its leaf gets one more input, which is their tile.
    pub value: InputRef,
}

impl Bitmaps {
    /// The ways that are worth costing, for the dense group with the most values. If that is a join key, the largest leaf
    /// that has it may supply it instead.
    pub fn candidates(query: &Query, graph: &Graph) -> Vec<Self> {
        let is_dense_integer = |input: Input| input.dense && input.kind.words() == 1 && !input.kind.is_float();
        let values = |at| query.input(at).distinct.unwrap_or(0.0);
        let dense = query.groups.iter().copied().enumerate().filter(|&(_, at)| is_dense_integer(query.input(at)));
        let widest = dense.max_by(|a, b| values(a.1).total_cmp(&values(b.1)));
        let Some((group, own)) = widest.filter(|_| query.aggregates.is_empty()) else { return Vec::new() };
        let rows = |at: &InputRef| query.leaves[at.leaf].rows;
        let equals = graph.variable_of_group(own).into_iter().flat_map(|variable| variable.members.iter().copied());
        let other = equals.max_by(|a, b| rows(a).total_cmp(&rows(b))).filter(|&other| other != own);
        [own].into_iter().chain(other).map(|value| Self { group, value }).collect()
    }

    /// The query that groups by tiles, and whose one aggregate is their bitmap. A NULL is the first value of a NULL tile.
    pub fn apply(self, query: &Query) -> Query {
        let (mut query, value) = (query.clone(), query.input(self.value));
        let range = value.range.map(|(low, high)| (low >> TILE_BITS, high >> TILE_BITS));
        let tiles = range.map(|(low, high)| (high - low + 1) as f64);
        let distinct = tiles.or(value.distinct.map(|values| (values / VALUES_PER_TILE).ceil()));
        let inputs = &mut query.leaves[self.value.leaf].inputs;
        query.groups[self.group] = InputRef { input: inputs.len(), ..self.value };
        inputs.push(Input { distinct, range, cost: 0.0, ..value });
        let products = vec![Product { coefficient: 1, factors: vec![self.value] }];
        query.aggregates =
            vec![Aggregate { function: Function::Bitmap, branches: vec![Branch { products, ..Branch::default() }] }];
        query
    }
}
