#include "aggjoin/match/aggregates.hpp"

#include "aggjoin/match/compression.hpp"
#include "aggjoin/match/finishers.hpp"
#include "host/column_views.hpp"
#include "duckdb/common/type_visitor.hpp"
#include "duckdb/planner/expression/list.hpp"

namespace merganser {

namespace {

const case_insensitive_map_t<QueryFunction> &Functions() {
	static const case_insensitive_map_t<QueryFunction> functions {{"count_star", QueryFunction::Count},
	                                                              {"count", QueryFunction::Count},
	                                                              {"sum", QueryFunction::IntegerSum},
	                                                              {"sum_no_overflow", QueryFunction::IntegerSum},
	                                                              {"count_if", QueryFunction::IntegerSum},
	                                                              {"countif", QueryFunction::IntegerSum},
	                                                              {"avg", QueryFunction::IntegerSum},
	                                                              {"mean", QueryFunction::IntegerSum},
	                                                              {"min", QueryFunction::Min},
	                                                              {"max", QueryFunction::Max},
	                                                              {"bool_and", QueryFunction::Min},
	                                                              {"bool_or", QueryFunction::Max},
	                                                              {"arg_min", QueryFunction::ArgMin},
	                                                              {"argmin", QueryFunction::ArgMin},
	                                                              {"min_by", QueryFunction::ArgMin},
	                                                              {"arg_min_null", QueryFunction::ArgMin},
	                                                              {"arg_max", QueryFunction::ArgMax},
	                                                              {"argmax", QueryFunction::ArgMax},
	                                                              {"max_by", QueryFunction::ArgMax},
	                                                              {"arg_max_null", QueryFunction::ArgMax},
	                                                              {"bit_and", QueryFunction::BitAnd},
	                                                              {"bit_or", QueryFunction::BitOr},
	                                                              {"bit_xor", QueryFunction::BitXor},
	                                                              {"var_samp", QueryFunction::VarSamp},
	                                                              {"variance", QueryFunction::VarSamp},
	                                                              {"var_pop", QueryFunction::VarPop},
	                                                              {"stddev_samp", QueryFunction::StddevSamp},
	                                                              {"stddev", QueryFunction::StddevSamp},
	                                                              {"stddev_pop", QueryFunction::StddevPop},
	                                                              {"sem", QueryFunction::StandardError}};
	return functions;
}

bool IsAverage(const BoundAggregateExpression &aggregate) {
	return aggregate.Function().GetName() == "avg" || aggregate.Function().GetName() == "mean";
}

//! Whether a value comes back from the kernels exactly as it went in; a sort key has only one zero
bool SurvivesKernels(const LogicalType &type) {
	return SupportsKey(type) &&
	       !(type.IsNested() && TypeVisitor::Contains(type, [](const LogicalType &part) { return part.IsFloating(); }));
}

} // namespace

std::optional<QueryFunction> Classify(const BoundAggregateExpression &aggregate) {
	const auto entry = Functions().find(aggregate.Function().GetName().GetIdentifierName());
	if (entry == Functions().end() || aggregate.IsDistinct() || aggregate.GetOrderBys() || aggregate.IsVolatile() ||
	    aggregate.StateExportMode() != AggregateStateExportMode::NONE) {
		return std::nullopt;
	}
	auto function = entry->second;
	auto &arguments = aggregate.GetChildren();
	if (function == QueryFunction::Count) {
		return arguments.size() <= 1 ? std::optional(function) : std::nullopt;
	}
	const auto picks_payload = function == QueryFunction::ArgMin || function == QueryFunction::ArgMax;
	if (arguments.size() != (picks_payload ? 2 : 1)) {
		return std::nullopt;
	}
	auto &type = arguments[0]->GetReturnType();
	auto &result = aggregate.GetReturnType();
	bool supported;
	switch (function) {
	case QueryFunction::IntegerSum:
		if (type.id() == LogicalTypeId::DOUBLE) {
			function = QueryFunction::FloatSum;
		}
		supported = type.id() == LogicalTypeId::DOUBLE ||
		            ((type.IsNumeric() || type.id() == LogicalTypeId::BOOLEAN) && !type.IsFloating() &&
		             type.id() != LogicalTypeId::UHUGEINT &&
		             (IsAverage(aggregate) ? result.id() == LogicalTypeId::DOUBLE : KindOf(result) == ValueKind::I128));
		break;
	case QueryFunction::Min:
	case QueryFunction::Max:
	case QueryFunction::ArgMin:
	case QueryFunction::ArgMax:
		supported = type == result && SurvivesKernels(type) && SupportsKey(arguments.back()->GetReturnType());
		break;
	case QueryFunction::BitAnd:
	case QueryFunction::BitOr:
	case QueryFunction::BitXor:
		supported = type == result && type.IsIntegral();
		break;
	default:
		supported = type.id() == LogicalTypeId::DOUBLE;
	}
	return supported ? std::optional(function) : std::nullopt;
}

unique_ptr<Expression> AggregateTranslator::Emit(QueryFunction function, const Branches &branches,
                                                 const LogicalType &type) {
	QueryAggregate aggregate {function, {}};
	std::copy(branches.begin(), branches.end(), std::back_inserter(aggregate.branches));
	graph.query.aggregates.push_back(std::move(aggregate));
	layout.emitted.push_back(type);
	return make_uniq<BoundReferenceExpression>(type, layout.emitted.size() - 1);
}

unique_ptr<Expression> AggregateTranslator::EmitPick(QueryFunction function, const Expression &order,
                                                     optional_ptr<const Expression> payload, QueryBranch branch,
                                                     bool keep_null_payload) {
	// An interval is compared in its normal form, and returned as it was written
	if (!payload && order.GetReturnType().InternalType() == PhysicalType::INTERVAL) {
		payload = order;
		function = function == QueryFunction::Min ? QueryFunction::ArgMin : QueryFunction::ArgMax;
	}
	auto leaves = graph.LeavesOf(order);
	if (payload) {
		leaves.merge(graph.LeavesOf(*payload));
	}
	if (leaves.size() > 1) {
		return nullptr;
	}
	const auto leaf = leaves.empty() ? graph.AnchorLeaf() : *leaves.begin();
	QueryProduct fields {1, {graph.AddInput(leaf, order, true, true)}};
	branch.not_null.push_back(fields.factors[0]);
	if (payload) {
		fields.factors.push_back(graph.AddInput(leaf, *payload, false, true));
		if (!keep_null_payload) {
			branch.not_null.push_back(fields.factors[1]);
		}
	}
	branch.products.push_back(std::move(fields));
	return Emit(function, {branch}, payload ? payload->GetReturnType() : order.GetReturnType());
}

bool AggregateTranslator::AddGroup(const Expression &group) {
	auto column = graph.Resolve(group);
	// Group by the value itself, and narrow it afterwards
	reference<unique_ptr<Expression>> value = column;
	while (CompressedInput(*value.get())) {
		value = value.get()->Cast<BoundFunctionExpression>().GetChildrenMutable()[0];
	}
	const auto type = value.get()->GetReturnType();
	const auto input =
	    column->IsVolatile() || !SurvivesKernels(type) ? std::nullopt : splitter.OfOneLeaf(*value.get(), true);
	if (!input) {
		refusal = "the group " + column->ToString() +
		          " is volatile, has several leaves, or is of a type that is not supported";
		return false;
	}
	const auto index = graph.query.groups.size();
	graph.query.groups.push_back(*input);
	layout.emitted[index] = type;
	// Equal floats, and equal intervals, need not be identical: the group shows a value that it really has
	const auto has_variants = type.IsFloating() || type.InternalType() == PhysicalType::INTERVAL;
	value.get() = has_variants ? EmitPick(QueryFunction::Max, *value.get(), nullptr, {}, false)
	                           : make_uniq<BoundReferenceExpression>(type, index);
	layout.columns.push_back(std::move(column));
	return true;
}

bool AggregateTranslator::AddAggregate(const BoundAggregateExpression &aggregate) {
	const auto function = Classify(aggregate);
	auto column = function ? Translate(aggregate, *function) : nullptr;
	if (!column) {
		refusal =
		    aggregate.ToString() + (function ? " cannot be proved to split across the leaves" : " is not supported");
		return false;
	}
	layout.columns.push_back(std::move(column));
	return true;
}

unique_ptr<Expression> AggregateTranslator::Translate(const BoundAggregateExpression &aggregate,
                                                      QueryFunction function) {
	auto &result = aggregate.GetReturnType();
	QueryBranch filter;
	if (aggregate.GetFilter()) {
		const auto conjuncts = splitter.Conjuncts(*graph.Resolve(*aggregate.GetFilter()));
		if (!conjuncts) {
			return nullptr;
		}
		std::copy(conjuncts->begin(), conjuncts->end(), std::back_inserter(filter.is_true));
	}
	if (aggregate.GetChildren().empty()) {
		return Emit(function, {filter}, result);
	}
	auto argument = graph.Resolve(*aggregate.GetChildren()[0]);
	const auto type = argument->GetReturnType();
	const auto of_one_leaf = graph.LeavesOf(*argument).size() <= 1;
	switch (function) {
	case QueryFunction::Min:
	case QueryFunction::Max:
		return EmitPick(function, *argument, nullptr, filter, false);
	case QueryFunction::ArgMin:
	case QueryFunction::ArgMax:
		return EmitPick(function, *graph.Resolve(*aggregate.GetChildren()[1]), argument.get(), filter,
		                StringUtil::EndsWith(aggregate.Function().GetName().GetIdentifierName(), "_null"));
	case QueryFunction::Count:
		if (of_one_leaf && KindOf(type) == ValueKind::Text) {
			BoundOperatorExpression present(ExpressionType::OPERATOR_IS_NOT_NULL, LogicalType::BOOLEAN);
			present.GetChildrenMutable().push_back(std::move(argument));
			filter.is_true.push_back(*splitter.OfOneLeaf(present));
			return Emit(function, {filter}, result);
		}
		break;
	case QueryFunction::IntegerSum:
	case QueryFunction::FloatSum:
		break;
	default:
		if (!of_one_leaf) {
			return nullptr;
		}
	}

	auto branches = splitter.Split(*argument);
	if (!branches) {
		return nullptr;
	}
	for (auto &branch : *branches) {
		std::copy(filter.is_true.begin(), filter.is_true.end(), std::back_inserter(branch.is_true));
	}
	if (IsAverage(aggregate)) {
		auto sum = Emit(function, *branches, type.IsFloating() ? LogicalType::DOUBLE : LogicalType::HUGEINT);
		return Average(std::move(sum), Emit(QueryFunction::Count, *branches, LogicalType::BIGINT), type);
	}
	auto value = Emit(function, *branches, result);
	return result.id() == LogicalTypeId::DECIMAL ? CheckedDecimalSum(std::move(value)) : std::move(value);
}

ResultLayout AggregateTranslator::Finish() {
	for (idx_t leaf = 0; leaf < graph.leaves.size(); leaf++) {
		auto &inputs = graph.leaves[leaf].inputs;
		if (std::any_of(inputs.begin(), inputs.end(), [](const LeafInput &input) { return input.defers_errors; })) {
			graph.query.leaves[leaf].inputs.push_back(
			    {ValueKind::U32, false, false, 1, 0, true, MagnitudeLimit(LogicalType::UINTEGER), 0, 0});
			layout.faults.push_back(layout.emitted.size());
			Emit(QueryFunction::Max, {{{}, {}, {{1, {{leaf, inputs.size()}}}}}}, LogicalType::UINTEGER);
		}
	}
	return std::move(layout);
}

} // namespace merganser
