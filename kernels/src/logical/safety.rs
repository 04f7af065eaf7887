//! The one place that says what a rewrite may assume of a plan or an expression.
//!
//! Each rule is a list of what is known to be safe. An operator, a scan feature or a function that no list names is
//! unsafe, so one that a later DuckDB adds can cost speed but not an answer.

use super::{JoinCondition, JoinType, Kind, LogicalPlan, OperatorId, Scan, ScanFeature};
use crate::column;
use crate::expression::calendar::{self, EVERYDAY_DAYS};
use crate::expression::facts::{ColumnFacts, Facts, is_within};
use crate::expression::units::period_length;
use crate::expression::{Class, ColumnId, Constant, Op, Scalar, Type};

const TABLE_SCAN: &str = "seq_scan";
const PARQUET_SCANS: [&str; 2] = ["read_parquet", "parquet_scan"];
const MICROS_IN_DAY: f64 = 86.4e9;

/// Functions that raise no error for any value, unless DuckDB declares that one of their overloads can. DuckDB's word
/// alone is not enough: `timezone`, `date_part` and `like_escape` are among those that fail without declaring it.
#[rustfmt::skip]
const TOTAL_FUNCTIONS: &[&str] = &[
    "hash", "md5", "least", "greatest", "constant_or_null", "struct_extract", "struct_pack", "row", "list_value",
    "&", "|", "~", "xor", "bit_count", "sign", "isnan", "isinf", "isfinite",
    "length", "len", "strlen", "octet_length", "lower", "lcase", "upper", "ucase", "strip_accents", "nfc_normalize",
    "trim", "ltrim", "rtrim", "reverse", "replace", "||", "concat", "concat_ws", "instr", "strpos",
    "ascii", "unicode", "split_part", "string_split", "list_contains", "list_position", "list_extract",
    "contains", "prefix", "suffix", "starts_with", "ends_with", "~~", "!~~", "~~*", "!~~*",
    "year", "quarter", "month", "week", "day", "dayofmonth", "dayofweek", "isodow", "dayofyear", "hour", "minute",
    "second", "dayname", "monthname",
    "normalized_interval", "timetz_byte_comparable",
];

/// Functions that raise no error on floats, which have infinities and NaN to fall back on.
#[rustfmt::skip]
const TOTAL_ON_FLOATS: &[&str] = &[
    "+", "-", "*", "/", "abs", "floor", "ceil", "ceiling", "trunc", "round", "exp", "pow", "power", "**", "^", "cbrt",
    "atan", "atan2", "degrees", "radians",
];

impl Scan {
    fn has_only(&self, allowed: &[ScanFeature]) -> bool {
        self.features.iter().all(|feature| allowed.contains(feature))
    }

    fn is_parquet(&self) -> bool {
        PARQUET_SCANS.contains(&self.function.as_str())
    }
}

/// Whether the host can copy the subplan, and each copy gives the same rows at no more than the cost of its scans.
pub fn may_copy(plan: &LogicalPlan, id: OperatorId) -> bool {
    !matches!(plan[id].kind, Kind::Join(JoinType::Full | JoinType::Mark, _))
        && repeats_its_rows(plan, id)
        && plan[id].children.iter().all(|&child| may_copy(plan, child))
}

/// The largest subplans of a tree of joins that cannot be copied. With those computed once, the rest can be.
pub fn uncopyable_parts(plan: &LogicalPlan, id: OperatorId) -> Vec<OperatorId> {
    if matches!(plan[plan.source(id)].kind, Kind::Join(..)) && repeats_its_rows(plan, id) {
        return plan[id].children.iter().flat_map(|&child| uncopyable_parts(plan, child)).collect();
    }
    Vec::from_iter((!may_copy(plan, id)).then_some(id))
}

/// Whether a copy of the operator gives the same rows from the same input.
fn repeats_its_rows(plan: &LogicalPlan, id: OperatorId) -> bool {
    let repeats = |scalar: &Scalar| !scalar.is_volatile() && !scalar.any(&mut |node| node.op == Op::Parameter);
    match &plan[id].kind {
        Kind::Scan(scan) => {
            (scan.is_parquet() || scan.function == TABLE_SCAN || scan.function == "range")
                && scan.has_only(&[ScanFeature::PrunedFiles, ScanFeature::MultiColumnFilter, ScanFeature::RowNumbers])
        }
        Kind::Projection(expressions) | Kind::Filter(expressions) => expressions.iter().all(repeats),
        Kind::Join(JoinType::Other, _) => false,
        Kind::Join(_, conditions) => conditions.iter().all(|condition| repeats(&condition.test)),
        Kind::CteReader(Some(_)) | Kind::NoRows => true,
        _ => false,
    }
}

