//! The host's groups and aggregates as those of the kernels, and the way back from the kernels' result to the host's.

mod states;

use super::functions::{Form, classify};
use super::graph::Graph;
use super::inputs::Role;
use crate::aggjoin::query::{
    Aggregate, Branch, Condition, Function, InputRef, Product, ProductCheck, Regression, Spread,
};
use crate::column::Kind;
use crate::expression::polynomial::{self, Leaves};
use crate::expression::{Class, ColumnId, Constant, Op, Scalar, Type, addends, compression};
use crate::logical::AggregateCall;

/// What the kernels emit, and how the aggregation's columns follow from that.
#[derive(Default)]
pub struct Layout {
    /// The kernels' groups, and then their aggregates.
    pub emitted: Vec<Type>,
    pub columns: Vec<ResultColumn>,
    /// The emitted columns that hold the number of a deferred error, or zero.
    pub error_columns: Vec<usize>,
}

/// The expressions here read the emitted columns, by [`ColumnId::index`].
pub enum ResultColumn {
    Value(Scalar),
    /// The query fails if the sum has more digits than a DECIMAL can.
    DecimalSum(Scalar),
    /// The host divides, so that it rounds as its own `avg` of values of type `argument` does.
    Average {
        sum: Scalar,
        count: Scalar,
        argument: Type,
    },
    /// An unfinished state of type `ty`, which is NULL unless it is `present`.
    State {
        ty: Type,
        present: Scalar,
        fields: Vec<Scalar>,
    },
}

/// Adds the groups and aggregates to the graph's query. The error says why one must stay native.
pub fn translate(graph: &mut Graph, groups: &[Scalar], aggregates: &[AggregateCall]) -> Result<Layout, String> {
    let mut translator = Translator { graph, layout: Layout::default() };
    // All groups are emitted before the first aggregate, and showing a group may take an aggregate.
    let groups: Vec<Scalar> = groups.iter().map(|group| translator.add_group(group)).collect::<Result<_, _>>()?;
    for (index, group) in groups.iter().enumerate() {
        let shown = translator.show_group(index, group);
        translator.layout.columns.push(ResultColumn::Value(shown));
    }
    for call in aggregates {
        let refusal = || format!("{call} mixes columns of several tables, and cannot be proved to split among them");
        let column = translator.aggregate(call).ok_or_else(refusal)?;
        translator.layout.columns.push(column);
    }
    translator.emit_errors();
    Ok(translator.layout)
}

struct Translator<'a, 'b> {
    graph: &'a mut Graph<'b>,
    layout: Layout,
}

pub fn emitted_column(index: usize, ty: Type) -> Scalar {
    Scalar::new(Op::Column(ColumnId { table: 0, index }), ty, Vec::new(), None)
}

/// A group is made by the value itself, and narrowed afterwards.
pub fn unnarrowed(group: &Scalar) -> &Scalar {
    compression::narrowed(group).map_or(group, unnarrowed)
}

impl Translator<'_, '_> {
    /// The input for an expression that reads at most one leaf.
    fn input(&mut self, scalar: &Scalar, role: Role) -> Option<InputRef> {
        let leaf = self.graph.inputs.only_leaf(&[scalar], self.graph.anchor)?;
        Some(self.graph.inputs.add(leaf, scalar, role))
    }

    fn emit(&mut self, function: Function, branches: Vec<Branch>, ty: Type) -> Scalar {
        self.graph.inputs.query.aggregates.push(Aggregate { function, branches });
        self.layout.emitted.push(ty);
        emitted_column(self.layout.emitted.len() - 1, ty)
    }

    /// Returns the group in terms of the leaves' columns.
    fn add_group(&mut self, group: &Scalar) -> Result<Scalar, String> {
        let group = self.graph.resolve(group);
        let value = unnarrowed(&group);
        let input = if value.ty.round_trips && !value.is_volatile() { self.input(value, Role::Compared) } else { None };
        let refusal = || match () {
            () if value.is_volatile() => format!("the group {group} is volatile"),
            () if value.ty.round_trips => format!("the group {group} mixes columns of several tables"),
            () => format!("the group {group} is of a type that is not supported"),
        };
        self.graph.inputs.query.groups.push(input.ok_or_else(refusal)?);
        self.layout.emitted.push(value.ty);
        Ok(group)
    }

