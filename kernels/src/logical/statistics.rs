//! What the statistics of the scans say of the columns that the leaves of a join give.

use std::cell::RefCell;
use std::collections::HashMap;

use super::{Kind, LogicalPlan, OperatorId, Scan, safety};
use crate::expression::facts::{Facts, magnitude_of};
use crate::expression::inequality::{self, Difference, Reading};
use crate::expression::{ColumnId, Scalar, Type};

/// A range with at least this share of its values in use is dense.
const DENSE_SHARE: f64 = 0.125;
/// Up to this, an integer survives its rounding to an `f64`.
const EXACT_MAGNITUDE: f64 = 1e15;

pub struct Statistics<'a> {
    plan: &'a LogicalPlan,
    /// Statistics that are not trusted give only estimates.
    trusted: bool,
    /// By [`ColumnId::table`].
    makers: HashMap<u64, Maker>,
    known: RefCell<HashMap<ColumnId, Facts>>,
}

/// The operator that makes a column, and what may add NULLs to the column on its way up.
#[derive(Clone, Copy)]
struct Maker {
    id: OperatorId,
    nulls_within_leaf: bool,
    nulls_above_leaf: bool,
}

impl<'a> Statistics<'a> {
    pub fn new(plan: &'a LogicalPlan, trusted: bool) -> Self {
        Self { plan, trusted, makers: HashMap::new(), known: RefCell::default() }
    }

    /// A leaf is `null_extended` if it lies below the nullable side of an outer join.
    pub fn add_leaf(&mut self, id: OperatorId, null_extended: bool) {
        self.add(Maker { id, nulls_within_leaf: false, nulls_above_leaf: null_extended });
    }

    fn add(&mut self, maker: Maker) {
        let operator = &self.plan[maker.id];
        let makes_columns = match &operator.kind {
            Kind::SecureView => return,
            Kind::Aggregate { groups, .. } => !groups.is_empty(),
            Kind::Scan(_) | Kind::Projection(_) | Kind::UnionAll | Kind::CteReader(_) | Kind::CorrelatedValues => true,
            _ => false,
        };
        if let (true, Some(first)) = (makes_columns, operator.columns.first()) {
            if self.makers.contains_key(&first.table) {
                return;
            }
            self.makers.insert(first.table, maker);
        }
        let nulls_within_leaf = maker.nulls_within_leaf || !safety::adds_no_nulls(&operator.kind);
        let body = if let Kind::CteReader(body) = operator.kind { body } else { None };
        for id in operator.children.iter().copied().chain(body) {
            self.add(Maker { id, nulls_within_leaf, ..maker });
        }
    }

    pub fn facts(&self, scalar: &Scalar) -> Facts {
        Facts::of(scalar, &|column, ty| self.of_column(column, ty))
    }

    pub fn can_fail(&self, scalar: &Scalar) -> bool {
        safety::can_fail(scalar, &|column, ty| self.of_column(column, ty))
    }

    pub fn inequalities(&self, condition: &Scalar) -> Option<Reading> {
        inequality::read(condition, &|column, ty| self.of_column(column, ty))
    }

    pub fn difference(&self, scalar: &Scalar) -> Option<(bool, Difference)> {
        Difference::within_abs(scalar, &|column, ty| self.of_column(column, ty))
    }

    pub fn leaves_room_for_null(&self, scalar: &Scalar) -> bool {
        inequality::leaves_room_for_null(scalar, &|column, ty| self.of_column(column, ty))
    }

    /// Whether `scalar` is a scanned column without NULLs, to which only an outer join above its leaf adds one.
    pub fn is_null_only_if_unmatched(&self, scalar: &Scalar) -> bool {
        scalar.as_column().is_some_and(|column| {
            self.makers.get(&column.table).is_some_and(|maker| {
                matches!(&self.plan[maker.id].kind, Kind::Scan(scan) if !self.of_scan(scan, column, scalar.ty).nullable)
                    && maker.nulls_above_leaf
                    && !maker.nulls_within_leaf
            })
        })
    }

