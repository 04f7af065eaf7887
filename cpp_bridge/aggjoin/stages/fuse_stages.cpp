// Builds the plan of an aggregation's stages.

#include "aggjoin/operators/logical_aggjoin.hpp"
#include "aggjoin/stages/logical_stages.hpp"
#include "aggjoin/stages/stages.hpp"
#include "aggjoin/stages/weighted_quantile.hpp"
#include "duckdb/function/builtin_function_lookup.hpp"
#include "duckdb/function/function_binder.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/planner/operator/logical_set_operation.hpp"
#include "plan/copy.hpp"

namespace merganser {

namespace {

using Place = unique_ptr<LogicalOperator>;
using Expressions = vector<unique_ptr<Expression>>;

Place PutOnTop(Place op, Place input, idx_t rows) {
	op->children.push_back(std::move(input));
	op->SetEstimatedCardinality(rows);
	return op;
}

Expressions ColumnsOf(LogicalOperator &op) {
	op.ResolveOperatorTypes();
	Expressions columns;
	for (auto &binding : op.GetColumnBindings()) {
		columns.push_back(make_uniq<BoundColumnRefExpression>(op.types[columns.size()], binding));
	}
	return columns;
}

Expressions Only(unique_ptr<Expression> expression) {
	Expressions list;
	list.push_back(std::move(expression));
	return list;
}

//! Makes expressions that read columns by their places read those of this table
Expressions Bind(Expressions expressions, TableIndex table) {
	for (auto &expression : expressions) {
		ExpressionIterator::VisitExpressionMutable<BoundReferenceExpression>(
		    expression, [&](BoundReferenceExpression &column, unique_ptr<Expression> &place) {
			    const ColumnBinding binding(table, ProjectionIndex(column.Index()));
			    place = make_uniq<BoundColumnRefExpression>(column.GetReturnType(), binding);
		    });
	}
	return expressions;
}

class StageBuilder {
public:
	StageBuilder(Planning &planning, Place &native)
	    : planning(planning), binder(planning.optimizer.binder), native(native),
	      result_rows(native->EstimateCardinality(planning.context)), description(native->ParamsToString()) {
	}

	Places Build(Stages &stages) {
		for (auto &leaf : stages.kept) {
			Keep(leaf);
		}
		vector<Place> parts;
		for (auto &part : stages.parts) {
			if (stages.merges) {
				description["Part"] = to_string(parts.size() + 1) + " of " + to_string(stages.parts.size());
			}
			parts.push_back(BuildPart(part));
		}
		auto top = stages.merges ? Merge(Unite(std::move(parts)), *stages.merges) : std::move(parts[0]);
		for (auto &cte : ctes) {
			cte->SetEstimatedCardinality(result_rows);
			cte->children[1] = std::move(top);
			top = std::move(cte);
		}
		native = make_uniq<LogicalStages>(std::move(native), std::move(top), holes, homes);
		return homes;
	}

private:
	//! Makes a leaf the body of a CTE
	void Keep(Place &hole) {
		ctes.push_back(KeepRows(planning, std::move(hole)));
		holes.push_back(hole);
		homes.push_back(ctes.back()->children[0]->children[0]);
	}

	//! One more reader of the leaf with this number, which the inputs then read
	Place ReadAgain(idx_t number, vector<LeafInput> &inputs) {
		auto reader = number < ctes.size() ? ReadKeptRows(planning, *ctes[number]) : CopyPlan(planning, homes[number]);
		for (auto &input : inputs) {
			RenameColumns(input.expression, homes[number].get()->GetColumnBindings(), reader->GetColumnBindings());
		}
		return reader;
	}

	Place BuildPart(StagePart &part) {
		auto &match = part.match;
		const auto table = binder.GenerateTableIndex();
		auto holder = make_uniq<LogicalPart>(table, match.columns.size(), description);
		holder->SetEstimatedCardinality(part.estimated_rows);
		holder->children.resize(match.leaves.size());
		// The first reader of a leaf takes it, and is listed here with the leaf's number.
		vector<pair<idx_t, idx_t>> taken;
		for (idx_t leaf = 0; leaf < match.leaves.size(); leaf++) {
			auto &hole = match.leaves[leaf].get();
			auto &place = holder->children[leaf];
			const auto known = std::find_if(holes.begin(), holes.end(), [&](auto one) { return &one.get() == &hole; });
			if (known != holes.end()) {
				place = ReadAgain(NumericCast<idx_t>(known - holes.begin()), match.inputs[leaf]);
			} else {
				place = std::move(hole);
				taken.emplace_back(leaf, holes.size());
				holes.push_back(hole);
				homes.push_back(place);
			}
			match.leaves[leaf] = place;
		}
		Place rows = make_uniq<LogicalAggJoin>(planning.context, std::move(holder), std::move(match));
		for (const auto &[leaf, number] : taken) {
			homes[number] = rows->children[leaf];
		}
		if (!part.filter.empty()) {
			auto filter = make_uniq<LogicalFilter>();
			filter->expressions = Bind(std::move(part.filter), table);
			rows = PutOnTop(std::move(filter), std::move(rows), part.estimated_rows);
		}
		auto row = make_uniq<LogicalProjection>(binder.GenerateTableIndex(), Bind(std::move(part.row), table));
		return PutOnTop(std::move(row), std::move(rows), part.estimated_rows);
	}

