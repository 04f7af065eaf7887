//! A join as a union of *variants*: plans in which each join is one that AGGJOIN has.
//!
//! | The query | Its variants |
//! |---|---|
//! | `a FULL JOIN b` | `a LEFT JOIN b`; `b ANTI JOIN a`, with NULL for the columns of `a` |
//! | `ON p OR q` | `ON p`; `ON q` where `p` is not true; and for an outer join, the rows that match neither |
//! | `x NOT IN s` | Only one: no row of `s` equals `x`, none is NULL, and there is none at all if `x` is NULL |

use std::collections::{HashMap, HashSet};

use super::spine;
use crate::aggjoin::matching::{MatchedLeaf, Options};
use crate::expression::{Class, ColumnId, Comparison, Constant, Op, Scalar, Type, inequality};
use crate::logical::statistics::Statistics;
use crate::logical::{JoinCondition, JoinType, Kind, LogicalPlan, Operator, OperatorId};

const MOST_ALTERNATIVES: usize = 4;
/// The tables of the columns that are made here are numbered from this, which none of the host's reaches.
const FIRST_OWN_TABLE: u64 = 1 << 48;

#[derive(Clone)]
pub struct Variant {
    /// The host's operators keep their numbers, and those that are added follow them.
    pub plan: LogicalPlan,
    /// The subplans that must be leaves.
    pub opaque: HashSet<OperatorId>,
    /// The pairs of rows that the host would test, for lack of a key.
    pub tested_pairs: f64,
    /// The operators that the host does not have as they are here. None of them can be a leaf.
    pub changed: HashSet<OperatorId>,
    /// A leaf that reads a subplan again, with that subplan.
    aliases: HashMap<OperatorId, OperatorId>,
}

/// The variants of the rows of `top` that meet the `conditions`, which are over its source. Unless it `splits`, there is one.
pub fn list(
    plan: &LogicalPlan,
    top: OperatorId,
    conditions: &[Scalar],
    splits: bool,
    options: Options,
) -> Result<Vec<Variant>, String> {
    let mut whole = Variant {
        plan: plan.clone(),
        opaque: HashSet::new(),
        tested_pairs: 0.0,
        changed: HashSet::new(),
        aliases: HashMap::new(),
    };
    for condition in conditions {
        whole.require(top, condition).ok_or_else(|| format!("{condition} cannot be made a condition of the join"))?;
    }
    let source = Source { plan, trust_statistics: options.trust_statistics };
    let split = spine::operators(&whole.plan, top).find_map(|id| Split::of(&whole.plan, id)).filter(|_| splits);
    let mut variants = match split {
        Some(split) => split.variants(whole, source)?,
        None => vec![whole],
    };
    for variant in &mut variants {
        variant.replace_not_in(top, source);
        variant.note_changes_below(top)?;
    }
    Ok(variants)
}

pub fn can_split(plan: &LogicalPlan, top: OperatorId) -> bool {
    spine::operators(plan, top).any(|id| Split::of(plan, id).is_some())
}

/// The host's own plan, which has the statistics.
#[derive(Clone, Copy)]
struct Source<'a> {
    plan: &'a LogicalPlan,
    trust_statistics: bool,
}

impl<'a> Source<'a> {
    fn statistics(self, join: OperatorId) -> Statistics<'a> {
        let mut statistics = Statistics::new(self.plan, self.trust_statistics);
        self.plan[join].children.iter().for_each(|&side| statistics.add_leaf(side, false));
        statistics
    }
}

/// A join whose rows are a union.
struct Split {
    join: OperatorId,
    kind: JoinType,
    /// A pair matches if it meets all the conditions of one of these.
    alternatives: Vec<Vec<JoinCondition>>,
}