/// The operator's scan, if it can read a decoded copy of its files in place of the files themselves.
pub fn shareable_scan(plan: &LogicalPlan, id: OperatorId) -> Option<&Scan> {
    let Kind::Scan(scan) = &plan[id].kind else {
        return None;
    };
    let gives_all_in_order = plan[id].columns.iter().map(|column| column.index).eq(0..scan.columns.len());
    let is_plain = scan.columns.iter().all(|column| column.stored.is_some() && column.ty.kind != column::Kind::Text);
    (scan.is_parquet() && !scan.source.is_empty() && scan.has_only(&[]) && gives_all_in_order && is_plain)
        .then_some(scan)
}

/// The scanned columns that become `key` in the output of the operator, where a scan that drops the rows with some
/// values of the column drops only the output rows with those keys. Each is an operator and a column's index.
///
/// The scans are in the operator's own pipelines, so they start after any filter that those pipelines wait for.
pub fn filter_targets(plan: &LogicalPlan, id: OperatorId, key: &Scalar) -> Vec<(OperatorId, usize)> {
    match (&key.op, &key.arguments[..]) {
        (Op::Cast { .. }, [value]) if key.ty.is_integer() && value.ty.is_integer() => filter_targets(plan, id, value),
        (&Op::Column(column), _) if is_filterable(key.ty) => column_targets(plan, id, column),
        _ => Vec::new(),
    }
}

/// A file's statistics need not account for NaN, and equal intervals need not be identical.
fn is_filterable(ty: Type) -> bool {
    use Class::{Boolean, Date, Decimal, Integer, Plain, String, Timestamp, ZonedTimestamp};
    matches!(ty.class, Boolean | Integer | Decimal { .. } | Date | Timestamp | ZonedTimestamp | String | Plain)
}

fn column_targets(plan: &LogicalPlan, id: OperatorId, column: ColumnId) -> Vec<(OperatorId, usize)> {
    let operator = &plan[id];
    let is_stable = |expressions: &[Scalar]| !expressions.iter().any(Scalar::is_volatile);
    match &operator.kind {
        Kind::Scan(scan) if operator.makes(column) && may_filter(scan, column.index) => vec![(id, column.index)],
        Kind::Projection(expressions) if operator.makes(column) && is_stable(expressions) => {
            filter_targets(plan, operator.children[0], &expressions[column.index])
        }
        Kind::Filter(conditions) if is_stable(conditions) => column_targets(plan, operator.children[0], column),
        Kind::Join(JoinType::Inner | JoinType::Left | JoinType::Semi | JoinType::Anti | JoinType::Mark, conditions)
            if is_stable_hash_join(conditions) =>
        {
            column_targets(plan, operator.children[0], column)
        }
        Kind::UnionAll if operator.makes(column) => {
            let targets = |&child: &OperatorId| column_targets(plan, child, plan[child].columns[column.index]);
            operator.children.iter().flat_map(targets).collect()
        }
        _ => Vec::new(),
    }
}

fn may_filter(scan: &Scan, index: usize) -> bool {
    (scan.is_parquet() || scan.function == TABLE_SCAN || scan.function == "arrow_scan")
        && scan.has_only(&[ScanFeature::PrunedFiles, ScanFeature::MultiColumnFilter])
        && scan.columns.get(index).is_some_and(|column| column.stored.is_some() && column.takes_filters)
}

/// A join with other conditions than equalities may read its first side in a pipeline of its own.
fn is_stable_hash_join(conditions: &[JoinCondition]) -> bool {
    !conditions.is_empty()
        && conditions.iter().all(|condition| condition.equality().is_some() && !condition.test.is_volatile())
}

/// Whether the scan's statistics describe the values that it gives for this column.
pub fn statistics_hold(scan: &Scan, index: usize) -> bool {
    !scan.features.contains(&ScanFeature::ComputedColumns) && scan.columns[index].stored.is_some()
}

/// Whether a float within the scan's least and greatest value is certainly no NaN. Most Parquet writers leave NaN out.
pub fn statistics_show_nan(scan: &Scan) -> bool {
    scan.function == TABLE_SCAN
}

/// Whether the operator passes its children's columns on without adding a NULL to any of them.
pub fn adds_no_nulls(kind: &Kind) -> bool {
    matches!(kind, Kind::Projection(_) | Kind::Filter(_) | Kind::Join(JoinType::Inner, _) | Kind::CycleJoin)
}