	Place Unite(vector<Place> parts) {
		if (parts.size() == 1) {
			return std::move(parts[0]);
		}
		idx_t rows = 0;
		for (auto &part : parts) {
			rows += part->estimated_cardinality;
		}
		const auto columns = parts[0]->expressions.size();
		auto all = make_uniq<LogicalSetOperation>(binder.GenerateTableIndex(), columns, std::move(parts),
		                                          LogicalOperatorType::LOGICAL_UNION, true);
		all->SetEstimatedCardinality(rows);
		return all;
	}

	//! `columns` points to the first one that the merge reads, and is left after the last
	unique_ptr<Expression> MergeOf(const BoundAggregateExpression &original, MergeKind kind,
	                               Expressions::iterator &columns) {
		auto value = std::move(*columns++);
		if (kind == MergeKind::States) {
			auto combine = GetBuiltinAggregateFunction(planning.context, "combine_aggr", {value->GetReturnType()});
			return FunctionBinder(planning.context).BindAggregateFunction(std::move(combine), Only(std::move(value)));
		}
		auto weight = std::move(*columns++);
		if (kind != MergeKind::Once) {
			return WeightedQuantile(original, kind, std::move(value), std::move(weight));
		}
		auto once = unique_ptr_cast<Expression, BoundAggregateExpression>(original.Copy());
		once->GetChildrenMutable() = Only(std::move(value));
		once->GetFilterMutable() =
		    BoundComparisonExpression::Create(ExpressionType::COMPARE_GREATERTHAN, std::move(weight),
		                                      make_uniq<BoundConstantExpression>(Value::BIGINT(0)));
		return once;
	}

	Place Merge(Place rows, const vector<MergeKind> &kinds) {
		const auto original = [&](idx_t index) -> auto & {
			return native->expressions[index]->Cast<BoundAggregateExpression>();
		};
		const auto groups = native->GetColumnBindings().size() - kinds.size();
		auto columns = ColumnsOf(*rows);
		auto next = columns.begin();
		auto merge =
		    make_uniq<LogicalAggregate>(binder.GenerateTableIndex(), binder.GenerateTableIndex(), Expressions());
		while (merge->groups.size() < groups) {
			merge->groups.push_back(std::move(*next++));
		}
		for (idx_t index = 0; index < kinds.size(); index++) {
			merge->expressions.push_back(MergeOf(original(index), kinds[index], next));
		}
		const auto merged_rows = MinValue(result_rows, rows->estimated_cardinality);
		rows = PutOnTop(std::move(merge), std::move(rows), merged_rows);

		auto results = ColumnsOf(*rows);
		for (idx_t index = 0; index < kinds.size(); index++) {
			if (kinds[index] == MergeKind::States &&
			    original(index).StateExportMode() == AggregateStateExportMode::NONE) {
				auto &result = results[groups + index];
				result = BindBuiltinScalarExpression(planning.context, "finalize", Only(std::move(result)));
			}
		}
		return PutOnTop(make_uniq<LogicalProjection>(binder.GenerateTableIndex(), std::move(results)), std::move(rows),
		                merged_rows);
	}

	Planning &planning;
	Binder &binder;
	Place &native;
	const idx_t result_rows;
	InsertionOrderPreservingMap<string> description;
	//! For each leaf that has left the native plan, where it hung and where it hangs now. The kept leaves are first.
	Places holes;
	Places homes;
	vector<unique_ptr<LogicalMaterializedCTE>> ctes;
};

} // namespace

Places FuseStages(Planning &planning, unique_ptr<LogicalOperator> &aggregation, Stages &stages) {
	return StageBuilder(planning, aggregation).Build(stages);
}

} // namespace merganser
