//! Flattens a tree of inner joins into relations, variables and other conditions.

use std::collections::{HashMap, HashSet};

use super::hypergraph::Relations;
use crate::expression::{ColumnId, Comparison, Op, Scalar, compression, inequality};
use crate::logical::statistics::Statistics;
use crate::logical::{JoinCondition, JoinType, Kind, LogicalPlan, OperatorId};

/// Substituting projections into one another can double an expression's size each time.
const MOST_EXPRESSION_NODES: usize = 500;

pub struct Region<'a> {
    pub plan: &'a LogicalPlan,
    pub statistics: &'a Statistics<'a>,
    pub relations: Vec<Relation>,
    pub variables: Vec<Variable>,
    /// What is no equality, and needs several relations. Each has the operator that tested it.
    pub conditions: Vec<(Scalar, OperatorId)>,
    /// The host's joins, lowest first, each with the relations below it.
    pub joins: Vec<(OperatorId, Relations)>,
    opaque: &'a HashSet<OperatorId>,
    /// The columns of the flattened projections, in terms of the relations' columns.
    projected: HashMap<ColumnId, Scalar>,
    relation_of: HashMap<ColumnId, usize>,
}

pub struct Relation {
    pub operator: OperatorId,
    pub filters: Vec<Scalar>,
    /// The estimate, after the filters.
    pub rows: f64,
}

/// Expressions that the equalities make equal, each of another relation.
pub struct Variable {
    pub keys: Vec<(usize, Scalar)>,
    /// One plain `=` rules NULL out for all.
    pub null_safe: bool,
}

impl Variable {
    pub fn relations(&self) -> Relations {
        self.keys.iter().fold(0, |all, (relation, _)| all | 1 << relation)
    }

    /// Its key in one of these relations: a plain column, if there is one.
    pub fn key_in(&self, relations: Relations) -> Option<&Scalar> {
        let keys = self.keys.iter().filter(|(relation, _)| relations >> relation & 1 == 1).map(|(_, key)| key);
        keys.min_by_key(|key| key.size())
    }

    /// The condition that joins two sets of relations by it, if both have it.
    pub fn equality(&self, left: Relations, right: Relations) -> Option<Scalar> {
        let comparison = if self.null_safe { Comparison::NotDistinct } else { Comparison::Equal };
        Some(self.key_in(left)?.compare(comparison, self.key_in(right)?))
    }
}

pub fn is_inner_join(plan: &LogicalPlan, id: OperatorId) -> bool {
    matches!(plan[id].kind, Kind::Join(JoinType::Inner, _))
}

impl<'a> Region<'a> {
    /// The `opaque` joins stay whole, as relations. The error says why the joins cannot be put in another order.
    pub fn new(
        plan: &'a LogicalPlan,
        statistics: &'a Statistics<'a>,
        top: OperatorId,
        opaque: &'a HashSet<OperatorId>,
    ) -> Result<Self, String> {
        let mut region = Self {
            plan,
            statistics,
            relations: Vec::new(),
            variables: Vec::new(),
            conditions: Vec::new(),
            joins: Vec::new(),
            opaque,
            projected: HashMap::new(),
            relation_of: HashMap::new(),
        };
        region.visit(top)?;
        Ok(region)
    }

    /// An expression over a flattened operator's output, in terms of the relations' columns.
    pub fn resolve(&self, scalar: &Scalar) -> Scalar {
        scalar.rewrite(&|node| match (node.as_column().and_then(|column| self.projected.get(&column)), &node.op) {
            (Some(resolved), _) => resolved.clone(),
            // Narrowing keeps the order of values.
            (None, &Op::Compare(comparison))
                if node.arguments.iter().all(|side| compression::narrowed(side).is_some()) =>
            {
                let (left, right) = compression::cancel_in_equality(&node.arguments[0], &node.arguments[1]);
                left.compare(comparison, &right)
            }
            (None, _) => compression::cancel(node),
        })
    }

    pub fn relations_of(&self, scalar: &Scalar) -> Relations {
        scalar.columns().iter().fold(0, |all, column| all | 1 << self.relation_of[column])
    }

    pub fn variable_sets(&self) -> Vec<Relations> {
        self.variables.iter().map(Variable::relations).collect()
    }

    /// Whether it may be computed for any rows, any number of times. A narrowing holds only for the rows that reach it.
    fn may_move(&self, scalar: &Scalar) -> bool {
        !scalar.is_volatile() && !self.statistics.can_fail(scalar) && !scalar.any(&mut |node| node.op == Op::Narrow)
    }

