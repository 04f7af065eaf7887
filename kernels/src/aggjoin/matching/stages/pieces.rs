//! An expression of several leaves is computed after the join, once for each combination of its *pieces*: its largest
//! parts that read one leaf. Those become the groups of the AGGJOIN.

use crate::aggjoin::matching::graph::Graph;
use crate::aggjoin::matching::result::{emitted_column, unnarrowed};
use crate::expression::polynomial::Leaves;
use crate::expression::{Class, Op, Scalar};

pub struct Refinement {
    /// In terms of the leaves' columns.
    pub pieces: Vec<Scalar>,
    /// These two read the pieces, by [`ColumnId::index`](crate::expression::ColumnId::index).
    pub groups: Vec<Scalar>,
    pub filter: Option<Scalar>,
    /// Whether several combinations of the pieces can make one group.
    pub is_finer: bool,
    pub filter_adds_groups: bool,
}

/// Splits the groups, and the conditions that the graph has deferred.
pub fn refine(graph: &Graph, groups: &[Scalar]) -> Result<Refinement, String> {
    let resolved: Vec<Scalar> = groups.iter().map(|group| graph.resolve(group)).collect();
    let mut splitter = Splitter { graph, pieces: Vec::new() };
    let groups = resolved.iter().map(|group| splitter.split(group, Use::Whole)).collect::<Result<_, _>>()?;
    let of_groups = splitter.pieces.len();
    let conditions = graph.deferred.iter().map(|condition| splitter.split(condition, Use::Operand));
    let filter = Scalar::connect(Op::And, conditions.collect::<Result<_, _>>()?);
    let pieces = splitter.pieces;
    let is_finer = pieces.iter().any(|piece| resolved.iter().all(|group| unnarrowed(group) != piece));
    Ok(Refinement { filter_adds_groups: pieces.len() > of_groups, pieces, groups, filter, is_finer })
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Whole,
    Compared,
    Operand,
}

struct Splitter<'a, 'b> {
    graph: &'a Graph<'b>,
    pieces: Vec<Scalar>,
}

impl Splitter<'_, '_> {
    fn split(&mut self, scalar: &Scalar, usage: Use) -> Result<Scalar, String> {
        if scalar.is_volatile() {
            return Err(format!("{scalar} is volatile"));
        }
        if self.is_piece(scalar, usage) {
            let index = self.pieces.iter().position(|piece| piece == scalar).unwrap_or(self.pieces.len());
            self.pieces.extend((index == self.pieces.len()).then(|| scalar.clone()));
            return Ok(emitted_column(index, scalar.ty));
        }
        let usage = match scalar.op {
            Op::Column(_) => {
                return Err(format!("{scalar} is mixed with another table's column, and is no exact type"));
            }
            // Its arguments may be read in a scope of their own, as those of TRY are.
            Op::Other => return Err(format!("{scalar} mixes columns of several tables in a way that is not known")),
            Op::Narrow => {
                let arguments =
                    [self.split(&scalar.arguments[0], usage)?].into_iter().chain(scalar.arguments[1..].iter().cloned());
                return Ok(scalar.with_arguments(arguments.collect()));
            }
            Op::Compare(_) | Op::Between(_) => Use::Compared,
            _ => Use::Operand,
        };
        let arguments = scalar.arguments.iter().map(|argument| self.split(argument, usage));
        Ok(scalar.with_arguments(arguments.collect::<Result<_, _>>()?))
    }

    fn is_piece(&self, scalar: &Scalar, usage: Use) -> bool {
        let inputs = &self.graph.inputs;
        if scalar.op == Op::Narrow || inputs.are_spanned_by(scalar) {
            return false;
        }
        // Equal floats, and equal intervals, need not be identical, and a function can tell them apart.
        let is_exact = |scalar: &Scalar| !matches!(scalar.ty.class, Class::Float | Class::Interval | Class::Other);
        let is_known = |column| self.pieces.iter().any(|piece| piece.as_column() == Some(column) && is_exact(piece));
        let adds_nothing = || scalar.as_column().is_none() && scalar.columns().into_iter().all(is_known);
        // A piece is computed for all rows, whatever CASE it stands in.
        usage == Use::Whole
            || (is_exact(scalar) || usage == Use::Compared && scalar.ty.is_float())
                && !adds_nothing()
                && !inputs.statistics.can_fail(scalar)
    }
}
