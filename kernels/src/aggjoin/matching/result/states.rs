//! An aggregate's unfinished state, in the layout in which DuckDB exports it. DuckDB can merge such states, as it does
//! for the coarser levels of a ROLLUP. A field is known by its name, so a layout that changes is refused, not misread.

use super::{ResultColumn, Translator};
use crate::aggjoin::matching::functions::Form;
use crate::aggjoin::query::{Branch, Condition, Function, Regression, Spread};
use crate::column::Kind;
use crate::expression::{Class, Comparison, Constant, Op, Scalar, Type};
use crate::logical::{AggregateCall, StateField};

/// The arguments in terms of the leaves' columns, and the conditions on the rows that count.
#[derive(Clone, Copy)]
struct Call<'a> {
    name: &'a str,
    arguments: &'a [Scalar],
    filter: &'a [Condition],
}

impl Translator<'_, '_> {
    pub(super) fn state(
        &mut self,
        call: &AggregateCall,
        form: Form,
        arguments: &[Scalar],
        filter: Vec<Condition>,
    ) -> Option<ResultColumn> {
        let layout = call.state.as_deref()?;
        let paths: Vec<&str> = layout.iter().map(|field| field.path.as_str()).collect();
        let mut present = Scalar::constant(Constant::Boolean(true), Type::BOOLEAN);
        let fields = match (form, arguments, &paths[..]) {
            (Form::Extreme(function), [value], [""]) => vec![self.extreme(function, value, filter)?],
            (Form::OfOneLeaf(function), [value], [""]) => vec![self.of_one_leaf(function, value, &filter, value.ty)?],
            (Form::Sum(sum), [value], [""]) => vec![self.emit_split(sum, value, &filter, sum_type(value))?],
            (Form::Pick { function, keeps_null }, [payload, order], ["arg", "by"]) => {
                let mut counted = filter.clone();
                if !keeps_null {
                    counted.extend(self.conditions(std::slice::from_ref(payload), Condition::NotNull)?);
                }
                let best = if function == Function::ArgMin { Function::Min } else { Function::Max };
                let by = self.extreme(best, order, counted)?;
                present = by.is_not_null();
                vec![self.pick(function, order, Some((payload, keeps_null)), filter)?, by]
            }
            (Form::Any { keeps_null }, [value], ["value"]) => {
                let rows = self.count(if keeps_null { &[] } else { arguments }, filter.clone())?;
                present = rows.compare(Comparison::Greater, &Scalar::constant(Constant::Integer(0), Type::BIGINT));
                vec![self.any(value, keeps_null, filter)?]
            }
            (Form::Extreme(_) | Form::Sum(_) | Form::Pick { .. } | Form::Any { .. }, ..) => return None,
            _ => {
                let filter = [filter, self.both_present(arguments)?].concat();
                let call = Call { name: &call.name, arguments, filter: &filter };
                paths.iter().map(|path| self.total(call, path)).collect::<Option<_>>()?
            }
        };
        let fits = fields.iter().zip(layout).all(|(value, field)| fits(value.ty, field));
        fits.then_some(ResultColumn::State { ty: call.ty, present, fields })
    }

    /// A field that is a count or a sum of some kind, and so zero for no rows.
    fn total(&mut self, Call { name, arguments, filter }: Call, path: &str) -> Option<Scalar> {
        let (outer, field) = path.rsplit_once('.').unwrap_or(("", path));
        let of_y = [outer, field].iter().any(|part| part.ends_with('y')) || matches!(name, "regr_avgy" | "regr_syy");
        let value = if of_y { arguments.first() } else { arguments.last() };
        let total = match field {
            "" | "count" if arguments.len() == 2 => {
                let branches = vec![Branch { conditions: filter.to_vec(), products: Vec::new() }];
                return Some(self.emit(Function::Count, branches, Type::BIGINT));
            }
            "" | "count" => return self.count(arguments, filter.to_vec()),
            "value" | "sum" | "sum_x" | "sum_y" => {
                let function = if value?.ty.is_float() { Function::FloatSum } else { Function::IntegerSum };
                self.emit_split(function, value?, filter, sum_type(value?))
            }
            "mean" | "meanx" | "meany" => {
                self.of_one_leaf(Function::Spread(Spread::Mean), value?, filter, Type::DOUBLE)
            }
            "dsquared" => self.of_one_leaf(Function::Spread(Spread::Squares), value?, filter, Type::DOUBLE),
            "co_moment" => self.of_pairs(Regression::Sxy, arguments, filter, Type::DOUBLE),
            _ => None,
        }?;
        let zero = Scalar::constant(Constant::Integer(0), total.ty);
        Some(Scalar::new(Op::Coalesce, total.ty, vec![total, zero], None))
    }
}

/// A DECIMAL is summed as it is stored.
fn sum_type(value: &Scalar) -> Type {
    if value.ty.is_float() { Type::DOUBLE } else { Type::HUGEINT }
}

/// Whether the field is stored as a value of this type is, or is an integer to which a count or a sum can be cast.
fn fits(ty: Type, field: &StateField) -> bool {
    let is_total = matches!(ty, Type::BIGINT | Type::HUGEINT) && field.ty.is_integer();
    ty.class != Class::Other && (ty.kind == field.ty.kind || is_total && field.ty.kind != Kind::Text)
}