impl Split {
    fn of(plan: &LogicalPlan, join: OperatorId) -> Option<Self> {
        let &Kind::Join(kind, ref conditions) = &plan[join].kind else { return None };
        if matches!(kind, JoinType::Mark | JoinType::Other) || conditions.iter().any(|each| each.test.is_volatile()) {
            return None;
        }
        if conditions.iter().any(|condition| condition.equality().is_some()) {
            return (kind == JoinType::Full).then(|| Self { join, kind, alternatives: vec![conditions.clone()] });
        }
        let all: Vec<Scalar> = conditions.iter().flat_map(|condition| inequality::conjuncts(&condition.test)).collect();
        let alternatives = all.iter().find_map(|choice| {
            let with_others = |disjunct: &Scalar| {
                let others = all.iter().filter(|&other| other != choice).cloned();
                let tests = inequality::conjuncts(disjunct).into_iter().chain(others);
                let conditions: Vec<_> = tests.map(|test| as_condition(plan, join, test)).collect();
                conditions.iter().any(|condition| condition.compares_sides).then_some(conditions)
            };
            disjuncts(choice)?.iter().map(with_others).collect::<Option<Vec<_>>>()
        })?;
        (alternatives.len() <= MOST_ALTERNATIVES).then_some(Self { join, kind, alternatives })
    }

    fn variants(&self, mut whole: Variant, source: Source) -> Result<Vec<Variant>, String> {
        let statistics = source.statistics(self.join);
        let sides = [0, 1].map(|side| source.plan[self.join].children[side]);
        let rows = sides.map(|side| source.plan[side].rows);
        let is_choice = self.alternatives.len() > 1;
        if is_choice {
            if let Some(condition) = self.alternatives.iter().flatten().find(|each| statistics.can_fail(&each.test)) {
                return Err(format!(
                    "the condition {} can fail, and the OR around it may prevent that",
                    condition.test
                ));
            }
            whole.tested_pairs = rows[0] * rows[1];
        }
        let (kept, pads) = match self.kind {
            JoinType::Inner => (&[][..], false),
            JoinType::Full => (&[0, 1][..], true),
            JoinType::Left | JoinType::Semi | JoinType::Anti => (&[0][..], self.kind == JoinType::Left),
            _ => (&[1][..], self.kind == JoinType::Right),
        };
        whole.opaque.extend(kept.iter().filter(|_| is_choice).map(|&side| sides[1 - side]));

        let mut variants = Vec::new();
        let mut add = |build: &dyn Fn(&mut Variant) -> OperatorId, padded: Option<usize>| {
            let mut variant = whole.clone();
            let top = build(&mut variant);
            let read = padded.map(|side| columns_read(source.plan, sides[side])).unwrap_or_default();
            let nulls = read.into_iter().map(|(column, ty)| (column, Scalar::constant(Constant::Null, ty)));
            variant.replace(self.join, top, nulls.collect());
            variants.push(variant);
        };
        // The rows of one side that have no partner by the first so many alternatives, and then are `last` by the next.
        let filtered = |variant: &mut Variant, side: usize, earlier: usize, last: JoinType| {
            (0..=earlier).fold(sides[side], |below, number| {
                let conditions = self.alternatives[number].iter().map(|each| facing(each, side)).collect();
                let kind = if number == earlier { last } else { JoinType::Anti };
                variant.add_filtering_join(kind, [below, sides[1 - side]], conditions, number > 0)
            })
        };
        let count = self.alternatives.len();
        for number in 0..count {
            let conditions = self.first_met_by(number, source.plan);
            let kind = if is_choice { JoinType::Inner } else { JoinType::Left };
            let pairs = joined_rows(&statistics, rows, &conditions);
            match self.kind {
                JoinType::Anti | JoinType::RightAnti => {}
                JoinType::Semi | JoinType::RightSemi => add(&|it| filtered(it, kept[0], number, JoinType::Semi), None),
                _ => add(&|it| it.add(Kind::Join(kind, conditions.clone()), &sides, pairs), None),
            }
        }
        if !matches!(self.kind, JoinType::Semi | JoinType::RightSemi) {
            // With one alternative, the LEFT join above has the first side's rows without a partner.
            for &side in &kept[usize::from(!is_choice)..] {
                add(&|it| filtered(it, side, count - 1, JoinType::Anti), pads.then_some(1 - side));
            }
        }
        Ok(variants)
    }