    fn show_group(&mut self, index: usize, group: &Scalar) -> Scalar {
        if let Some(value) = compression::narrowed(group) {
            let arguments = [self.show_group(index, value)].into_iter().chain(group.arguments[1..].iter().cloned());
            return group.with_arguments(arguments.collect());
        }
        // Equal floats, and equal intervals, need not be identical, so such a group shows a value that it really has.
        match group.ty.class {
            Class::Float | Class::Interval => {
                self.extreme(Function::Max, group, Vec::new()).expect("a group has one leaf")
            }
            _ => emitted_column(index, group.ty),
        }
    }

    fn aggregate(&mut self, call: &AggregateCall) -> Option<ResultColumn> {
        let arguments: Vec<Scalar> = call.arguments.iter().map(|argument| self.graph.resolve(argument)).collect();
        let filter = match &call.filter {
            Some(filter) => polynomial::conjuncts(&self.graph.resolve(filter), &self.graph.inputs)?,
            None => Vec::new(),
        };
        let (form, mut filter) = (classify(call)?, self.conditions(&filter, Condition::True)?);
        if call.state.is_some() {
            return self.state(call, form, &arguments, filter);
        }
        if matches!(form, Form::OfPairs(_) | Form::AverageInPairs(_) | Form::SquaresInPairs(_)) {
            filter.extend(self.both_present(&arguments)?);
        }
        let value = match (form, &arguments[..]) {
            (Form::Count, _) => self.count(&arguments, filter)?,
            (Form::Sum(sum), [value]) if call.ty.is_decimal() => {
                return self.emit_split(sum, value, &filter, call.ty).map(ResultColumn::DecimalSum);
            }
            (Form::Sum(sum), [value]) => self.emit_split(sum, value, &filter, call.ty)?,
            (Form::Average(sum), [value]) => return self.average(sum, value, &filter),
            (Form::Extreme(function), [value]) => self.extreme(function, value, filter)?,
            (Form::Pick { function, keeps_null }, [payload, order]) => {
                self.pick(function, order, Some((payload, keeps_null)), filter)?
            }
            (Form::Any { keeps_null }, [value]) => self.any(value, keeps_null, filter)?,
            (Form::OfOneLeaf(function), [value]) => self.of_one_leaf(function, value, &filter, call.ty)?,
            (Form::OfPairs(measure), _) => self.of_pairs(measure, &arguments, &filter, call.ty)?,
            (Form::AverageInPairs(place), _) => return self.average(Function::FloatSum, &arguments[place], &filter),
            (Form::SquaresInPairs(place), _) => {
                self.of_one_leaf(Function::Spread(Spread::Squares), &arguments[place], &filter, call.ty)?
            }
            _ => return None,
        };
        Some(ResultColumn::Value(value))
    }

    /// Counts the rows where the argument, if there is one, is not NULL.
    fn count(&mut self, arguments: &[Scalar], mut filter: Vec<Condition>) -> Option<Scalar> {
        match arguments {
            [] => {}
            // Counting texts or nested values needs only to know which are there.
            [value] if value.ty.kind == Kind::Text => {
                filter.extend(self.conditions(&[value.is_not_null()], Condition::True)?);
            }
            _ => return self.emit_split(Function::Count, &arguments[0], &filter, Type::BIGINT),
        }
        Some(self.emit(Function::Count, vec![Branch { conditions: filter, products: Vec::new() }], Type::BIGINT))
    }

    fn average(&mut self, sum: Function, value: &Scalar, filter: &[Condition]) -> Option<ResultColumn> {
        let branches = self.split(value, filter)?;
        let sum = self.emit(sum, branches.clone(), if value.ty.is_float() { Type::DOUBLE } else { Type::HUGEINT });
        let count = self.emit(Function::Count, branches, Type::BIGINT);
        Some(ResultColumn::Average { sum, count, argument: value.ty })
    }

    fn of_one_leaf(&mut self, function: Function, value: &Scalar, filter: &[Condition], ty: Type) -> Option<Scalar> {
        if self.graph.inputs.are_spanned_by(value) { None } else { self.emit_split(function, value, filter, ty) }
    }

    /// For an aggregate of two arguments, the conditions that neither is NULL.
    fn both_present(&mut self, arguments: &[Scalar]) -> Option<Vec<Condition>> {
        self.conditions(if arguments.len() == 2 { arguments } else { &[] }, Condition::NotNull)
    }

    fn of_pairs(&mut self, measure: Regression, pair: &[Scalar], filter: &[Condition], ty: Type) -> Option<Scalar> {
        let products = vec![Product { coefficient: 1, factors: self.arguments(pair)? }];
        Some(self.emit(Function::Regression(measure), vec![Branch { conditions: filter.to_vec(), products }], ty))
    }

