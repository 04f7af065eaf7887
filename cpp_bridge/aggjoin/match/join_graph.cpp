#include "aggjoin/match/join_graph.hpp"

#include "aggjoin/match/compression.hpp"
#include "host/column_views.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"

namespace merganser {

namespace {

//! Substituting projections into one another can double an expression's size each time
constexpr idx_t MAX_EXPRESSION_NODES = 500;

idx_t NodeCount(const Expression &expression) {
	idx_t nodes = 1;
	ExpressionIterator::EnumerateChildren(expression, [&](const Expression &child) { nodes += NodeCount(child); });
	return nodes;
}

//! A column, perhaps narrowed or widened
bool IsRenaming(const Expression &expression) {
	return IsCompression(expression) ? IsRenaming(*expression.Cast<BoundFunctionExpression>().GetChildren()[0])
	                                 : expression.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF;
}

//! Certainly NULL for a row of NULLs
bool IsStrict(const Expression &expression) {
	return IsCompression(expression) || BoundCastExpression::IsCast(expression)
	           ? IsStrict(*expression.Cast<BoundFunctionExpression>().GetChildren()[0])
	           : expression.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF;
}

bool IsEquality(const JoinCondition &condition) {
	return condition.IsComparison() && (condition.GetComparisonType() == ExpressionType::COMPARE_EQUAL ||
	                                    condition.GetComparisonType() == ExpressionType::COMPARE_NOT_DISTINCT_FROM);
}

unique_ptr<Expression> Conjunction(vector<unique_ptr<Expression>> conditions) {
	if (conditions.size() == 1) {
		return std::move(conditions[0]);
	}
	auto all = make_uniq<BoundConjunctionExpression>(ExpressionType::CONJUNCTION_AND);
	all->GetChildrenMutable() = std::move(conditions);
	return std::move(all);
}

} // namespace

LogicalOperator &BelowProjectionsAndFilters(LogicalOperator &op) {
	const auto passes =
	    op.type == LogicalOperatorType::LOGICAL_PROJECTION || op.type == LogicalOperatorType::LOGICAL_FILTER;
	return passes ? BelowProjectionsAndFilters(*op.children[0]) : op;
}

bool IsFusableJoin(const LogicalOperator &op) {
	if (op.type != LogicalOperatorType::LOGICAL_COMPARISON_JOIN) {
		return op.type == LogicalOperatorType::LOGICAL_CROSS_PRODUCT;
	}
	const auto type = op.Cast<LogicalComparisonJoin>().join_type;
	return type != JoinType::OUTER && type != JoinType::MARK && type != JoinType::SINGLE;
}

bool JoinGraph::Flatten(unique_ptr<LogicalOperator> &top) {
	anchor = Visit(top, {0, false}).anchor;
	for (idx_t leaf = 0; leaf < leaves.size() && !conflict; leaf++) {
		if (!leaves[leaf].filters.empty()) {
			const auto filter = AddInput(leaf, *Conjunction(std::move(leaves[leaf].filters)), false, false);
			query.leaves[leaf].filter.push_back(filter.input);
		}
	}
	return !conflict;
}

unique_ptr<Expression> JoinGraph::Resolve(const Expression &expression) const {
	auto resolved = expression.Copy();
	ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(
	    resolved, [&](BoundColumnRefExpression &column, unique_ptr<Expression> &slot) {
		    if (const auto entry = projected.find(column.Binding()); entry != projected.end()) {
			    slot = entry->second->Copy();
		    }
	    });
	CancelCompression(resolved);
	return resolved;
}

std::set<idx_t> JoinGraph::LeavesOf(const Expression &resolved) const {
	std::set<idx_t> result;
	ExpressionIterator::VisitExpression<BoundColumnRefExpression>(
	    resolved, [&](const BoundColumnRefExpression &column) { result.insert(leaf_columns.at(column.Binding())); });
	return result;
}

InputRef JoinGraph::AddInput(idx_t leaf, const Expression &resolved, bool is_key, bool defers_errors) {
	is_key &= resolved.GetReturnType().InternalType() == PhysicalType::INTERVAL;
	defers_errors = defers_errors && statistics.CanFail(resolved);
	auto &inputs = leaves[leaf].inputs;
	for (idx_t input = 0; input < inputs.size(); input++) {
		if (inputs[input].is_key == is_key && inputs[input].expression->Equals(resolved)) {
			inputs[input].defers_errors &= defers_errors;
			return {leaf, input};
		}
	}
	const auto facts = statistics.Of(resolved);
	// A value that failed is NULL
	query.leaves[leaf].inputs.push_back({KindOf(resolved.GetReturnType()), facts.nullable || defers_errors,
	                                     statistics.IsNullOnlyIfUnmatched(resolved), facts.distinct,
	                                     EstimateCost(resolved), facts.dense, facts.magnitude, facts.low, facts.high});
	inputs.push_back({resolved.Copy(), is_key, defers_errors});
	return {leaf, inputs.size() - 1};
}

double JoinGraph::Rows(LogicalOperator &op) {
	return static_cast<double>(op.has_estimated_cardinality ? op.estimated_cardinality
	                                                        : op.EstimateCardinality(context));
}

void JoinGraph::Conflict(LogicalOperator &op, const string &reason) {
	if (!conflict) {
		conflict = op;
		conflict_reason = reason;
	}
}

void JoinGraph::Conflict(LogicalOperator &join, const Side &side, const string &reason) {
	auto &below = BelowProjectionsAndFilters(side.op);
	Conflict(side.end_leaf - side.first_leaf > 1 ? below : opaque.count(side.op) ? join : side.op.get(), reason);
}

JoinGraph::Side JoinGraph::Visit(unique_ptr<LogicalOperator> &slot, Scope scope) {
	auto &op = *slot;
	if (opaque.count(op)) {
		return AddLeaf(slot, scope);
	}
	if (op.type == LogicalOperatorType::LOGICAL_PROJECTION) {
		return VisitProjection(slot, scope);
	}
	if (op.type == LogicalOperatorType::LOGICAL_FILTER) {
		return VisitFilter(slot, scope);
	}
	return IsFusableJoin(op) ? VisitJoin(op, scope) : AddLeaf(slot, scope);
}

JoinGraph::Side JoinGraph::AddLeaf(unique_ptr<LogicalOperator> &slot, Scope scope) {
	const auto leaf = leaves.size();
	for (auto &binding : slot->GetColumnBindings()) {
		leaf_columns[binding] = leaf;
	}
	statistics.AddLeaf(*slot, scope.null_extended);
	leaves.push_back({slot, {}, {}});
	auto &source = BelowProjectionsAndFilters(*slot);
	const auto unfiltered = source.type == LogicalOperatorType::LOGICAL_GET
	                            ? source.Cast<LogicalGet>().EstimateSourceCardinality(context)
	                            : 0;
	query.leaves.push_back({{}, {}, scope.block, Rows(*slot), std::max(Rows(*slot), static_cast<double>(unfiltered))});
	return {*slot, leaf, leaf + 1, scope.block, leaf};
}

JoinGraph::Side JoinGraph::VisitProjection(unique_ptr<LogicalOperator> &slot, Scope scope) {
	auto &op = *slot;
	auto &below = BelowProjectionsAndFilters(op);
	const auto over_join = IsFusableJoin(below) && !opaque.count(below);
	for (auto &expression : op.expressions) {
		// Under a LEFT join, a miss makes the projection's output NULL, not its input
		const auto movable = !over_join ? IsRenaming(*expression)
		                                : !expression->IsVolatile() && (!scope.null_extended || IsStrict(*expression));
		if (!movable) {
			return AddLeaf(slot, scope);
		}
	}
	auto side = Visit(op.children[0], scope);
	const auto bindings = op.GetColumnBindings();
	for (idx_t column = 0; column < bindings.size() && !conflict; column++) {
		auto &resolved = projected[bindings[column]] = Resolve(*op.expressions[column]);
		if (NodeCount(*resolved) > MAX_EXPRESSION_NODES) {
			Conflict(op, "an expression is too large");
		}
	}
	side.op = op;
	return side;
}

JoinGraph::Side JoinGraph::VisitFilter(unique_ptr<LogicalOperator> &slot, Scope scope) {
	auto &op = *slot;
	auto &below = BelowProjectionsAndFilters(op);
	if (!IsFusableJoin(below) || opaque.count(below)) {
		return AddLeaf(slot, scope);
	}
	auto side = Visit(op.children[0], scope);
	for (auto &condition : op.expressions) {
		if (!conflict && !AddFilter(side, Resolve(*condition))) {
			Conflict(op, "the filter " + condition->ToString() + " needs joined rows");
		}
	}
	side.op = op;
	return side;
}

bool JoinGraph::AddFilter(const Side &side, unique_ptr<Expression> condition) {
	const auto used = LeavesOf(*condition);
	const auto leaf = used.empty() ? side.anchor : *used.begin();
	if (used.size() > 1 || leaf < side.first_leaf || leaf >= side.end_leaf || query.leaves[leaf].block != side.block ||
	    condition->IsVolatile() || statistics.CanFail(*condition)) {
		return false;
	}
	leaves[leaf].filters.push_back(std::move(condition));
	return true;
}

JoinGraph::Side JoinGraph::VisitJoin(LogicalOperator &join, Scope scope) {
	const auto is_product = join.type == LogicalOperatorType::LOGICAL_CROSS_PRODUCT;
	const auto type = is_product ? JoinType::INNER : join.Cast<LogicalComparisonJoin>().join_type;
	const auto swapped = type == JoinType::RIGHT || type == JoinType::RIGHT_SEMI || type == JoinType::RIGHT_ANTI;
	const auto right_scope = type == JoinType::INNER ? scope
	                                                 : Scope {blocks++, scope.null_extended || type == JoinType::LEFT ||
	                                                                        type == JoinType::RIGHT};
	const auto left = Visit(join.children[swapped], scope);
	const auto right = Visit(join.children[!swapped], right_scope);
	if (!is_product && !conflict) {
		AddConditions(join.Cast<LogicalComparisonJoin>(), left, right, swapped);
	}
	query.native_joins.push_back({Rows(*join.children[0]), Rows(*join.children[1]), Rows(join)});
	return {join, left.first_leaf, right.end_leaf, scope.block, left.anchor};
}

optional_idx JoinGraph::KeyLeaf(LogicalOperator &join, const Side &side, const Expression &key,
                                bool may_be_null_extended) {
	const auto used = LeavesOf(key);
	const auto leaf = used.empty() ? side.anchor : *used.begin();
	if (key.IsVolatile() || !SupportsKey(key.GetReturnType())) {
		Conflict(join, "the key " + key.ToString() + " is volatile, or of a type that is not supported");
	} else if (used.size() > 1 || (side.end_leaf - side.first_leaf > 1 && statistics.CanFail(key))) {
		Conflict(join, side, "the key " + key.ToString() + " needs joined rows");
	} else if (query.leaves[leaf].block != side.block && !(may_be_null_extended && IsStrict(key))) {
		Conflict(join, side, "the key " + key.ToString() + " comes from an outer join");
	}
	return conflict ? optional_idx() : leaf;
}

void JoinGraph::AddConditions(LogicalComparisonJoin &join, const Side &left, const Side &right, bool swapped) {
	const auto type = join.join_type;
	const auto is_left = type == JoinType::LEFT || type == JoinType::RIGHT;
	rust::Vec<QueryEquality> keys;
	vector<unique_ptr<Expression>> guards;
	for (auto &condition : join.conditions) {
		if (!IsEquality(condition)) {
			auto resolved = Resolve(*JoinCondition::CreateExpression(condition.Copy()));
			if (!AddFilter(right, resolved->Copy()) &&
			    !(type == JoinType::INNER && AddFilter(left, resolved->Copy()))) {
				guards.push_back(std::move(resolved));
			}
			continue;
		}
		auto left_key = Resolve(swapped ? condition.GetRHS() : condition.GetLHS());
		auto right_key = Resolve(swapped ? condition.GetLHS() : condition.GetRHS());
		CancelCompression(left_key, right_key);
		const auto null_safe = condition.GetComparisonType() == ExpressionType::COMPARE_NOT_DISTINCT_FROM;
		// The row of NULLs that an earlier LEFT join made misses a later one too, as long as NULL matches nothing
		const auto left_leaf = KeyLeaf(join, left, *left_key, is_left && !null_safe);
		const auto right_leaf = KeyLeaf(join, right, *right_key, false);
		if (conflict) {
			return;
		}
		keys.push_back({AddInput(left_leaf.GetIndex(), *left_key, true, false),
		                AddInput(right_leaf.GetIndex(), *right_key, true, false), null_safe});
	}
	if (type == JoinType::INNER) {
		if (!guards.empty()) {
			return Conflict(join, "the condition " + guards[0]->ToString() + " is not an equality");
		}
		for (auto &key : keys) {
			query.equalities.push_back(key);
			equality_joins.push_back(join);
		}
		return;
	}

	QueryOuterJoin outer;
	outer.kind = is_left                                                  ? OuterKind::Left
	             : type == JoinType::SEMI || type == JoinType::RIGHT_SEMI ? OuterKind::Semi
	                                                                      : OuterKind::Anti;
	outer.parent = keys.empty() ? left.anchor : keys[0].left.leaf;
	outer.child = keys.empty() ? right.anchor : keys[0].right.leaf;
	for (auto &key : keys) {
		if (key.left.leaf != outer.parent || key.right.leaf != outer.child) {
			return Conflict(join, key.left.leaf != outer.parent ? left : right,
			                "an outer join's key has several leaves");
		}
	}
	if (!guards.empty()) {
		const auto guard = Conjunction(std::move(guards));
		auto used = LeavesOf(*guard);
		used.insert(outer.parent);
		if (*used.rbegin() >= right.first_leaf || guard->IsVolatile() || statistics.CanFail(*guard)) {
			return Conflict(join, "the condition " + guard->ToString() + " needs joined rows");
		}
		if (used.size() > 1) {
			return Conflict(join, left, "an outer join's condition has several leaves");
		}
		outer.guard.push_back(AddInput(outer.parent, *guard, false, false).input);
	}
	outer.keys = std::move(keys);
	query.outer_joins.push_back(std::move(outer));
}

} // namespace merganser
