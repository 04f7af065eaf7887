// Turns correlated subqueries on inequalities into plain joins. This runs after binding, before DuckDB decorrelates
// them.

#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/main/settings.hpp"
#include "duckdb/optimizer/column_binding_replacer.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/planner_extension.hpp"
#include "duckdb/planner/subquery/recursive_dependent_join_planner.hpp"
#include "host/settings.hpp"
#include "plan/decisions.hpp"
#include "range_join/subqueries/subquery_join.hpp"

namespace merganser {

namespace {

bool HasColumn(LogicalOperator &op, ColumnBinding column) {
	const auto columns = op.GetColumnBindings();
	return std::find(columns.begin(), columns.end(), column) != columns.end();
}

optional_ptr<const BoundColumnRefExpression> AsColumnRef(const Expression &expression) {
	const auto is_column = expression.GetExpressionType() == ExpressionType::BOUND_COLUMN_REF;
	return is_column ? &expression.Cast<BoundColumnRefExpression>() : nullptr;
}

//! Whether the operator gives its inputs' columns on under their bindings, and reads none by its position
bool KeepsBindings(LogicalOperator &op) {
	const auto is_listed =
	    IsJoin(op) || op.type == LogicalOperatorType::LOGICAL_DEPENDENT_JOIN ||
	    op.type == LogicalOperatorType::LOGICAL_ASOF_JOIN || op.type == LogicalOperatorType::LOGICAL_FILTER ||
	    op.type == LogicalOperatorType::LOGICAL_WINDOW || op.type == LogicalOperatorType::LOGICAL_UNNEST;
	return is_listed && !op.HasProjectionMap();
}

bool IsFilter(const LogicalOperator &op) {
	return op.type == LogicalOperatorType::LOGICAL_FILTER;
}

//! Whether the operator is a filter that keeps only some listed values
bool PicksValues(const LogicalOperator &op) {
	const auto picks = [](const unique_ptr<Expression> &test) {
		bool has_constant = false;
		ExpressionIterator::EnumerateChildren(*test, [&](const Expression &own) { has_constant |= own.IsFoldable(); });
		const auto type = test->GetExpressionType();
		return has_constant && (type == ExpressionType::COMPARE_EQUAL || type == ExpressionType::COMPARE_IN);
	};
	return IsFilter(op) && std::any_of(op.expressions.begin(), op.expressions.end(), picks);
}

//! One dependent join, and the plan around it
class Site {
public:
	//! `ancestors` begin at the root. `reader` is the nearest of them that gives columns of its own.
	Site(Planning &planning, unique_ptr<LogicalOperator> &place, const vector<reference<LogicalOperator>> &ancestors,
	     LogicalOperator &reader)
	    : planning(planning), place(place), join(place->Cast<LogicalDependentJoin>()), ancestors(ancestors),
	      reader(reader), outer(&join.children[0]) {
		around.is_filtered = std::any_of(ancestors.begin(), ancestors.end(), PicksValues);
	}

	void Rewrite() {
		const auto &correlated = join.correlated_columns;
		const auto is_outer = [&](const CorrelatedColumnInfo &column) {
			return HasColumn(**outer, column.binding);
		};
		const auto has_condition =
		    join.condition && !join.condition->Equals(BoundConstantExpression(Value::BOOLEAN(true)));
		if (join.perform_delim && !has_condition && !join.HasProjectionMap() &&
		    std::all_of(correlated.begin(), correlated.end(), is_outer) &&
		    (join.join_type == JoinType::MARK ? RewriteExists() : RewriteRows())) {
			place = std::move(join.children[0]);
		}
	}

private:
	bool Accepts(SubqueryJoin &candidate) const {
		const auto reason = candidate.ReasonToDecline(around);
		if (!reason.empty()) {
			ReportDecision(planning.context, RANGE_STREAM, join, false, "a subquery stays one, because " + reason);
		}
		return reason.empty();
	}