    /// The rows of the largest table from which `scalar` takes a column that no aggregate has grouped, or zero.
    pub fn table_rows(&self, scalar: &Scalar) -> f64 {
        let of_column = |column: ColumnId| match &self.plan[self.makers.get(&column.table)?.id].kind {
            Kind::Scan(scan) => Some(scan.unfiltered_rows),
            Kind::Projection(expressions) => Some(self.table_rows(&expressions[column.index])),
            _ => None,
        };
        scalar.columns().into_iter().filter_map(of_column).fold(0.0, f64::max)
    }

    fn of_column(&self, column: ColumnId, ty: Type) -> Facts {
        if let Some(&facts) = self.known.borrow().get(&column) {
            return facts;
        }
        let Some(maker) = self.makers.get(&column.table) else {
            return Facts::UNKNOWN;
        };
        let operator = &self.plan[maker.id];
        let mut facts = match &operator.kind {
            Kind::Scan(scan) => self.of_scan(scan, column, ty),
            Kind::Projection(expressions) => self.facts(&expressions[column.index]),
            Kind::Aggregate { groups, .. } => {
                let (group, rows) = (self.facts(&groups[column.index]), operator.rows);
                let distinct = Some(group.distinct.unwrap_or(0.0).max(rows)).filter(|_| groups.len() == 1);
                Facts { nullable: true, distinct: distinct.filter(|&rows| rows > 0.0).or(group.distinct), ..group }
            }
            &Kind::CteReader(Some(body)) => self.of_output(body, column.index, ty),
            Kind::UnionAll => {
                let of_child = |&child: &OperatorId| self.of_output(child, column.index, ty);
                operator.children.iter().map(of_child).reduce(of_either).unwrap_or(Facts::UNKNOWN)
            }
            Kind::CorrelatedValues => {
                Facts { distinct: Some(operator.rows).filter(|&rows| rows > 0.0), ..Facts::UNKNOWN }
            }
            _ => Facts::UNKNOWN,
        };
        facts.nullable |= maker.nulls_within_leaf || maker.nulls_above_leaf;
        self.known.borrow_mut().insert(column, facts);
        facts
    }

    /// The estimates for one of the columns that an operator lists.
    fn of_output(&self, id: OperatorId, index: usize, ty: Type) -> Facts {
        self.plan[id].columns.get(index).map_or(Facts::UNKNOWN, |&column| estimates(self.of_column(column, ty)))
    }

    fn of_scan(&self, scan: &Scan, column: ColumnId, ty: Type) -> Facts {
        let scanned = scan.columns.get(column.index).filter(|scanned| scanned.ty == ty);
        let Some(statistics) = scanned.and_then(|scanned| scanned.statistics) else {
            return Facts::UNKNOWN;
        };
        if !safety::statistics_hold(scan, column.index) {
            return Facts::UNKNOWN;
        }
        let mut facts = Facts { nullable: statistics.nullable, distinct: statistics.distinct, ..Facts::UNKNOWN };
        if let Some((low, high)) = statistics.range.filter(|_| !ty.is_float() || safety::statistics_show_nan(scan)) {
            facts.magnitude = magnitude_of(low, ty).max(magnitude_of(high, ty));
            let (low, high) = (ty.stored(low), ty.stored(high));
            let values = high - low + 1.0;
            facts.span = Some((low, high));
            if !ty.is_float() && values.is_finite() && values >= 1.0 {
                let if_filled = (values <= scan.unfiltered_rows).then_some(values);
                facts.distinct = facts.distinct.map(|distinct| distinct.min(values)).or(if_filled);
                facts.dense = facts.distinct.is_some_and(|distinct| distinct >= DENSE_SHARE * values);
                facts.range = (facts.dense && facts.magnitude < EXACT_MAGNITUDE && ty.kind.words() == 1)
                    .then_some((low.round() as i64, high.round() as i64));
            }
        }
        if self.trusted { facts } else { estimates(facts) }
    }
}

/// The facts without what they promise.
fn estimates(facts: Facts) -> Facts {
    Facts { nullable: true, magnitude: f64::INFINITY, ..facts }
}

/// The estimates for the union of two columns, whose values are taken to be much the same.
fn of_either(a: Facts, b: Facts) -> Facts {
    Facts {
        distinct: a.distinct.zip(b.distinct).map(|(a, b)| a.max(b)),
        dense: a.dense && b.dense,
        range: a.range.zip(b.range).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))),
        span: a.span.zip(b.span).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))),
        ..Facts::UNKNOWN
    }
}
