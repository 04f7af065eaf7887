// Gives the inputs of an ASOF join the filters and the limit that follow from those above it. Of these, DuckDB passes
// on only an equality on the left key.

#include "compat/compat.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/operator/list.hpp"
#include "host/settings.hpp"
#include "plan/pass.hpp"

namespace merganser {

namespace {

//! DuckDB keeps the rows of a limit until it has them all, so a larger one would stop the left side from streaming
constexpr idx_t MOST_LIMITED_ROWS = 10000;

//! A condition that only compares one column with constants. So it cannot fail, it holds for all of equal values or for
//! none, and it never holds for NULL.
struct ColumnTest {
	ColumnBinding column;
	reference<const Expression> condition;
	//! 1 if it holds for all values above one that passes, -1 if for all below, and otherwise 0
	int direction;
};

const ColumnBinding *BindingIfColumn(const Expression &expression) {
	const auto is_column = expression.GetExpressionType() == ExpressionType::BOUND_COLUMN_REF;
	return is_column && expression.Cast<BoundColumnRefExpression>().Depth() == 0
	           ? &expression.Cast<BoundColumnRefExpression>().Binding()
	           : nullptr;
}

int DirectionOf(ExpressionType comparison) {
	return (comparison == ExpressionType::COMPARE_GREATERTHAN ||
	        comparison == ExpressionType::COMPARE_GREATERTHANOREQUALTO) -
	       (comparison == ExpressionType::COMPARE_LESSTHAN || comparison == ExpressionType::COMPARE_LESSTHANOREQUALTO);
}

std::optional<ColumnTest> ReadColumnTest(const Expression &condition) {
	const auto type = condition.GetExpressionType();
	vector<reference<const Expression>> operands;
	ExpressionIterator::EnumerateChildren(condition, [&](const Expression &own) { operands.push_back(own); });
	if (type == ExpressionType::CONJUNCTION_OR || type == ExpressionType::CONJUNCTION_AND) {
		const auto first = ReadColumnTest(operands[0]);
		const auto is_alike = [&](const Expression &other) {
			const auto test = ReadColumnTest(other);
			return test && test->column == first->column;
		};
		return first && std::all_of(operands.begin() + 1, operands.end(), is_alike)
		           ? std::optional(ColumnTest {first->column, condition, 0})
		           : std::nullopt;
	}
	const auto is_comparison = type == ExpressionType::COMPARE_EQUAL || DirectionOf(type) != 0;
	if (!is_comparison && type != ExpressionType::COMPARE_IN && CallName(condition) != "~~" &&
	    CallName(condition) != "starts_with") {
		return std::nullopt;
	}
	const idx_t own = is_comparison && operands[0].get().IsFoldable();
	const auto column = BindingIfColumn(operands[own]);
	const auto constants =
	    std::count_if(operands.begin(), operands.end(), [](const Expression &operand) { return operand.IsFoldable(); });
	if (!column || operands[own].get().GetReturnType().IsNested() ||
	    NumericCast<idx_t>(constants) + 1 != operands.size()) {
		return std::nullopt;
	}
	return ColumnTest {*column, condition, own == 0 ? DirectionOf(type) : -DirectionOf(type)};
}

void FilterInput(unique_ptr<LogicalOperator> &input, const ColumnTest &test, const Expression &column) {
	auto condition = test.condition.get().Copy();
	ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(
	    condition, [&](BoundColumnRefExpression &, unique_ptr<Expression> &place) { place = column.Copy(); });
	auto filter = make_uniq<LogicalFilter>(std::move(condition));
	filter->AddChild(std::move(input));
	input = std::move(filter);
}

//! Every row of the result that is read passes the `tests`
void FilterInputs(LogicalComparisonJoin &join, const vector<ColumnTest> &tests) {
	for (const auto &condition : join.conditions) {
		if (!condition.IsComparison() || condition.GetComparisonType() == ExpressionType::COMPARE_NOT_DISTINCT_FROM ||
		    condition.GetLHS().GetReturnType() != condition.GetRHS().GetReturnType()) {
			continue;
		}
		const auto left = BindingIfColumn(condition.GetLHS());
		const auto right = BindingIfColumn(condition.GetRHS());
		const auto direction = DirectionOf(condition.GetComparisonType());
		for (const auto &test : tests) {
			if (left && *left == test.column && right && (direction == 0 || test.direction == -direction)) {
				FilterInput(join.children[1], test, condition.GetRHS());
			}
			// If the nearest right row fails such a test of the time, so do all that are further away. A join with more
			// than comparisons may be one for a subquery's best rows, which need not be the nearest.
			const auto passes_on = direction == 0 || (test.direction == direction && !join.HasArbitraryConditions());
			if (right && *right == test.column && passes_on) {
				FilterInput(join.children[1], test, condition.GetRHS());
				if (left) {
					FilterInput(join.children[0], test, condition.GetLHS());
				}
			}
		}
	}
}

bool IsAsOfJoin(const LogicalOperator &op, JoinType type) {
	return op.type == LogicalOperatorType::LOGICAL_ASOF_JOIN && op.Cast<LogicalJoin>().join_type == type;
}

//! Each left row of a LEFT join is in its result, so a limit on the result holds for them. They are then a small left
//! side.
void LimitInputs(const LogicalLimit &limit, unique_ptr<LogicalOperator> &place, bool is_input = false) {
	auto *below = place.get();
	while (below->type == LogicalOperatorType::LOGICAL_PROJECTION) {
		below = below->children[0].get();
	}
	if (IsAsOfJoin(*below, JoinType::LEFT)) {
		return LimitInputs(limit, below->children[0], true);
	}
	const auto rows_of = [](const BoundLimitNode &node) {
		return node.Type() == LimitNodeType::CONSTANT_VALUE ? node.GetConstantValue() : MOST_LIMITED_ROWS + 1;
	};
	const auto skipped = limit.offset_val.Type() == LimitNodeType::UNSET ? 0 : rows_of(limit.offset_val);
	if (is_input && MaxValue(rows_of(limit.limit_val), skipped) <= MOST_LIMITED_ROWS) {
		const auto rows = NumericCast<int64_t>(rows_of(limit.limit_val) + skipped);
		auto own = make_uniq<LogicalLimit>(BoundLimitNode::ConstantValue(rows), BoundLimitNode());
		own->AddChild(std::move(place));
		place = std::move(own);
	}
}

class InputNarrower {
public:
	void Visit(LogicalOperator &op, vector<ColumnTest> tests) {
		switch (op.type) {
		case LogicalOperatorType::LOGICAL_FILTER:
			for (const auto &condition : op.expressions) {
				if (const auto test = ReadColumnTest(*condition)) {
					tests.push_back(*test);
				}
			}
			break;
		case LogicalOperatorType::LOGICAL_PROJECTION:
			tests = Rename(tests, op.Cast<LogicalProjection>().table_index,
			               [&](idx_t column) { return BindingIfColumn(*op.expressions[column]); });
			break;
		case LogicalOperatorType::LOGICAL_CTE_REF: {
			auto &reader = op.Cast<LogicalCTERef>();
			readers[NumberOf(reader.cte_index)].emplace_back(reader.table_index, std::move(tests));
			return;
		}
		case LogicalOperatorType::LOGICAL_MATERIALIZED_CTE: {
			Visit(*op.children[1], std::move(tests));
			const auto own = readers[NumberOf(op.Cast<LogicalCTE>().table_index)];
			const auto columns = op.children[0]->GetColumnBindings();
			const auto column = [&](idx_t number) {
				return number < columns.size() ? &columns[number] : nullptr;
			};
			return Visit(*op.children[0],
			             own.size() == 1 ? Rename(own[0].second, own[0].first, column) : vector<ColumnTest>());
		}
		case LogicalOperatorType::LOGICAL_LIMIT:
			LimitInputs(op.Cast<LogicalLimit>(), op.children[0]);
			tests.clear();
			break;
		case LogicalOperatorType::LOGICAL_ORDER_BY:
		case LogicalOperatorType::LOGICAL_CROSS_PRODUCT:
			break;
		default:
			if (IsAsOfJoin(op, JoinType::INNER) || IsAsOfJoin(op, JoinType::LEFT)) {
				FilterInputs(op.Cast<LogicalComparisonJoin>(), tests);
				Visit(*op.children[0], std::move(tests));
				return Visit(*op.children[1], {});
			}
			// An outer join pads a row whose partners are gone with NULL, which passes no test
			if (op.type != LogicalOperatorType::LOGICAL_COMPARISON_JOIN ||
			    (op.Cast<LogicalJoin>().join_type != JoinType::INNER &&
			     op.Cast<LogicalJoin>().join_type != JoinType::LEFT)) {
				tests.clear();
			}
		}
		for (auto &child : op.children) {
			Visit(*child, tests);
		}
	}

private:
	//! The tests of the columns of `table`, for the columns that those are copies of
	template <class SOURCE>
	static vector<ColumnTest> Rename(const vector<ColumnTest> &tests, TableIndex table, SOURCE source_of) {
		vector<ColumnTest> renamed;
		for (const auto &test : tests) {
			if (const auto source = test.column.table_index == table ? source_of(test.column.column_index) : nullptr) {
				renamed.push_back({*source, test.condition, test.direction});
			}
		}
		return renamed;
	}

	//! For each CTE, the table and the tests of each of its readers
	unordered_map<idx_t, vector<std::pair<TableIndex, vector<ColumnTest>>>> readers;
};

} // namespace

void NarrowAsOfInputs(Planning &planning) {
	const auto is_asof = [](const LogicalOperator &op) {
		return op.type == LogicalOperatorType::LOGICAL_ASOF_JOIN;
	};
	if (AnyOperator(*planning.plan, is_asof) && IsEnabled(planning.context, ASOF_STREAM_SETTING)) {
		InputNarrower().Visit(*planning.plan, {});
	}
}

} // namespace merganser
