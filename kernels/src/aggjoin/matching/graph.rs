//! Flattens the joins under an aggregation into leaves and the edges between them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::Options;
use super::inputs::{Inputs, Role};
use super::unmatched::UnmatchedRows;
use crate::aggjoin::query::{Equality, InputRef, JoinKind, NativeJoin, OuterJoin};
use crate::expression::{ColumnId, Constant, Op, Scalar, compression, inequality};
use crate::logical::pairs::many_pairs;
use crate::logical::{JoinCondition, JoinType, Kind, LogicalPlan, Operator, OperatorId, safety};
use crate::ordered::Inequality;

/// Substituting projections into one another can double an expression's size each time.
const MOST_EXPRESSION_NODES: usize = 500;

/// A subplan that cannot be flattened, and so must stay whole.
pub struct Conflict {
    pub operator: OperatorId,
    pub reason: String,
}

/// Which conditions on joined rows are left to whoever reads the groups.
#[derive(Clone, Copy, PartialEq)]
pub enum Deferral {
    /// Those that no edge can serve.
    Residuals,
    /// Those, and the inequalities of inner joins.
    Inequalities,
}

pub struct Graph<'a> {
    pub inputs: Inputs<'a>,
    /// The join that each of the query's equalities came from.
    pub equality_joins: Vec<OperatorId>,
    /// The joins that have inequalities, lowest first.
    pub ordered_joins: Vec<OperatorId>,
    /// A leaf that every joined row has.
    pub anchor: usize,
    /// The conditions that are still to be tested, in terms of the leaves' columns.
    pub deferred: Vec<Scalar>,
    deferral: Option<Deferral>,
    plan: &'a LogicalPlan,
    opaque: &'a HashSet<OperatorId>,
    /// The columns of the flattened projections, in terms of the leaves' columns.
    projected: HashMap<ColumnId, Scalar>,
    /// The columns of a side that no joined row has a partner in.
    absent: HashSet<ColumnId>,
    /// By leaf, the conditions that were moved down to it.
    filters: Vec<Vec<Scalar>>,
    blocks: usize,
    force: bool,
    trust_statistics: bool,
}

/// Where a subplan stands among the outer joins above it.
#[derive(Clone, Copy)]
struct Scope {
    block: usize,
    /// It is below the nullable side of a LEFT join.
    null_extended: bool,
}

/// A flattened subplan.
struct Side {
    operator: OperatorId,
    leaves: Range<usize>,
    block: usize,
    /// One of its leaves that is in its own block.
    anchor: usize,
}

/// The kind of edge that a join becomes, and whether the join's second child is the parent.
fn edge_kind(join: JoinType) -> Option<(JoinKind, bool)> {
    match join {
        JoinType::Inner => Some((JoinKind::Inner, false)),
        JoinType::Left => Some((JoinKind::Left, false)),
        JoinType::Semi => Some((JoinKind::Semi, false)),
        JoinType::Anti => Some((JoinKind::Anti, false)),
        JoinType::Right => Some((JoinKind::Left, true)),
        JoinType::RightSemi => Some((JoinKind::Semi, true)),
        JoinType::RightAnti => Some((JoinKind::Anti, true)),
        JoinType::Full | JoinType::Mark | JoinType::Other => None,
    }
}

pub fn is_fusable_join(operator: &Operator) -> bool {
    matches!(operator.kind, Kind::CycleJoin)
        || matches!(operator.kind, Kind::Join(join, _) if edge_kind(join).is_some())
}

/// Flattens the subplan `top`, except for its `opaque` parts, which become leaves.
pub fn flatten<'a>(
    plan: &'a LogicalPlan,
    top: OperatorId,
    opaque: &'a HashSet<OperatorId>,
    options: Options,
    deferral: Option<Deferral>,
) -> Result<Graph<'a>, Conflict> {
    let mut graph = Graph {
        inputs: Inputs::new(plan, options.trust_statistics),
        ordered_joins: Vec::new(),
        force: options.force,
        trust_statistics: options.trust_statistics,
        equality_joins: Vec::new(),
        anchor: 0,
        deferred: Vec::new(),
        deferral,
        plan,
        opaque,
        projected: HashMap::new(),
        absent: HashSet::new(),
        filters: Vec::new(),
        blocks: 1,
    };
    graph.anchor = graph.visit(top, Scope { block: 0, null_extended: false })?.anchor;
    for (leaf, filters) in std::mem::take(&mut graph.filters).into_iter().enumerate() {
        let filter = Scalar::connect(Op::And, filters).map(|all| graph.inputs.add(leaf, &all, Role::Condition));
        graph.inputs.query.leaves[leaf].filter = filter.map(|filter| filter.input);
    }
    Ok(graph)
}