    /// All rows tie, and a state keeps the first that it meets. So several such aggregates show the same joined row.
    fn any(&mut self, value: &Scalar, keeps_null: bool, filter: Vec<Condition>) -> Option<Scalar> {
        let tie = Scalar::constant(Constant::Boolean(true), Type::BOOLEAN);
        self.pick(Function::ArgMin, &tie, Some((value, keeps_null)), filter)
    }

    fn arguments(&mut self, scalars: &[Scalar]) -> Option<Vec<InputRef>> {
        scalars.iter().map(|scalar| self.input(scalar, Role::Argument)).collect()
    }

    fn conditions(&mut self, scalars: &[Scalar], condition: fn(InputRef) -> Condition) -> Option<Vec<Condition>> {
        Some(self.arguments(scalars)?.into_iter().map(condition).collect())
    }

    fn emit_split(&mut self, function: Function, argument: &Scalar, filter: &[Condition], ty: Type) -> Option<Scalar> {
        let branches = self.split(argument, filter)?;
        Some(self.emit(function, branches, ty))
    }

    /// The branches of an argument, for the rows that pass `filter`.
    fn split(&mut self, argument: &Scalar, filter: &[Condition]) -> Option<Vec<Branch>> {
        let polynomial = polynomial::split(argument, &self.graph.inputs)?;
        let mut branches = Vec::new();
        for branch in &polynomial.branches {
            let not_null = self.conditions(&branch.not_null, Condition::NotNull)?;
            let conditions = [&not_null, &self.conditions(&branch.is_true, Condition::True)?, filter].concat();
            let products = branch.products.iter().map(|product| {
                Some(Product { coefficient: product.coefficient, factors: self.arguments(&product.factors)? })
            });
            branches.push(Branch { conditions, products: products.collect::<Option<_>>()? });
        }
        if let Some(range) = polynomial.checked_range {
            let factors = branches[0].products[0].factors[..].try_into().ok()?;
            self.graph.inputs.query.checks.push(ProductCheck { factors, range });
        }
        Some(branches)
    }

    fn extreme(&mut self, function: Function, value: &Scalar, mut filter: Vec<Condition>) -> Option<Scalar> {
        if self.graph.inputs.are_spanned_by(value) {
            let addends = self.arguments(&addends::split(value, &self.graph.inputs)?)?;
            filter.extend(addends.iter().copied().map(Condition::NotNull));
            let products =
                addends.into_iter().map(|addend| Product { coefficient: 1, factors: vec![addend] }).collect();
            return Some(self.emit(function, vec![Branch { conditions: filter, products }], value.ty));
        }
        if value.ty.class != Class::Interval {
            return self.pick(function, value, None, filter);
        }
        // An interval is compared in its normal form, and returned as it was written.
        let function = if function == Function::Min { Function::ArgMin } else { Function::ArgMax };
        self.pick(function, value, Some((value, false)), filter)
    }

    /// The least or greatest `order`, or the `payload` of its row. The payload's flag keeps rows where it is NULL.
    fn pick(
        &mut self,
        function: Function,
        order: &Scalar,
        payload: Option<(&Scalar, bool)>,
        mut conditions: Vec<Condition>,
    ) -> Option<Scalar> {
        let shown = payload.map_or(order, |(payload, _)| payload);
        let inputs = &mut self.graph.inputs;
        let leaf = inputs.only_leaf(&[order, shown], self.graph.anchor)?;
        let mut factors = vec![inputs.add(leaf, order, Role::Compared)];
        conditions.push(Condition::NotNull(factors[0]));
        if let Some((payload, keeps_null)) = payload {
            factors.push(inputs.add(leaf, payload, Role::Argument));
            conditions.extend((!keeps_null).then_some(Condition::NotNull(factors[1])));
        }
        let products = vec![Product { coefficient: 1, factors }];
        Some(self.emit(function, vec![Branch { conditions, products }], shown.ty))
    }

    /// An error's number travels up like a `max`, and so reaches a group only if its row joins.
    fn emit_errors(&mut self) {
        for leaf in 0..self.graph.inputs.leaves.len() {
            if let Some(numbers) = self.graph.inputs.add_error_numbers(leaf) {
                self.layout.error_columns.push(self.layout.emitted.len());
                let products = vec![Product { coefficient: 1, factors: vec![numbers] }];
                self.emit(Function::Max, vec![Branch { conditions: Vec::new(), products }], Type::UINTEGER);
            }
        }
    }
}
