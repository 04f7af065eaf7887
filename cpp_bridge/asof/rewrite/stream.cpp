// Puts ASOF_STREAM in the place of each ASOF join that it covers.

#include "asof/match/same_rows.hpp"
#include "asof/operators/logical_asof_stream.hpp"
#include "duckdb/common/enum_util.hpp"
#include "duckdb/main/settings.hpp"
#include "duckdb/planner/column_binding_map.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/logical_operator_visitor.hpp"
#include "host/settings.hpp"
#include "plan/decisions.hpp"
#include "plan/pass.hpp"

namespace merganser {

namespace {

//! Whether the operator's input matters to it and to those above only where their expressions name a column
bool PassesColumnsOn(const LogicalOperator &op) {
	switch (op.type) {
	case LogicalOperatorType::LOGICAL_FILTER:
	case LogicalOperatorType::LOGICAL_ORDER_BY:
	case LogicalOperatorType::LOGICAL_TOP_N:
	case LogicalOperatorType::LOGICAL_LIMIT:
	case LogicalOperatorType::LOGICAL_ASOF_JOIN:
		return true;
	default:
		return false;
	}
}

//! Whether only the operator's own expressions read its input
bool EndsColumns(const LogicalOperator &op) {
	return op.type == LogicalOperatorType::LOGICAL_PROJECTION ||
	       op.type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY;
}

class AsOfPlanner {
public:
	explicit AsOfPlanner(Planning &planning) : planning(planning), context(planning.context) {
	}

	void Visit(unique_ptr<LogicalOperator> &place) {
		auto &op = *place;
		if (op.type == LogicalOperatorType::LOGICAL_ASOF_JOIN) {
			Rewrite(place);
		}
		ancestors.push_back(op);
		for (idx_t child = 0; child < op.children.size(); child++) {
			const auto recurses = child >= ChildrenRunOnce(op);
			recursion_depth += recurses;
			Visit(op.children[child]);
			recursion_depth -= recurses;
		}
		ancestors.pop_back();
	}

private:
	void Rewrite(unique_ptr<LogicalOperator> &place) {
		auto &join = place->Cast<LogicalComparisonJoin>();
		if (const auto reason = ReasonToDecline(join); !reason.empty()) {
			return ReportDecision(context, ASOF_STREAM, join, false, reason);
		}
		auto unread = UnreadColumns(*join.children[1]);
		const auto right_input = NumberRightInput(join.children[1]);
		auto stream = make_uniq<LogicalAsOfStream>(context, std::move(place), std::move(unread), right_input);
		ReportDecision(context, ASOF_STREAM, *stream, true,
		               stream->HoldsLeft() ? "the left side looks small, so it is read first and filters the right"
		                                   : "the right side is indexed, and the left streams");
		place = std::move(stream);
	}

	idx_t NumberRightInput(unique_ptr<LogicalOperator> &right) {
		const auto found = std::find_if(right_inputs.begin(), right_inputs.end(),
		                                [&](auto &other) { return GiveSameRows(planning, right, other.get()); });
		const auto number = NumericCast<idx_t>(found - right_inputs.begin());
		if (number == right_inputs.size()) {
			right_inputs.emplace_back(right);
		}
		return number;
	}

	//! Empty if there is none
	string ReasonToDecline(const LogicalComparisonJoin &join) const {
		if (!IsEnabled(context, ASOF_STREAM_SETTING)) {
			return "asof_stream is off";
		}
		if (IsEnabled(context, DebugAsofIejoinSetting::Name)) {
			return "debug_asof_iejoin is on";
		}
		if (recursion_depth > 0) {
			return "the join is in the recursive part of a CTE";
		}
		if (auto reason = WhyHostKeeps(join); !reason.empty()) {
			return reason;
		}
		const auto type = join.join_type;
		if (type != JoinType::INNER && !IsLeftOuterJoin(type) && !IsRightOuterJoin(type)) {
			return "the join type is " + EnumUtil::ToString(type);
		}
		if (std::count_if(join.conditions.begin(), join.conditions.end(), IsInequality) != 1) {
			return "the join does not have exactly one inequality";
		}
		const auto &time = std::find_if(join.conditions.begin(), join.conditions.end(), IsInequality)->GetLHS();
		if (!TypeIsConstantSize(time.GetReturnType().InternalType())) {
			return "the ordering type " + time.GetReturnType().ToString() + " has no fixed width";
		}
		return "";
	}

	//! DuckDB leaves the right time in the output of a join that has no key, even if nothing reads it
	vector<bool> UnreadColumns(LogicalOperator &right) const {
		column_binding_set_t read;
		bool complete = false;
		for (auto next = ancestors.rbegin(); next != ancestors.rend() && !complete; ++next) {
			auto &op = next->get();
			complete = EndsColumns(op);
			if (!complete && !PassesColumnsOn(op)) {
				break;
			}
			LogicalOperatorVisitor::EnumerateExpressions(op, [&](unique_ptr<Expression> *expression) {
				ExpressionIterator::VisitExpression<BoundColumnRefExpression>(
				    **expression, [&](const BoundColumnRefExpression &column) { read.insert(column.Binding()); });
			});
		}
		vector<bool> unread;
		for (const auto &binding : right.GetColumnBindings()) {
			unread.push_back(complete && read.count(binding) == 0);
		}
		return unread;
	}

	Planning &planning;
	ClientContext &context;
	//! No two of them give the same rows
	vector<reference<unique_ptr<LogicalOperator>>> right_inputs;
	vector<reference<LogicalOperator>> ancestors;
	idx_t recursion_depth = 0;
};

} // namespace

void StreamAsOfJoins(Planning &planning) {
	AsOfPlanner(planning).Visit(planning.plan);
}

} // namespace merganser