	//! EXISTS and NOT EXISTS become joins only where they are conditions of a filter
	bool RewriteExists() {
		const auto filter = std::find_if(ancestors.rbegin(), ancestors.rend(), [](const LogicalOperator &op) {
			const auto is_dependent = op.type == LogicalOperatorType::LOGICAL_DEPENDENT_JOIN;
			const auto type = is_dependent ? op.Cast<LogicalJoin>().join_type : JoinType::INVALID;
			return type != JoinType::MARK && type != JoinType::SINGLE;
		});
		auto subquery = Subquery::Read(planning.context, join, {});
		if (filter->get().type != LogicalOperatorType::LOGICAL_FILTER || !subquery || !subquery->aggregates.empty()) {
			return false;
		}
		subquery->best = {};
		// DuckDB may move a SEMI join below other joins
		around.meets_more_rows = AnyOperator(**outer, IsJoin);
		for (auto &test : filter->get().expressions) {
			const auto is_negated = test->GetExpressionType() == ExpressionType::OPERATOR_NOT;
			const auto mark = AsColumnRef(is_negated ? *test->Cast<BoundOperatorExpression>().GetChildren()[0] : *test);
			if (!mark || mark->Binding().table_index != join.mark_index) {
				continue;
			}
			SubqueryJoin plain(planning, *outer, std::move(*subquery), is_negated ? JoinType::ANTI : JoinType::SEMI,
			                   false);
			if (!Accepts(plain)) {
				return false;
			}
			plain.Build({}, true);
			test = make_uniq<BoundConstantExpression>(Value::BOOLEAN(true));
			return true;
		}
		return false;
	}

	//! A scalar subquery or a LATERAL one, with an ordered limit or with aggregates
	bool RewriteRows() {
		const auto type = join.join_type;
		auto outputs = ColumnsReadAbove(join.children[1]->GetColumnBindings());
		const auto output_bindings = BindingsOf(outputs);
		auto subquery = Subquery::Read(planning.context, join, std::move(outputs));
		if (!subquery || (type != JoinType::INNER && type != JoinType::LEFT && type != JoinType::SINGLE)) {
			return false;
		}
		const auto rows = subquery->best.rows;
		if (subquery->aggregates.empty() && (rows == 0 || (rows > 1 && type == JoinType::SINGLE))) {
			return false;
		}
		if (type == JoinType::SINGLE && output_bindings.size() == 1) {
			MoveBelowJoin(*subquery, output_bindings[0]);
		}
		const auto is_inner = type == JoinType::INNER && rows > 0;
		const auto attempt = [&](Subquery form) {
			SubqueryJoin plain(planning, *outer, std::move(form), is_inner ? JoinType::INNER : JoinType::LEFT,
			                   rows > 0 && !is_inner);
			if (!Accepts(plain)) {
				return false;
			}
			auto columns = ColumnsReadAbove((*outer)->GetColumnBindings());
			auto old_bindings = BindingsOf(columns);
			old_bindings.insert(old_bindings.end(), output_bindings.begin(), output_bindings.end());
			plain.Build(std::move(columns), std::any_of(ancestors.begin(), ancestors.end(), IsFilter));
			// What remains of the subquery has no input, and cannot be visited
			join.children.pop_back();
			auto new_bindings = (*outer)->GetColumnBindings();
			new_bindings.resize(old_bindings.size());
			CorrelatedColumnBindingReplacer replacer;
			replacer.AddReplacements(old_bindings, new_bindings);
			replacer.stop_operator = outer->get();
			replacer.VisitOperator(reader);
			return true;
		};
		auto first_row = subquery->AsFirstRow();
		return (first_row && attempt(std::move(*first_row))) || attempt(std::move(*subquery));
	}

