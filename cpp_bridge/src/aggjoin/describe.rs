//! The query as C++ describes it, in the kernels' own types.

use merganser_kernels::aggjoin::query::{
    Aggregate, Branch, Condition, Equality, Function, Input, InputRef, JoinKind, Leaf, NativeJoin, OuterJoin, Product,
    ProductCheck, Query, Spread,
};

use super::ffi;

fn all<'a, T: 'a, U: From<&'a T>>(items: &'a [T]) -> Vec<U> {
    items.iter().map(U::from).collect()
}

impl From<&ffi::JoinQuery> for Query {
    fn from(query: &ffi::JoinQuery) -> Self {
        let native = |join: &ffi::QueryNativeJoin| NativeJoin {
            probe_rows: join.probe_rows,
            build_rows: join.build_rows,
            output_rows: join.output_rows,
        };
        Self {
            leaves: all(&query.leaves),
            equalities: all(&query.equalities),
            outer_joins: all(&query.outer_joins),
            groups: all(&query.groups),
            aggregates: all(&query.aggregates),
            checks: all(&query.checks),
            native_joins: query.native_joins.iter().map(native).collect(),
        }
    }
}

impl From<&ffi::InputRef> for InputRef {
    fn from(at: &ffi::InputRef) -> Self {
        Self { leaf: at.leaf, input: at.input }
    }
}

impl From<&ffi::QueryLeaf> for Leaf {
    fn from(leaf: &ffi::QueryLeaf) -> Self {
        let input = |input: &ffi::QueryInput| Input {
            kind: input.kind.into(),
            nullable: input.nullable,
            null_only_if_unmatched: input.null_only_if_unmatched,
            distinct: (input.distinct > 0.0).then_some(input.distinct),
            cost: input.cost,
            dense: input.dense,
            magnitude: input.magnitude,
            range: (input.low <= input.high).then_some((input.low, input.high)),
        };
        Self {
            inputs: leaf.inputs.iter().map(input).collect(),
            filter: leaf.filter.first().copied(),
            block: leaf.block,
            unfiltered_rows: leaf.unfiltered_rows,
            rows: leaf.rows,
        }
    }
}

impl From<&ffi::QueryEquality> for Equality {
    fn from(equality: &ffi::QueryEquality) -> Self {
        Self { left: (&equality.left).into(), right: (&equality.right).into(), null_safe: equality.null_safe }
    }
}

impl From<&ffi::QueryOuterJoin> for OuterJoin {
    fn from(join: &ffi::QueryOuterJoin) -> Self {
        let kind = match join.kind {
            ffi::OuterKind::Left => JoinKind::Left,
            ffi::OuterKind::Semi => JoinKind::Semi,
            ffi::OuterKind::Anti => JoinKind::Anti,
            _ => panic!("not a kind of join"),
        };
        Self { kind, parent: join.parent, child: join.child, keys: all(&join.keys), guard: join.guard.first().copied() }
    }
}

impl From<&ffi::QueryProductCheck> for ProductCheck {
    fn from(check: &ffi::QueryProductCheck) -> Self {
        Self { factors: check.factors.each_ref().map(InputRef::from), range: (check.least, check.greatest) }
    }
}

impl From<&ffi::QueryBranch> for Branch {
    fn from(branch: &ffi::QueryBranch) -> Self {
        let not_null = all(&branch.not_null).into_iter().map(Condition::NotNull);
        let product =
            |product: &ffi::QueryProduct| Product { coefficient: product.coefficient, factors: all(&product.factors) };
        Self {
            conditions: not_null.chain(all(&branch.is_true).into_iter().map(Condition::True)).collect(),
            products: branch.products.iter().map(product).collect(),
        }
    }
}

impl From<&ffi::QueryAggregate> for Aggregate {
    fn from(aggregate: &ffi::QueryAggregate) -> Self {
        let function = match aggregate.function {
            ffi::QueryFunction::Count => Function::Count,
            ffi::QueryFunction::IntegerSum => Function::IntegerSum,
            ffi::QueryFunction::FloatSum => Function::FloatSum,
            ffi::QueryFunction::Min => Function::Min,
            ffi::QueryFunction::Max => Function::Max,
            ffi::QueryFunction::ArgMin => Function::ArgMin,
            ffi::QueryFunction::ArgMax => Function::ArgMax,
            ffi::QueryFunction::BitAnd => Function::BitAnd,
            ffi::QueryFunction::BitOr => Function::BitOr,
            ffi::QueryFunction::BitXor => Function::BitXor,
            ffi::QueryFunction::VarSamp => Function::Spread(Spread::VarSamp),
            ffi::QueryFunction::VarPop => Function::Spread(Spread::VarPop),
            ffi::QueryFunction::StddevSamp => Function::Spread(Spread::StddevSamp),
            ffi::QueryFunction::StddevPop => Function::Spread(Spread::StddevPop),
            ffi::QueryFunction::StandardError => Function::Spread(Spread::StandardError),
            _ => panic!("not an aggregate function"),
        };
        Self { function, branches: all(&aggregate.branches) }
    }
}