/// Whether `scalar` is certainly NULL where all of its columns are. A cast to a UNION, for one, is not.
pub fn keeps_null(scalar: &Scalar) -> bool {
    match (&scalar.op, scalar.arguments.first()) {
        (Op::Column(_), _) => true,
        (Op::Narrow | Op::Widen, Some(value)) => keeps_null(value),
        (Op::Cast { .. }, Some(value)) => is_simple(value.ty) && is_simple(scalar.ty) && keeps_null(value),
        _ => false,
    }
}

fn is_simple(ty: Type) -> bool {
    ty.class != Class::Other
}

/// Whether computing `scalar` may raise an error for some row.
pub fn can_fail(scalar: &Scalar, columns: ColumnFacts) -> bool {
    !is_total(scalar, columns) || scalar.arguments.iter().any(|argument| can_fail(argument, columns))
}

/// Whether the top node raises no error for any values that its arguments can have.
fn is_total(scalar: &Scalar, columns: ColumnFacts) -> bool {
    let ty = scalar.ty;
    let fits = || ty.is_exact() && is_within(Facts::before_overflow(scalar, columns).magnitude, ty.magnitude());
    let keeps_sign = |from: Type| from.is_unsigned() || !ty.is_unsigned();
    match (&scalar.op, &scalar.arguments[..]) {
        // A narrowing without an offset is a cast, which DuckDB has proved only for the rows that join.
        (Op::Narrow, [value]) if value.ty.is_exact() => {
            keeps_sign(value.ty) && is_within(Facts::of(value, columns).magnitude, ty.magnitude())
        }
        (Op::Column(_) | Op::Constant(_) | Op::Parameter | Op::Narrow | Op::Widen, _) => true,
        (Op::And | Op::Or | Op::Not | Op::IsNull | Op::IsNotNull | Op::Coalesce | Op::Case, _) => true,
        (Op::Compare(_) | Op::Between(_) | Op::In, [value, ..]) => value.ty.is_key,
        (&Op::Cast { or_null }, [value]) if is_simple(value.ty) && is_simple(ty) => {
            let from = value.ty;
            or_null
                || is_total_cast(from, ty)
                || (from.class == Class::Date && ty.class == Class::Timestamp && is_everyday_time(value, columns))
                || (from.is_unsigned() && ty.is_unsigned() && from.kind.bytes() <= ty.kind.bytes())
                || (keeps_sign(from) && fits())
        }
        (Op::Call(function), arguments) => {
            let name = function.name.as_str();
            let declared_total = !function.fallible
                && (TOTAL_FUNCTIONS.contains(&name)
                    || name.starts_with("icu_collate_")
                    || (ty.is_float() && TOTAL_ON_FLOATS.contains(&name)));
            declared_total
                || match (name, arguments) {
                    ("+" | "*", [_, _]) if ty.is_exact() => fits(),
                    ("-", [_, _]) if ty.is_exact() => !ty.is_unsigned() && fits(),
                    ("+" | "-", [time, step]) if is_everyday_time(time, columns) => is_small_step(step),
                    ("date_trunc", [unit, time]) => period_length(unit).is_some() && is_everyday_time(time, columns),
                    ("+" | "-" | "*", [_, _]) => is_finite_float(scalar, columns),
                    ("/", [_, divisor]) => matches!(divisor.op, Op::Constant(_)) && is_finite_float(scalar, columns),
                    ("%" | "//", [_, divisor]) => matches!(divisor.op, Op::Constant(Constant::Integer(1..))),
                    _ => false,
                }
        }
        _ => false,
    }
}

fn is_everyday_time(scalar: &Scalar, columns: ColumnFacts) -> bool {
    calendar::is_everyday(scalar, Facts::of(scalar, columns))
}

/// Whether it is a constant number of days, or an interval, that keeps an everyday time within its type.
fn is_small_step(scalar: &Scalar) -> bool {
    let days = match scalar.op {
        Op::Constant(Constant::Integer(days)) => (days as f64).abs(),
        Op::Constant(Constant::Interval { months, days, micros }) => {
            31.0 * f64::from(months).abs() + f64::from(days).abs() + (micros as f64).abs() / MICROS_IN_DAY
        }
        _ => f64::INFINITY,
    };
    days < EVERYDAY_DAYS
}

fn is_finite_float(scalar: &Scalar, columns: ColumnFacts) -> bool {
    scalar.ty.is_float() && Facts::of(scalar, columns).magnitude.is_finite()
}

/// Casts between simple types that convert every value.
fn is_total_cast(from: Type, to: Type) -> bool {
    match (from.class, to.class) {
        (_, Class::String) | (Class::Boolean, Class::Integer) | (Class::Timestamp, Class::Date) => true,
        (Class::Integer, Class::Boolean) => true,
        (_, Class::Float) => from.is_numeric() && (to.is_double() || (from.is_exact() && from.kind.words() == 1)),
        _ => false,
    }
}