    /// The conditions on the pairs that meet this alternative and no earlier one.
    fn first_met_by(&self, number: usize, plan: &LogicalPlan) -> Vec<JoinCondition> {
        let own = &self.alternatives[number];
        let misses = self.alternatives[..number].iter().map(|earlier| {
            let tests = earlier.iter().map(|each| each.test.clone());
            let all =
                Scalar::connect(Op::And, tests.filter(|test| own.iter().all(|each| each.test != *test)).collect());
            let all = all.unwrap_or_else(|| Scalar::constant(Constant::Boolean(true), Type::BOOLEAN));
            // After `t = away`, that `t = home` is a matter of one side.
            let mut candidates = [0, 1].map(|side| in_terms_of(side, own, &all)).into_iter();
            let test = candidates.find(|test| spine::side_of(plan, self.join, test).is_some()).unwrap_or(all);
            JoinCondition { test: test.is_not(true), compares_sides: false }
        });
        own.iter().cloned().chain(misses).collect()
    }
}

fn disjuncts(condition: &Scalar) -> Option<Vec<Scalar>> {
    match (&condition.op, &condition.arguments[..]) {
        (Op::Or, all) => Some(all.to_vec()),
        (Op::In, [value, items @ ..]) if items.len() > 1 && condition.origin.as_ref()?.label == "IN" => {
            items.iter().map(|item| (item.ty == value.ty).then(|| value.compare(Comparison::Equal, item))).collect()
        }
        _ => None,
    }
}

/// An equality between the sides becomes a key.
fn as_condition(plan: &LogicalPlan, join: OperatorId, test: Scalar) -> JoinCondition {
    if let (&Op::Compare(equal @ (Comparison::Equal | Comparison::NotDistinct)), [a, b]) =
        (&test.op, &test.arguments[..])
        && a.ty.class != Class::Other
        && let [Some(first), Some(second)] = [a, b].map(|operand| spine::side_of(plan, join, operand))
        && first != second
    {
        let test = test.arguments[first].compare(equal, &test.arguments[second]);
        return JoinCondition { test, compares_sides: true };
    }
    JoinCondition { test, compares_sides: false }
}

/// The condition for a join that has this side first.
fn facing(condition: &JoinCondition, side: usize) -> JoinCondition {
    match (&condition.test.op, &condition.test.arguments[..]) {
        _ if side == 0 => condition.clone(),
        (&Op::Compare(equal), [a, b]) if condition.equality().is_some() => {
            JoinCondition { test: b.compare(equal, a), compares_sides: true }
        }
        _ => JoinCondition { test: condition.test.clone(), compares_sides: false },
    }
}

/// `test`, with this side's half of a key wherever it compares the other half.
fn in_terms_of(side: usize, conditions: &[JoinCondition], test: &Scalar) -> Scalar {
    let keys = || conditions.iter().filter(|each| each.equality().is_some()).map(|key| &key.test.arguments);
    let replace =
        |operand: &Scalar| keys().find(|key| key[1 - side] == *operand).map_or(operand, |key| &key[side]).clone();
    test.rewrite(&|node| match node.op {
        Op::Compare(_) => node.with_arguments(node.arguments.iter().map(replace).collect()),
        _ => node,
    })
}

/// The host takes a FULL join to be no larger than its inputs. Where statistics know no better, so does this.
fn joined_rows(statistics: &Statistics, rows: [f64; 2], conditions: &[JoinCondition]) -> f64 {
    let keys = || conditions.iter().filter(|each| each.equality().is_some()).map(|key| &key.test.arguments);
    let distinct = [0, 1].map(|side| {
        let product: Option<f64> = keys().map(|key| statistics.facts(&key[side]).distinct).product();
        product.map_or(rows[side], |product| product.min(rows[side]))
    });
    (rows[0] * rows[1] / distinct[0].max(distinct[1]).max(1.0)).max(rows[0]).max(rows[1])
}