	//! In `a JOIN b ON b.t = (SELECT ...)`, the subquery lies above all pairs of the join. If it reads only `a`, or
	//! keys of `b` that equal those of `a`, this makes `a` the outer rows, so that its result is a key of the join.
	void MoveBelowJoin(Subquery &subquery, ColumnBinding result) {
		auto &parent = ancestors.back().get();
		auto &below = **outer;
		const auto has_conditions = below.type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN &&
		                            below.Cast<LogicalJoin>().join_type == JoinType::INNER && !below.HasProjectionMap();
		if (parent.type != LogicalOperatorType::LOGICAL_FILTER ||
		    (below.type != LogicalOperatorType::LOGICAL_CROSS_PRODUCT && !has_conditions) ||
		    !AsColumnRef(*subquery.outputs[0])) {
			return;
		}
		vector<std::pair<ColumnBinding, ColumnBinding>> equal;
		const auto add_equal = [&](const Expression &left, const Expression &right) {
			const auto a = AsColumnRef(left);
			const auto b = AsColumnRef(right);
			const auto &type = left.GetReturnType();
			// Equal floats, intervals and nested values need not be identical
			const auto are_identical = !type.IsFloating() && !type.IsNested() && type != LogicalType::INTERVAL;
			if (a && b && type == right.GetReturnType() &&
			    (are_identical || a->Binding() == result || b->Binding() == result)) {
				equal.emplace_back(a->Binding(), b->Binding());
				equal.emplace_back(b->Binding(), a->Binding());
			}
		};
		for (const auto &test : parent.expressions) {
			if (test->GetExpressionType() == ExpressionType::COMPARE_EQUAL) {
				auto &comparison = test->Cast<BoundFunctionExpression>();
				add_equal(BoundComparisonExpression::Left(comparison), BoundComparisonExpression::Right(comparison));
			}
		}
		for (idx_t i = 0; has_conditions && i < below.Cast<LogicalComparisonJoin>().conditions.size(); i++) {
			const auto &condition = below.Cast<LogicalComparisonJoin>().conditions[i];
			if (condition.IsComparison() && condition.GetComparisonType() == ExpressionType::COMPARE_EQUAL) {
				add_equal(condition.GetLHS(), condition.GetRHS());
			}
		}
		const auto equal_on = [&](idx_t side, ColumnBinding column) {
			return std::find_if(equal.begin(), equal.end(), [&](auto &pair) {
				return pair.first == column && HasColumn(*below.children[side], pair.second);
			});
		};
		for (idx_t side = 0; side < 2; side++) {
			const auto is_known = [&](const CorrelatedColumnInfo &column) {
				return HasColumn(*below.children[side], column.binding) ||
				       equal_on(side, column.binding) != equal.end();
			};
			if (equal_on(1 - side, result) != equal.end() &&
			    std::all_of(join.correlated_columns.begin(), join.correlated_columns.end(), is_known)) {
				subquery.VisitColumns([&](BoundColumnRefExpression &column, unique_ptr<Expression> &) {
					if (HasColumn(*below.children[1 - side], column.Binding())) {
						column.BindingMutable() = equal_on(side, column.Binding())->second;
					}
				});
				outer = &below.children[side];
				around.meets_more_rows = true;
				return;
			}
		}
	}

	//! Those of these columns that are read outside the outer rows and the subquery
	vector<unique_ptr<Expression>> ColumnsReadAbove(const vector<ColumnBinding> &columns) const {
		column_binding_set_t unread(columns.begin(), columns.end());
		vector<unique_ptr<Expression>> read;
		const auto add = [&](const Identifier &name, const LogicalType &type, ColumnBinding binding) {
			if (unread.erase(binding) > 0) {
				read.push_back(make_uniq<BoundColumnRefExpression>(name, type, binding));
			}
		};
		const std::function<void(LogicalOperator &)> visit = [&](LogicalOperator &op) {
			if (&op == outer->get() || &op == join.children[1].get()) {
				return;
			}
			VisitColumnsOf(op, [&](BoundColumnRefExpression &column, unique_ptr<Expression> &) {
				add(column.GetAlias(), column.GetReturnType(), column.Binding());
			});
			if (op.type == LogicalOperatorType::LOGICAL_DEPENDENT_JOIN && &op != &join) {
				for (const auto &column : op.Cast<LogicalDependentJoin>().correlated_columns) {
					add(column.name, column.type, column.binding);
				}
			}
			for (auto &child : op.children) {
				visit(*child);
			}
		};
		visit(reader);
		return read;
	}

	static vector<ColumnBinding> BindingsOf(const vector<unique_ptr<Expression>> &columns) {
		vector<ColumnBinding> bindings;
		for (const auto &column : columns) {
			bindings.push_back(AsColumnRef(*column)->Binding());
		}
		return bindings;
	}

