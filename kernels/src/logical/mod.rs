//! A small form for the host's logical plans. It names the few operators that the planners understand, and calls every
//! other one [`Kind::Other`].

pub mod pairs;
mod rows;
pub mod safety;
pub mod skew;
pub mod statistics;

use std::fmt;
use std::ops::Index;

use crate::expression::{ColumnId, Comparison, Op, Scalar, Type};

/// An operator's place in its [`LogicalPlan`].
pub type OperatorId = usize;

#[derive(Clone, Debug, Default)]
pub struct LogicalPlan {
    pub operators: Vec<Operator>,
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub kind: Kind,
    /// What the host calls it.
    pub name: String,
    pub children: Vec<OperatorId>,
    /// The columns that it puts out. A filter or a join that only passes on its children's may leave this empty,
    /// unless it is a child of a union or the body of a CTE.
    pub columns: Vec<ColumnId>,
    /// The estimated rows.
    pub rows: f64,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Scan(Scan),
    /// One expression for each column.
    Projection(Vec<Scalar>),
    Filter(Vec<Scalar>),
    /// A cross product is an inner join with no conditions.
    Join(JoinType, Vec<JoinCondition>),
    /// Its columns are the groups, and then the aggregates.
    Aggregate {
        groups: Vec<Scalar>,
        aggregates: Vec<AggregateCall>,
        has_grouping_sets: bool,
    },
    /// `SELECT DISTINCT`, which compares these expressions.
    Distinct(Vec<Scalar>),
    /// Keeps the first row of each partition.
    DistinctOn {
        partitions: Vec<Scalar>,
        order: Vec<SortKey>,
    },
    /// A window with one function, `row_number`, `rank` or `dense_rank`, which gives its last column.
    Ranking {
        partitions: Vec<Scalar>,
        order: Vec<SortKey>,
        counts_ties_once: bool,
    },
    /// Each column is made of the same column of every child.
    UnionAll,
    /// Reads a CTE, which has this body unless it is recursive.
    CteReader(Option<OperatorId>),
    /// The distinct values that a subquery is correlated with.
    CorrelatedValues,
    /// A CYCLE_JOIN, which gives the rows of its child. If AGGJOIN reads its last column, which is otherwise one, a row
    /// stands for that many.
    CycleJoin,
    NoRows,
    /// A view whose statistics may tell of rows that the user must not see.
    SecureView,
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub value: Scalar,
    pub descending: bool,
    pub nulls_first: bool,
}

/// The `Right` forms keep the rows of the second child as the others keep those of the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinType {
    Inner,
    Left,
    Semi,
    Anti,
    Right,
    RightSemi,
    RightAnti,
    Full,
    /// Gives each row of the first child one more column, which says whether it has a partner.
    Mark,
    Other,
}

#[derive(Clone, Debug)]
pub struct JoinCondition {
    pub test: Scalar,
    /// The test compares an expression over the first child with one over the second.
    pub compares_sides: bool,
}

#[derive(Clone, Debug)]
pub struct AggregateCall {
    /// Its name in SQL, in lower case.
    pub name: String,
    pub ty: Type,
    pub arguments: Vec<Scalar>,
    pub filter: Option<Scalar>,
    /// It has DISTINCT or ORDER BY, or is volatile.
    pub has_modifiers: bool,
    /// It is DuckDB's function of that name, and not one that a user or an extension has added.
    pub is_built_in: bool,
    /// If it gives its unfinished state, which is then of type `ty`, the fields of that.
    pub state: Option<Vec<StateField>>,
}