    fn visit(&mut self, id: OperatorId) -> Result<Relations, String> {
        let (plan, source) = (self.plan, self.plan.source(id));
        let over_join = is_inner_join(plan, source) && !self.opaque.contains(&source);
        let moves_up = |scalar: &Scalar| {
            if over_join { !scalar.is_volatile() } else { compression::is_renaming(scalar) }
        };
        let relations = match &plan[id].kind {
            Kind::Projection(expressions) if expressions.iter().all(moves_up) => {
                let relations = self.visit(plan[id].children[0])?;
                for (&column, expression) in plan[id].columns.iter().zip(expressions) {
                    let resolved =
                        Some(self.resolve(expression)).filter(|resolved| resolved.size() <= MOST_EXPRESSION_NODES);
                    self.projected.insert(column, resolved.ok_or("an expression is too large")?);
                }
                relations
            }
            Kind::Filter(conditions) if over_join || conditions.iter().all(|condition| self.may_move(condition)) => {
                let relations = self.visit(plan[id].children[0])?;
                conditions.iter().try_for_each(|condition| self.add_condition(id, condition, relations))?;
                relations
            }
            Kind::Join(_, conditions) if over_join => {
                let relations = self.visit(plan[id].children[0])? | self.visit(plan[id].children[1])?;
                conditions.iter().try_for_each(|condition| self.add_join_condition(id, condition, relations))?;
                self.joins.push((id, relations));
                relations
            }
            _ if self.relations.len() == Relations::BITS as usize => {
                return Err(format!("the join has more than {} relations", Relations::BITS));
            }
            _ => {
                plan.visit_columns(id, &mut |column| _ = self.relation_of.insert(column, self.relations.len()));
                self.relations.push(Relation { operator: id, filters: Vec::new(), rows: 0.0 });
                1 << (self.relations.len() - 1)
            }
        };
        if relations.is_power_of_two() {
            self.relations[relations.ilog2() as usize].rows = plan[id].rows.max(1.0);
        }
        Ok(relations)
    }

    fn movable(&self, scalar: &Scalar) -> Result<Scalar, String> {
        let resolved = self.resolve(scalar);
        if self.may_move(&resolved) {
            Ok(resolved)
        } else {
            Err(format!("the condition {resolved} is volatile, or can fail"))
        }
    }

    fn add_condition(&mut self, operator: OperatorId, condition: &Scalar, below: Relations) -> Result<(), String> {
        for condition in inequality::conjuncts(&self.movable(condition)?) {
            match self.relations_of(&condition) {
                0 => self.relations[below.ilog2() as usize].filters.push(condition),
                one if one.is_power_of_two() => self.relations[one.ilog2() as usize].filters.push(condition),
                _ => self.conditions.push((condition, operator)),
            }
        }
        Ok(())
    }

    fn add_join_condition(
        &mut self,
        join: OperatorId,
        condition: &JoinCondition,
        below: Relations,
    ) -> Result<(), String> {
        let Some(null_safe) = condition.equality() else { return self.add_condition(join, &condition.test, below) };
        let test = self.movable(&condition.test)?;
        let mut united = Variable { keys: Vec::new(), null_safe };
        for key in &test.arguments {
            let relations = self.relations_of(key);
            if !relations.is_power_of_two() || !key.ty.is_key {
                return Err(format!("the key {key} needs joined rows, or is of a type that is not supported"));
            }
            let key = (relations.ilog2() as usize, key.clone());
            match self.variables.iter().position(|variable| variable.keys.contains(&key)) {
                Some(known) => {
                    let known = self.variables.remove(known);
                    united.keys.extend(known.keys);
                    united.null_safe &= known.null_safe;
                }
                None => united.keys.extend((!united.keys.contains(&key)).then_some(key)),
            }
        }
        // Two keys of one relation become a filter on it.
        united.keys.sort_by_key(|(relation, _)| *relation);
        united.keys.dedup_by(|(relation, key), (kept_relation, kept)| {
            let comparison = if united.null_safe { Comparison::NotDistinct } else { Comparison::Equal };
            self.relations[*relation]
                .filters
                .extend((relation == kept_relation).then(|| kept.compare(comparison, key)));
            relation == kept_relation
        });
        self.variables.push(united);
        Ok(())
    }
}