impl Graph<'_> {
    /// An expression over a flattened subplan's output, in terms of the leaves' columns.
    pub fn resolve(&self, scalar: &Scalar) -> Scalar {
        scalar.rewrite(&|node| match node.as_column() {
            Some(column) if self.absent.contains(&column) => Scalar::constant(Constant::Null, node.ty),
            Some(column) => self.projected.get(&column).cloned().unwrap_or(node),
            None => compression::cancel(node),
        })
    }

    fn visit(&mut self, id: OperatorId, scope: Scope) -> Result<Side, Conflict> {
        let source = self.plan.source(id);
        let over_join = is_fusable_join(&self.plan[source]) && !self.opaque.contains(&source);
        // Under a LEFT join, a row without a partner gets NULL for a projection's output, not for its input.
        let moves_up = |scalar: &Scalar| match over_join {
            true => !scalar.is_volatile() && (!scope.null_extended || safety::keeps_null(scalar)),
            false => compression::is_renaming(scalar),
        };
        let plan = self.plan;
        match &plan[id].kind {
            _ if self.opaque.contains(&id) => Ok(self.add_leaf(id, scope)),
            Kind::Projection(expressions) if expressions.iter().all(moves_up) => {
                self.visit_projection(id, expressions, scope)
            }
            Kind::Filter(conditions) if over_join => self.visit_filter(id, conditions, scope),
            &Kind::Join(join, ref conditions) => match edge_kind(join) {
                Some((kind, swapped)) => self.visit_join(id, kind, swapped, conditions, scope),
                None => Ok(self.add_leaf(id, scope)),
            },
            _ => Ok(self.add_leaf(id, scope)),
        }
    }

    fn add_leaf(&mut self, operator: OperatorId, scope: Scope) -> Side {
        let leaf = self.inputs.add_leaf(operator, scope.block, scope.null_extended);
        self.filters.push(Vec::new());
        Side { operator, leaves: leaf..leaf + 1, block: scope.block, anchor: leaf }
    }

    fn visit_projection(&mut self, id: OperatorId, expressions: &[Scalar], scope: Scope) -> Result<Side, Conflict> {
        let side = self.visit(self.plan[id].children[0], scope)?;
        for (&column, expression) in self.plan[id].columns.iter().zip(expressions) {
            let resolved = self.resolve(expression);
            if resolved.size() > MOST_EXPRESSION_NODES {
                return Err(Conflict { operator: id, reason: "an expression is too large".to_owned() });
            }
            self.projected.insert(column, resolved);
        }
        Ok(Side { operator: id, ..side })
    }

    fn visit_filter(&mut self, id: OperatorId, conditions: &[Scalar], scope: Scope) -> Result<Side, Conflict> {
        let input = self.plan[id].children[0];
        let side = match UnmatchedRows::kept_by(self.plan, id, self.trust_statistics) {
            Some(UnmatchedRows { swapped, conditions }) => {
                let side = self.visit_join(input, JoinKind::Anti, swapped, conditions, scope)?;
                let padded = self.plan[input].children[usize::from(!swapped)];
                self.plan.visit_columns(padded, &mut |column| _ = self.absent.insert(column));
                side
            }
            None => self.visit(input, scope)?,
        };
        for condition in conditions {
            let resolved = self.resolve(condition);
            let holds = resolved.op == Op::IsNull && resolved.arguments[0].op == Op::Constant(Constant::Null);
            if !holds && !self.move_to_leaf(&resolved, &side) && !self.defer(&resolved, scope) {
                return Err(Conflict {
                    operator: id,
                    reason: format!("the filter {resolved} reads several tables, or can fail"),
                });
            }
        }
        Ok(Side { operator: id, ..side })
    }

    /// Whether a condition gives the same for a leaf's row before the join as it does for each joined row.
    fn may_test_early(&self, condition: &Scalar) -> bool {
        !condition.is_volatile() && !self.inputs.statistics.can_fail(condition)
    }

    /// Makes a condition on the rows of `side` a filter on one of its leaves, if it can be one.
    fn move_to_leaf(&mut self, condition: &Scalar, side: &Side) -> bool {
        let leaf = self.inputs.only_leaf(&[condition], side.anchor).filter(|leaf| {
            side.leaves.contains(leaf) && self.block_of(*leaf) == side.block && self.may_test_early(condition)
        });
        leaf.map(|leaf| self.filters[leaf].push(condition.clone())).is_some()
    }

    /// Leaves a condition to be tested after all the joins, if that is allowed and gives the same rows.
    fn defer(&mut self, condition: &Scalar, scope: Scope) -> bool {
        let defers = self.deferral.is_some() && scope.block == 0 && self.may_test_early(condition);
        self.deferred.extend(defers.then(|| condition.clone()));
        defers
    }

    fn block_of(&self, leaf: usize) -> usize {
        self.inputs.query.leaves[leaf].block
    }

    fn visit_join(
        &mut self,
        id: OperatorId,
        kind: JoinKind,
        swapped: bool,
        conditions: &[JoinCondition],
        scope: Scope,
    ) -> Result<Side, Conflict> {
        let (is_inner, keeps_unmatched) = match kind {
            JoinKind::Inner => (true, false),
            JoinKind::Left => (false, true),
            JoinKind::Semi | JoinKind::Anti => (false, false),
        };
        let child_scope = match is_inner {
            true => scope,
            false => Scope { block: self.blocks, null_extended: scope.null_extended || keeps_unmatched },
        };
        self.blocks += usize::from(!is_inner);
        let plan = self.plan;
        let sides = &plan[id].children;
        let parent = self.visit(sides[usize::from(swapped)], scope)?;
        let child = self.visit(sides[usize::from(!swapped)], child_scope)?;

        let (mut keys, mut key_scalars, mut spanning, mut rest) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let defers_all = is_inner && scope.block == 0 && self.deferral == Some(Deferral::Inequalities);
        let mut has_deferred = false;
        for condition in conditions {
            let test = self.resolve(&condition.test);
            if let Some(null_safe) = condition.equality() {
                let [left, right] = [swapped, !swapped].map(|side| &test.arguments[usize::from(side)]);
                let (left, right) = compression::cancel_in_equality(left, right);
                // The row of NULLs from an earlier LEFT join misses a later one too, as long as NULL matches nothing.
                let left_leaf = self.key_leaf(id, &parent, &left, keeps_unmatched && !null_safe)?;
                let right_leaf = self.key_leaf(id, &child, &right, false)?;
                let inputs = [(left_leaf, &left), (right_leaf, &right)]
                    .map(|(leaf, key)| self.inputs.add(leaf, key, Role::JoinKey));
                keys.push(Equality { left: inputs[0], right: inputs[1], null_safe });
                key_scalars.push([left, right]);
            } else if !(self.move_to_leaf(&test, &child) || (is_inner && self.move_to_leaf(&test, &parent))) {
                for test in inequality::conjuncts(&test) {
                    match self.inequalities(&test, condition.compares_sides, [&parent, &child]) {
                        Some(inequalities) if !defers_all => spanning.extend(inequalities),
                        _ if is_inner && self.defer(&test, scope) => has_deferred = true,
                        _ => rest.push(test),
                    }
                }
            }
        }
        if has_deferred && spanning.is_empty() && !key_scalars.is_empty() {
            let rows = [&parent, &child].map(|side| plan[side.operator].rows);
            self.inputs.query.compared_pairs += many_pairs(&self.inputs.statistics, rows, &key_scalars).unwrap_or(0.0);
        }
        let mut edge: Vec<_> = keys.iter().map(|key| [key.left, key.right]).collect();
        if !spanning.is_empty() {
            let pairs = many_pairs(
                &self.inputs.statistics,
                [&parent, &child].map(|side| plan[side.operator].rows),
                &key_scalars,
            );
            if pairs.is_none() && !self.force {
                let reason = "the join has inequalities, and so few pairs that testing each is as fast".to_owned();
                return Err(Conflict { operator: id, reason });
            }
            self.inputs.query.compared_pairs += pairs.unwrap_or(0.0);
            self.ordered_joins.push(id);
            for inequality in spanning {
                edge.push(self.add_inequality(id, inequality, [&parent, &child], keeps_unmatched)?);
            }
        }
        match (is_inner, Scalar::connect(Op::And, rest)) {
            (true, Some(rest)) => {
                return Err(Conflict {
                    operator: id,
                    reason: format!("the condition {rest} has to be tested on each pair"),
                });
            }
            (true, None) => {
                self.equality_joins.extend(keys.iter().map(|_| id));
                self.inputs.query.equalities.extend(keys);
            }
            (false, guard) => self.add_outer_join(id, kind, [&parent, &child], (keys, &edge), guard)?,
        }
        let [probe_rows, build_rows, output_rows] = [sides[0], sides[1], id].map(|id| plan[id].rows);
        self.inputs.query.native_joins.push(NativeJoin { probe_rows, build_rows, output_rows });
        Ok(Side {
            operator: id,
            leaves: parent.leaves.start..child.leaves.end,
            block: scope.block,
            anchor: parent.anchor,
        })
    }

    /// The inequalities that say exactly what `test` does, if an ordered edge between the `sides` can serve them.
    fn inequalities(&self, test: &Scalar, compares_sides: bool, sides: [&Side; 2]) -> Option<Vec<Inequality<Scalar>>> {
        let is_usable = |Inequality { values: [a, b], .. }: &Inequality<Scalar>| {
            let is_computed = compares_sides || self.may_test_early(a) && self.may_test_early(b);
            let lie_on = |[first, second]: [&Side; 2]| self.is_of(first, a) && self.is_of(second, b);
            a.ty.kind.words() == 1 && is_computed && (lie_on(sides) || lie_on([sides[1], sides[0]]))
        };
        let reading = self.inputs.statistics.inequalities(test)?;
        (reading.is_exact && reading.inequalities.iter().all(is_usable)).then_some(reading.inequalities)
    }

    /// Whether `scalar` reads columns, and only those of `side`.
    fn is_of(&self, side: &Side, scalar: &Scalar) -> bool {
        let leaves = self.inputs.leaves_of(scalar);
        !leaves.is_empty() && leaves.iter().all(|leaf| side.leaves.contains(leaf))
    }

    /// Returns its input on the parent's side and that on the child's.
    fn add_inequality(
        &mut self,
        join: OperatorId,
        Inequality { values, gap, open }: Inequality<Scalar>,
        [parent, child]: [&Side; 2],
        keeps_unmatched: bool,
    ) -> Result<[InputRef; 2], Conflict> {
        let ours = usize::from(!self.is_of(parent, &values[0]));
        let parent_leaf = self.key_leaf(join, parent, &values[ours], keeps_unmatched && !open.contains(&true))?;
        let child_leaf = self.key_leaf(join, child, &values[1 - ours], false)?;
        let leaf = |value: usize| if value == ours { parent_leaf } else { child_leaf };
        let values = [0, 1].map(|value| self.inputs.add(leaf(value), &values[value], Role::JoinKey));
        self.inputs.query.inequalities.push(Inequality { values, gap, open });
        Ok([values[ours], values[1 - ours]])
    }

    /// The one leaf of `side` that computes `key`.
    fn key_leaf(
        &self,
        join: OperatorId,
        side: &Side,
        key: &Scalar,
        may_be_null_extended: bool,
    ) -> Result<usize, Conflict> {
        if key.is_volatile() || !key.ty.is_key {
            let reason = format!("the key {key} is volatile, or of a type that is not supported");
            return Err(Conflict { operator: join, reason });
        }
        let leaf = self.inputs.only_leaf(&[key], side.anchor);
        match leaf.filter(|_| side.leaves.len() == 1 || !self.inputs.statistics.can_fail(key)) {
            Some(leaf) if self.block_of(leaf) == side.block || (may_be_null_extended && safety::keeps_null(key)) => {
                Ok(leaf)
            }
            Some(_) => Err(self.conflict_in(
                join,
                side,
                format!("the key {key} comes from the side that an outer join fills with NULLs"),
            )),
            None => Err(self.conflict_in(join, side, format!("the key {key} reads several tables, or can fail"))),
        }
    }

    /// Keeps as little whole as may help: the joins of `side`, or else `side` itself, or else the join above it.
    fn conflict_in(&self, join: OperatorId, side: &Side, reason: String) -> Conflict {
        let operator = match side.leaves.len() {
            1 if self.opaque.contains(&side.operator) => join,
            1 => side.operator,
            _ => self.plan.source(side.operator),
        };
        Conflict { operator, reason }
    }

    /// `edge` has the parent's and the child's input of each key and each inequality.
    fn add_outer_join(
        &mut self,
        id: OperatorId,
        kind: JoinKind,
        [above, below]: [&Side; 2],
        (keys, edge): (Vec<Equality>, &[[InputRef; 2]]),
        guard: Option<Scalar>,
    ) -> Result<(), Conflict> {
        let guarded = guard.as_ref().and_then(|guard| self.inputs.only_leaf(&[guard], above.anchor));
        let keyless = guarded.filter(|&leaf| self.block_of(leaf) == above.block).unwrap_or(above.anchor);
        let (parent, child) = edge.first().map_or((keyless, below.anchor), |[left, right]| (left.leaf, right.leaf));
        if let Some([left, _]) = edge.iter().find(|[left, right]| (left.leaf, right.leaf) != (parent, child)) {
            let side = if left.leaf == parent { below } else { above };
            return Err(self.conflict_in(
                id,
                side,
                "an outer join's keys come from several tables on one side".to_owned(),
            ));
        }
        if let Some(guard) = &guard {
            let leaves = self.inputs.leaves_of(guard);
            if leaves.iter().any(|leaf| below.leaves.contains(leaf)) || !self.may_test_early(guard) {
                return Err(Conflict {
                    operator: id,
                    reason: format!("an outer join's condition {guard} reads both sides, or can fail"),
                });
            }
            if leaves.iter().any(|&leaf| leaf != parent) {
                return Err(self.conflict_in(
                    id,
                    above,
                    "an outer join's condition reads several tables on one side".to_owned(),
                ));
            }
        }
        let guard = guard.map(|guard| self.inputs.add(parent, &guard, Role::Condition).input);
        self.inputs.query.outer_joins.push(OuterJoin { kind, parent, child, keys, guard });
        Ok(())
    }
}