/// The columns of a subplan that anything in the plan reads.
fn columns_read(plan: &LogicalPlan, id: OperatorId) -> Vec<(ColumnId, Type)> {
    let scalars = plan.operators.iter().flat_map(|operator| match &operator.kind {
        Kind::Projection(all) | Kind::Filter(all) | Kind::Distinct(all) => all.iter().collect(),
        Kind::Join(_, conditions) => conditions.iter().map(|condition| &condition.test).collect(),
        Kind::Aggregate { groups, aggregates, .. } => {
            groups.iter().chain(aggregates.iter().flat_map(|call| call.arguments.iter().chain(&call.filter))).collect()
        }
        _ => Vec::new(),
    });
    let mut types = HashMap::new();
    for scalar in scalars {
        types.extend(column_nodes(scalar).iter().filter_map(|node| Some((node.as_column()?, node.ty))));
    }
    spine::columns(plan, id).into_iter().filter_map(|column| Some((column, *types.get(&column)?))).collect()
}

/// Whether `scalar` is certainly NULL where all these columns are.
fn is_null_where(columns: &[ColumnId], scalar: &Scalar) -> bool {
    let passes_null = match scalar.op {
        Op::Column(column) => return columns.contains(&column),
        Op::Compare(comparison) => !matches!(comparison, Comparison::Distinct | Comparison::NotDistinct),
        Op::Cast { .. } | Op::Narrow | Op::Widen => true,
        _ => matches!(scalar.function_name(), Some("+" | "-" | "*" | "/")),
    };
    let is_simple = scalar.arguments.iter().chain([scalar]).all(|value| value.ty.class != Class::Other);
    passes_null && is_simple && scalar.arguments.iter().any(|argument| is_null_where(columns, argument))
}

fn column_nodes(scalar: &Scalar) -> Vec<Scalar> {
    match scalar.as_column() {
        Some(_) => vec![scalar.clone()],
        None => scalar.arguments.iter().flat_map(column_nodes).collect(),
    }
}

impl Variant {
    /// Numbers the leaves as the host's plan does.
    pub fn restore(&self, leaves: &mut [MatchedLeaf]) {
        for leaf in leaves {
            leaf.operator = self.aliases.get(&leaf.operator).copied().unwrap_or(leaf.operator);
        }
    }

    /// An operator has changed if one below it has.
    fn note_changes_below(&mut self, top: OperatorId) -> Result<(), String> {
        for id in spine::operators(&self.plan, top).collect::<Vec<_>>().into_iter().rev() {
            if self.plan[id].children.iter().any(|child| self.changed.contains(child)) {
                if matches!(self.plan[id].kind, Kind::Join(JoinType::Mark, _)) {
                    return Err("it reads the result of an IN or an EXISTS for joined rows".to_owned());
                }
                self.changed.insert(id);
            }
        }
        Ok(())
    }

    fn add(&mut self, kind: Kind, children: &[OperatorId], rows: f64) -> OperatorId {
        let operator =
            Operator { kind, columns: Vec::new(), children: children.to_vec(), rows, ..self.plan[0].clone() };
        self.changed.insert(self.plan.operators.len());
        self.plan.operators.push(operator);
        self.plan.operators.len() - 1
    }

    /// Makes `id` give the rows of `rows`, and constants for some columns that those lack.
    fn replace(&mut self, id: OperatorId, rows: OperatorId, constants: Vec<(ColumnId, Scalar)>) {
        let (columns, values) = constants.into_iter().unzip();
        let (kind, children) = (Kind::Projection(values), vec![rows]);
        self.plan.operators[id] = Operator { kind, children, columns, ..self.plan[rows].clone() };
        self.changed.insert(id);
    }

