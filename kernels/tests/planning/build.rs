//! Short ways to write expressions and plans.

use merganser_kernels::column;
use merganser_kernels::expression::{Class, ColumnId, Comparison, Constant, Function, Op, Scalar, Slope, Type};
use merganser_kernels::logical::{
    AggregateCall, ColumnStatistics, JoinCondition, JoinType, Kind, LogicalPlan, Operator, OperatorId, Scan,
    ScanColumn, ScanFeature,
};

pub const SMALLINT: Type = Type::built_in(Class::Integer, column::Kind::I16);
pub const INTEGER: Type = Type::built_in(Class::Integer, column::Kind::I32);
pub const FLOAT: Type = Type::built_in(Class::Float, column::Kind::F32);
pub const VARCHAR: Type = Type::built_in(Class::String, column::Kind::Text);
pub const UNION: Type = Type { is_key: false, round_trips: false, ..Type::built_in(Class::Other, column::Kind::Text) };

pub fn node(op: Op, ty: Type, arguments: &[&Scalar]) -> Scalar {
    Scalar::new(op, ty, arguments.iter().copied().cloned().collect(), None)
}

pub fn column(table: usize, index: usize, ty: Type) -> Scalar {
    node(Op::Column(ColumnId { table: table as u64, index }), ty, &[])
}

pub fn integer(value: i64, ty: Type) -> Scalar {
    Scalar::constant(Constant::Integer(value), ty)
}

pub fn cast(value: &Scalar, ty: Type) -> Scalar {
    node(Op::Cast { or_null: false }, ty, &[value])
}

/// A function that has the type of its first argument, and does not declare that it can fail.
pub fn call(name: &str, arguments: &[&Scalar]) -> Scalar {
    let slopes = match (name, arguments.len()) {
        ("+", _) => vec![Slope::Rising; 2],
        ("-", 1) => vec![Slope::Falling],
        ("-", _) => vec![Slope::Rising, Slope::Falling],
        _ => Vec::new(),
    };
    node(Op::Call(Function { name: name.to_owned(), fallible: false, slopes }), arguments[0].ty, arguments)
}

pub fn aggregate_call(name: &str, ty: Type, arguments: &[&Scalar]) -> AggregateCall {
    let arguments = arguments.iter().copied().cloned().collect();
    AggregateCall {
        name: name.into(),
        ty,
        arguments,
        filter: None,
        has_modifiers: false,
        is_built_in: true,
        state: None,
    }
}

/// Builds a plan in which an operator's columns have its own number as their table.
#[derive(Default)]
pub struct Builder {
    pub plan: LogicalPlan,
}

impl Builder {
    pub fn add(&mut self, kind: Kind, children: &[OperatorId], columns: usize) -> OperatorId {
        let id = self.plan.operators.len();
        let columns = (0..columns).map(|index| ColumnId { table: id as u64, index }).collect();
        self.plan.operators.push(Operator {
            kind,
            name: "OPERATOR".into(),
            children: children.to_vec(),
            columns,
            rows: 1e5,
        });
        id
    }

    /// A scan of two INTEGER columns, with values from 0 to 99.
    pub fn scan_with(&mut self, function: &str, features: &[ScanFeature]) -> OperatorId {
        let statistics = Some(ColumnStatistics { nullable: false, distinct: Some(100.0), range: Some((0.0, 99.0)) });
        let column = |stored| ScanColumn { stored: Some(stored), ty: INTEGER, takes_filters: true, statistics };
        let scan = Scan {
            function: function.into(),
            source: "'file'".into(),
            features: features.to_vec(),
            columns: vec![column(0), column(1)],
            unfiltered_rows: 1e5,
        };
        self.add(Kind::Scan(scan), &[], 2)
    }

    pub fn table(&mut self) -> OperatorId {
        self.scan_with("seq_scan", &[])
    }

    pub fn project(&mut self, input: OperatorId, expressions: &[&Scalar]) -> OperatorId {
        self.add(Kind::Projection(expressions.iter().copied().cloned().collect()), &[input], expressions.len())
    }

    pub fn join(&mut self, join: JoinType, sides: [OperatorId; 2], keys: &[[&Scalar; 2]]) -> OperatorId {
        let equal =
            |[a, b]: &[&Scalar; 2]| JoinCondition { test: a.compare(Comparison::Equal, b), compares_sides: true };
        self.add(Kind::Join(join, keys.iter().map(equal).collect()), &sides, 0)
    }
}

/// The two INTEGER columns of an operator.
pub fn columns(operator: OperatorId) -> [Scalar; 2] {
    [0, 1].map(|index| column(operator, index, INTEGER))
}