	Planning &planning;
	unique_ptr<LogicalOperator> &place;
	LogicalDependentJoin &join;
	const vector<reference<LogicalOperator>> &ancestors;
	LogicalOperator &reader;
	//! Where the rows that are to search hang
	unique_ptr<LogicalOperator> *outer;
	SubquerySurroundings around {};
};

//! A subquery's own plan is not entered, as it may read the rows of an outer query
void VisitSubqueries(Planning &planning, unique_ptr<LogicalOperator> &place,
                     vector<reference<LogicalOperator>> &ancestors) {
	const auto is_dependent = place->type == LogicalOperatorType::LOGICAL_DEPENDENT_JOIN;
	ancestors.push_back(*place);
	for (idx_t child = 0; child < (is_dependent ? 1 : place->children.size()); child++) {
		VisitSubqueries(planning, place->children[child], ancestors);
	}
	ancestors.pop_back();
	if (!is_dependent) {
		return;
	}
	const auto reader = std::find_if_not(ancestors.rbegin(), ancestors.rend(), KeepsBindings);
	if (reader != ancestors.rend() && (reader->get().type == LogicalOperatorType::LOGICAL_PROJECTION ||
	                                   reader->get().type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY)) {
		Site(planning, place, ancestors, *reader).Rewrite();
	}
}

template <bool (Expression::*HAS)() const>
bool HasInExpressions(const LogicalOperator &op) {
	bool has = false;
	LogicalOperatorVisitor::EnumerateExpressions(op, [&](const unique_ptr<Expression> *own) { has |= (**own.*HAS)(); });
	return has;
}

//! Whether the optimizer passes will follow, which remove the markers
bool PassesFollow(ClientContext &context, LogicalOperator &plan) {
	return Settings::Get<EnableOptimizerSetting>(context) && !Settings::Get<DebugDisableOptimizerSetting>(context) &&
	       !Optimizer::OptimizerDisabled(context, OptimizerType::EXTENSION) && plan.RequireOptimizer() &&
	       !AnyOperator(plan, ExportsSQL);
}

void ForEachOperator(LogicalOperator &op, const std::function<void(LogicalOperator &)> &visit) {
	visit(op);
	for (auto &child : op.children) {
		ForEachOperator(*child, visit);
	}
}

void JoinSubqueries(PlannerExtensionInput &input, BoundStatement &statement) {
	auto &plan = statement.plan;
	const auto has_subquery = HasInExpressions<&Expression::HasSubquery>;
	const auto is_correlated = [&](const LogicalOperator &op) {
		return op.type == LogicalOperatorType::LOGICAL_DEPENDENT_JOIN ||
		       (op.type == LogicalOperatorType::LOGICAL_ANY_JOIN && has_subquery(op));
	};
	// Any CTE may be inlined into a recursive one, where there can be no ASOF join. A statement with parameters is
	// bound again with their values.
	const auto is_obstacle = [](const LogicalOperator &op) {
		return op.type == LogicalOperatorType::LOGICAL_RECURSIVE_CTE ||
		       op.type == LogicalOperatorType::LOGICAL_TRIGGER || HasInExpressions<&Expression::HasParameter>(op);
	};
	if (!plan || !AnyOperator(*plan, is_correlated) || ModeOf(input.context, RANGE_STREAM_SETTING) == "off" ||
	    !PassesFollow(input.context, *plan) || AnyOperator(*plan, is_obstacle)) {
		return;
	}
	// The binder leaves the subqueries in the conditions of outer joins to this, which is DuckDB's next step anyway
	if (AnyOperator(*plan, has_subquery)) {
		RecursiveDependentJoinPlanner::Plan(input.binder, plan);
		if (AnyOperator(*plan, is_obstacle)) {
			return;
		}
	}
	// An operator remembers its estimate, and those made here know nothing of filters
	unordered_set<const LogicalOperator *> estimated;
	ForEachOperator(*plan, [&](auto &op) { estimated.insert(op.has_estimated_cardinality ? &op : nullptr); });
	Optimizer optimizer(input.binder, input.context);
	Planning planning {input.context, optimizer, plan, {plan, {}}};
	vector<reference<LogicalOperator>> ancestors;
	VisitSubqueries(planning, plan, ancestors);
	ForEachOperator(*plan, [&](LogicalOperator &op) {
		op.has_estimated_cardinality = estimated.count(&op) > 0;
		op.estimated_cardinality = op.has_estimated_cardinality ? op.estimated_cardinality : 0;
	});
}

} // namespace

void RegisterSubqueryPass(ExtensionLoader &loader) {
	loader.RegisterFunction(MarkerFunction());
	PlannerExtension pass;
	pass.post_bind_function = JoinSubqueries;
	PlannerExtension::Register(DBConfig::GetConfig(loader.GetDatabaseInstance()), std::move(pass));
}

} // namespace merganser