    /// A SEMI or ANTI join. If the second side is read `again`, it gets columns of its own.
    fn add_filtering_join(
        &mut self,
        kind: JoinType,
        [first, mut second]: [OperatorId; 2],
        mut conditions: Vec<JoinCondition>,
        again: bool,
    ) -> OperatorId {
        if again {
            let given = spine::columns(&self.plan, second);
            let mut read: Vec<Scalar> = conditions.iter().flat_map(|each| column_nodes(&each.test)).collect();
            read.retain(|node| node.as_column().is_some_and(|column| given.contains(&column)));
            let table = FIRST_OWN_TABLE + self.plan.operators.len() as u64;
            // A node keeps its origin, and so names the same column of the subplan to the host.
            let rename = |node: Scalar| match read.iter().position(|known| known.as_column() == node.as_column()) {
                Some(index) => {
                    Scalar::new(Op::Column(ColumnId { table, index }), node.ty, Vec::new(), node.origin.clone())
                }
                None => node,
            };
            conditions.iter_mut().for_each(|condition| condition.test = condition.test.rewrite(&rename));
            let columns = (0..read.len().max(1)).map(|index| ColumnId { table, index }).collect();
            let alias = self.add(Kind::Projection(read), &[second], self.plan[second].rows);
            self.plan.operators[alias].columns = columns;
            self.aliases.insert(alias, second);
            self.opaque.extend([alias, second]);
            second = alias;
        }
        self.add(Kind::Join(kind, conditions), &[first, second], self.plan[first].rows)
    }

    /// Drops the joined rows that do not meet a condition on two sides of a join.
    fn require(&mut self, top: OperatorId, condition: &Scalar) -> Option<()> {
        let (join, test) = spine::spanned_join(&self.plan, self.plan.source(top), condition)?;
        let is_null_without =
            |side: usize| is_null_where(&spine::columns(&self.plan, self.plan[join].children[side]), &test);
        let Kind::Join(kind, conditions) = &self.plan[join].kind else { return None };
        let drops_padded_rows = match kind {
            JoinType::Inner => true,
            JoinType::Left => is_null_without(1),
            JoinType::Right => is_null_without(0),
            _ => false,
        };
        let added = JoinCondition { test: test.clone(), compares_sides: false };
        let conditions = conditions.iter().cloned().chain([added]).collect();
        self.plan.operators[join].kind = drops_padded_rows.then_some(Kind::Join(JoinType::Inner, conditions))?;
        self.changed.insert(join);
        Some(())
    }

    /// The host marks each row with whether it is IN, and then keeps those whose mark is false.
    fn replace_not_in(&mut self, top: OperatorId, source: Source) {
        let mut false_marks = Vec::new();
        for id in spine::operators(&self.plan, top).collect::<Vec<_>>() {
            match &self.plan[id].kind {
                Kind::Filter(conditions) => {
                    let negations = conditions.iter().filter(|condition| condition.op == Op::Not);
                    false_marks.extend(negations.filter_map(|negation| negation.arguments[0].as_column()));
                }
                Kind::Join(JoinType::Mark, conditions) => {
                    if let ([equal], Some(&mark)) = (&conditions[..], self.plan[id].columns.last())
                        && false_marks.contains(&mark)
                        && equal.equality() == Some(false)
                        && equal.test.arguments[0].ty.class != Class::Other
                        && matches!(self.plan[self.plan.source(self.plan[id].children[0])].kind, Kind::Join(..))
                    {
                        let rows = self.add_not_in(id, &equal.clone(), &source.statistics(id));
                        self.replace(id, rows, vec![(mark, Scalar::constant(Constant::Boolean(false), Type::BOOLEAN))]);
                    }
                }
                _ => {}
            }
        }
    }

    fn add_not_in(&mut self, join: OperatorId, equal: &JoinCondition, statistics: &Statistics) -> OperatorId {
        let [values, set] = [0, 1].map(|side| self.plan[join].children[side]);
        let mut rows = self.add_filtering_join(JoinType::Anti, [values, set], vec![equal.clone()], false);
        for operand in equal.test.arguments.iter().filter(|operand| statistics.facts(operand).nullable) {
            let test = Scalar::condition(Op::IsNull, vec![operand.clone()]);
            rows = self.add_filtering_join(
                JoinType::Anti,
                [rows, set],
                vec![JoinCondition { test, compares_sides: false }],
                true,
            );
        }
        rows
    }
}