#[derive(Clone, Debug)]
pub struct StateField {
    /// The names from the outermost struct down, joined by dots. Empty if the state is no struct.
    pub path: String,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Scan {
    /// The name of the table function.
    pub function: String,
    /// Its only argument, or empty if it does not have exactly one.
    pub source: String,
    pub features: Vec<ScanFeature>,
    /// By [`ColumnId::index`]. Some may be read only for the scan's own filters.
    pub columns: Vec<ScanColumn>,
    /// The host's estimate of the rows before any filter.
    pub unfiltered_rows: f64,
}

/// Whatever makes a scan more than stored columns under filters on single columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanFeature {
    /// A filter on a partition or a file name has removed files from its list.
    PrunedFiles,
    MultiColumnFilter,
    /// It numbers the rows that it gives, as `row_number() OVER ()` would.
    RowNumbers,
    /// `WITH ORDINALITY`.
    Ordinality,
    Sample,
    /// A function or a cast has been pushed into it, so a column is not what is stored.
    ComputedColumns,
    /// It reads only some row groups, or reads them in a special order.
    ChosenRowGroups,
    /// It is computed from a subplan, or from an object of the host program.
    OtherInput,
}

#[derive(Clone, Copy, Debug)]
pub struct ScanColumn {
    /// Which stored column this is. `None` for a virtual column, and for a part of a nested one.
    pub stored: Option<u64>,
    pub ty: Type,
    /// The table function can apply a filter to it.
    pub takes_filters: bool,
    pub statistics: Option<ColumnStatistics>,
}

#[derive(Clone, Copy, Debug)]
pub struct ColumnStatistics {
    pub nullable: bool,
    pub distinct: Option<f64>,
    /// The least and the greatest value, rounded, for numbers, dates and timestamps.
    pub range: Option<(f64, f64)>,
}

impl Index<OperatorId> for LogicalPlan {
    type Output = Operator;

    fn index(&self, id: OperatorId) -> &Operator {
        &self.operators[id]
    }
}

impl LogicalPlan {
    /// Each operator comes after its children, and has the host's estimate of its rows.
    pub fn new(operators: Vec<Operator>) -> Self {
        let mut plan = Self { operators };
        rows::correct(&mut plan);
        plan
    }

    /// The first operator, from `id` down, that is neither a projection nor a filter.
    pub fn source(&self, id: OperatorId) -> OperatorId {
        match self[id].kind {
            Kind::Projection(_) | Kind::Filter(_) => self.source(self[id].children[0]),
            _ => id,
        }
    }

    /// The column of weights, by its place, if the operator is a CYCLE_JOIN or a filter on one.
    pub fn weights(&self, id: OperatorId) -> Option<Scalar> {
        let operator = &self[id];
        match (&operator.kind, operator.children.first().map(|&child| &self[child].kind)) {
            (Kind::Filter(_), _) => self.weights(operator.children[0]),
            (Kind::CycleJoin, Some(Kind::Projection(columns))) => {
                let place = ColumnId { index: columns.len() - 1, ..operator.columns[0] };
                Some(Scalar::new(Op::Column(place), columns[place.index].ty, Vec::new(), None))
            }
            _ => None,
        }
    }

    /// Calls `visit` with every column that the operator may put out.
    pub fn visit_columns(&self, id: OperatorId, visit: &mut impl FnMut(ColumnId)) {
        if self[id].columns.is_empty() {
            self[id].children.iter().for_each(|&child| self.visit_columns(child, visit));
        }
        self[id].columns.iter().copied().for_each(visit);
    }
}

impl Operator {
    /// Whether `column` is one that this operator makes, given that it makes its first.
    pub fn makes(&self, column: ColumnId) -> bool {
        self.columns.first().is_some_and(|first| first.table == column.table)
    }
}

impl JoinCondition {
    /// For an equality between the sides, whether it is `IS NOT DISTINCT FROM`.
    pub fn equality(&self) -> Option<bool> {
        match self.test.op {
            Op::Compare(Comparison::Equal) if self.compares_sides => Some(false),
            Op::Compare(Comparison::NotDistinct) if self.compares_sides => Some(true),
            _ => None,
        }
    }
}

impl fmt::Display for AggregateCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments: Vec<String> = self.arguments.iter().map(Scalar::to_string).collect();
        match self.name.as_str() {
            "count_star" => f.write_str("count(*)"),
            name => write!(f, "{}({})", name.trim_end_matches("_no_overflow"), arguments.join(", ")),
        }
    }
}
