//! Each rule of `logical::safety`, on a plan or an expression that meets it and on those that do not.

use merganser_kernels::expression::facts::Facts;
use merganser_kernels::expression::{Op, Origin, Scalar, Type};
use merganser_kernels::logical::{JoinType, Kind, OperatorId, ScanFeature, safety};

use crate::build::{Builder, INTEGER, UNION, VARCHAR, call, cast, column, columns, integer, node};

fn random() -> Scalar {
    let origin = Origin { number: 0, identity: 0, label: "random".into(), volatile: true };
    Scalar::new(Op::Other, Type::BOOLEAN, Vec::new(), Some(origin))
}

#[test]
fn scans_are_copied_filtered_and_shared_by_their_function_and_features() {
    use ScanFeature::*;
    for (function, features, expected) in [
        ("read_parquet", &[][..], [true, true, true]),
        ("seq_scan", &[], [true, true, false]),
        ("range", &[], [true, false, false]),
        ("arrow_scan", &[], [false, true, false]),
        ("some_new_scan", &[], [false; 3]),
        ("read_parquet", &[PrunedFiles, MultiColumnFilter], [true, true, false]),
        ("seq_scan", &[RowNumbers], [true, false, false]),
        ("read_parquet", &[PrunedFiles, Ordinality], [false; 3]),
        ("read_parquet", &[Sample], [false; 3]),
        ("read_parquet", &[ComputedColumns], [false; 3]),
        ("read_parquet", &[ChosenRowGroups], [false; 3]),
        ("read_parquet", &[OtherInput], [false; 3]),
    ] {
        let mut builder = Builder::default();
        let scan = builder.scan_with(function, features);
        let plan = &builder.plan;
        let filtered = !safety::filter_targets(plan, scan, &columns(scan)[0]).is_empty();
        let found = [safety::may_copy(plan, scan), filtered, safety::shareable_scan(plan, scan).is_some()];
        assert_eq!(found, expected, "{function} with {features:?}");
    }
}

/// Puts an operator on two tables, and says whether it may be copied and whether a filter reaches the first table.
fn copied_and_passed(top: impl Fn(&mut Builder, [OperatorId; 2]) -> (OperatorId, Scalar)) -> (bool, bool) {
    let mut builder = Builder::default();
    let tables = [builder.table(), builder.table()];
    let (top, key) = top(&mut builder, tables);
    (safety::may_copy(&builder.plan, top), safety::filter_targets(&builder.plan, top, &key).contains(&(tables[0], 1)))
}

#[test]
fn only_known_operators_are_copied_or_passed() {
    let key = || columns(0)[1].clone();
    let unary = |kind: fn() -> Kind| copied_and_passed(|builder, [a, _]| (builder.add(kind(), &[a], 0), key()));
    assert_eq!(unary(|| Kind::Filter(vec![columns(0)[0].is_not_null()])), (true, true));
    assert_eq!(unary(|| Kind::Filter(vec![node(Op::Parameter, Type::BOOLEAN, &[])])), (false, true));
    assert_eq!(unary(|| Kind::Filter(vec![random()])), (false, false));
    assert_eq!(unary(|| Kind::Other), (false, false));
    assert_eq!(unary(|| Kind::SecureView), (false, false));

    let projected =
        |value: Scalar| copied_and_passed(|builder, [a, _]| (builder.project(a, &[&value]), column(2, 0, value.ty)));
    assert_eq!(projected(cast(&key(), Type::BIGINT)), (true, true));
    assert_eq!(projected(cast(&key(), VARCHAR)), (true, false));
    assert_eq!(projected(call("+", &[&key(), &key()])), (true, false));

    let joined = |join, keys: usize| {
        copied_and_passed(|builder, sides| (builder.join(join, sides, &[[&key(), &columns(1)[0]]][..keys]), key()))
    };
    assert_eq!(joined(JoinType::Left, 1), (true, true));
    assert_eq!(joined(JoinType::Inner, 0), (true, false));
    assert_eq!(joined(JoinType::Right, 1), (true, false));
    assert_eq!(joined(JoinType::Other, 1), (false, false));

    let union = copied_and_passed(|builder, sides| (builder.add(Kind::UnionAll, &sides, 2), columns(2)[1].clone()));
    assert_eq!(union, (false, true));
}

#[test]
fn a_function_can_fail_unless_it_is_known_not_to() {
    let can_fail = |scalar: Scalar| safety::can_fail(&scalar, &|_, _| Facts::UNKNOWN);
    let (text, number) = (column(0, 0, VARCHAR), column(0, 1, INTEGER));
    assert!(!can_fail(call("lower", &[&text])));
    assert!(can_fail(call("timezone", &[&text, &text])));
    assert!(can_fail(call("lower", &[&call("some_new_function", &[&text])])));
    assert!(!can_fail(cast(&number, VARCHAR)) && can_fail(cast(&text, INTEGER)));
    assert!(!can_fail(call("//", &[&number, &integer(2, INTEGER)])));
    assert!(can_fail(call("//", &[&number, &integer(-1, INTEGER)])));
}

#[test]
fn a_narrowing_can_fail_unless_every_scanned_value_fits() {
    let can_fail = |ty, magnitude| {
        let narrowed = node(Op::Narrow, ty, &[&column(0, 0, Type::BIGINT)]);
        safety::can_fail(&narrowed, &|_, _| Facts { magnitude, ..Facts::UNKNOWN })
    };
    assert!(!can_fail(INTEGER, 1e9) && can_fail(INTEGER, 3e9));
    assert!(can_fail(Type::UINTEGER, 9.0), "a value may be negative");
}

#[test]
fn only_columns_and_simple_casts_keep_null() {
    let number = column(0, 0, INTEGER);
    assert!(safety::keeps_null(&cast(&number, VARCHAR)));
    assert!(!safety::keeps_null(&cast(&number, UNION)));
    assert!(!safety::keeps_null(&cast(&cast(&number, UNION), VARCHAR)));
    assert!(!safety::keeps_null(&node(Op::Coalesce, INTEGER, &[&number, &integer(0, INTEGER)])));
}
