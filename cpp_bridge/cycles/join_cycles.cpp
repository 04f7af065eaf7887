// Puts CYCLE_JOIN in the place of the cyclic joins under each aggregation, and joins the rest to it anew.

#include "cycles/join_cycles.hpp"

#include "compat/compat.hpp"
#include "cycles/logical_cycle_join.hpp"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/optimizer/column_binding_replacer.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_cross_product.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "host/settings.hpp"
#include "plan/decisions.hpp"

namespace merganser {

namespace {

//! Whether it is worth asking the kernels. A cycle is closed by a join on several columns, above another join.
bool MayCloseCycle(const unique_ptr<LogicalOperator> &op) {
	const auto is_over_join = [&] {
		return IsJoin(*SourceOf(op->children[0])) || IsJoin(*SourceOf(op->children[1]));
	};
	if (op->type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN &&
	    op->Cast<LogicalComparisonJoin>().conditions.size() > 1 && is_over_join()) {
		return true;
	}
	const auto passes = IsJoin(*op) || op->type == LogicalOperatorType::LOGICAL_PROJECTION ||
	                    op->type == LogicalOperatorType::LOGICAL_FILTER;
	return passes && std::any_of(op->children.begin(), op->children.end(), MayCloseCycle);
}

//! The joins under one aggregation, and what the kernels make of them
class CycleRewriter {
public:
	CycleRewriter(Planning &planning, LogicalOperator &aggregation, const MatchOptions &options)
	    : planning(planning), aggregation(aggregation), translator(planning.context, planning.knowledge) {
		if (!MayCloseCycle(aggregation.children[0]) || !IsEnabled(planning.context, CYCLE_JOIN_SETTING)) {
			return;
		}
		CycleSearch search {};
		auto needs_order = false;
		LogicalOperatorVisitor::EnumerateExpressions(aggregation, [&](unique_ptr<Expression> *expression) {
			needs_order |= NeedsOrder(**expression);
			ExpressionIterator::VisitExpression<BoundColumnRefExpression>(
			    **expression, [&](auto &column) { search.read.push_back(translator.Read(column.Copy())); });
		});
		if (needs_order) {
			recipe.refusals.push_back("an aggregate depends on the order of its rows, or is volatile");
			return;
		}
		search.input = translator.ReadOperator(aggregation.children[0]);
		ReadScans(search.scans);
		plans = std::make_shared<rust::Box<CyclePlans>>(match_cycles(translator.plan, search, options, recipe));
	}

	bool Matches() const {
		return !recipe.chain.empty();
	}

	void Rewrite() {
		auto &top = translator.places[recipe.top].get();
		top->ResolveOperatorTypes();
		const auto types = top->types;
		const auto bindings = top->GetColumnBindings();
		rows = top->EstimateCardinality(planning.context);

		// Joins above may pick columns by their places, so each keeps its place
		vector<unique_ptr<Expression>> columns;
		for (idx_t place = 0; place < bindings.size(); place++) {
			const auto read = std::find_if(recipe.columns.begin(), recipe.columns.end(), [&](auto &column) {
				return column.table == NumberOf(bindings[place].table_index) &&
				       column.index == static_cast<size_t>(bindings[place].column_index);
			});
			columns.push_back(read == recipe.columns.end() ? make_uniq<BoundConstantExpression>(Value(types[place]))
			                                               : Make(read->value));
		}
		vector<Place> places;
		auto joined = Chain(recipe.chain, places);
		for (auto &column : columns) {
			from_bags.VisitExpression(&column);
		}
		top = Project(std::move(columns), std::move(joined));

		ColumnBindingReplacer replacer;
		const auto replacements = top->GetColumnBindings();
		for (idx_t place = 0; place < bindings.size(); place++) {
			replacer.replacement_bindings.emplace_back(bindings[place], replacements[place]);
		}
		replacer.stop_operator = top.get();
		replacer.VisitOperator(*planning.plan);
		aggregation.ResolveOperatorTypes();
	}

	CycleRecipe recipe {};

private:
	using Place = reference<unique_ptr<LogicalOperator>>;

	bool NeedsOrder(const Expression &expression) {
		if (expression.GetExpressionType() != ExpressionType::BOUND_AGGREGATE || expression.IsVolatile()) {
			return expression.IsVolatile();
		}
		auto call = translator.ReadAggregate(expression);
		call.has_modifiers = false;
		const auto order = expression.Cast<BoundAggregateExpression>().Function().GetOrderDependent();
		return order == AggregateOrderDependent::ORDER_DEPENDENT && !aggjoin_supports(translator.plan, call);
	}

	void ReadScans(rust::Vec<ScannedForm> &scans) {
		vector<pair<const void *, string>> sources;
		for (idx_t scan = 0; scan < translator.places.size(); scan++) {
			if (translator.places[scan].get()->type != LogicalOperatorType::LOGICAL_GET ||
			    !may_copy(translator.plan, scan)) {
				continue;
			}
			auto &get = translator.places[scan].get()->Cast<LogicalGet>();
			auto &form = translator.plan.operators[scan].scan[0];
			const pair<const void *, string> source(get.GetTable().get(), string(form.source));
			const auto is_stored = [](auto &column) {
				return column.is_stored;
			};
			if ((!source.first && source.second.empty()) || form.features.multi_column_filter ||
			    !std::all_of(form.columns.begin(), form.columns.end(), is_stored)) {
				continue;
			}
			sources.push_back(source);
			ScannedForm scanned {scan, size_t(std::find(sources.begin(), sources.end(), source) - sources.begin()), {}};
			vector<unique_ptr<Expression>> columns;
			for (auto &id : get.GetColumnIds()) {
				const ColumnBinding binding(get.table_index, ProjectionIndex(columns.size()));
				columns.push_back(make_uniq<BoundColumnRefExpression>(get.GetColumnType(id), binding));
			}
			for (auto &filter : ScanFilters(get, columns)) {
				scanned.filters.push_back(translator.Read(std::move(filter)));
			}
			scans.push_back(std::move(scanned));
		}
	}

	unique_ptr<Expression> Make(const ScalarRecipe &scalar) {
		return translator.Make(scalar);
	}

	unique_ptr<LogicalOperator> Above(unique_ptr<LogicalOperator> op, unique_ptr<LogicalOperator> child) {
		op->SetEstimatedCardinality(child->EstimateCardinality(planning.context));
		op->children.push_back(std::move(child));
		return op;
	}

	unique_ptr<LogicalOperator> Project(vector<unique_ptr<Expression>> columns, unique_ptr<LogicalOperator> child) {
		const auto table = planning.optimizer.binder.GenerateTableIndex();
		return Above(make_uniq<LogicalProjection>(table, std::move(columns)), std::move(child));
	}

	//! The conditions, which read the columns of a bag that has been made from the bag
	vector<unique_ptr<Expression>> Conditions(const rust::Vec<ScalarRecipe> &recipes) {
		auto conditions = translator.Make(recipes);
		for (auto &condition : conditions) {
			from_bags.VisitExpression(&condition);
		}
		return conditions;
	}

	unique_ptr<LogicalOperator> Filter(const rust::Vec<ScalarRecipe> &conditions, unique_ptr<LogicalOperator> child) {
		if (conditions.empty()) {
			return child;
		}
		auto filter = make_uniq<LogicalFilter>();
		filter->expressions = Conditions(conditions);
		return Above(std::move(filter), std::move(child));
	}

	unique_ptr<LogicalOperator> Input(const LinkRecipe &link) {
		auto input = link.is_bag ? Bag(link.input) : std::move(translator.places[link.input].get());
		if (link.is_shared_scan) {
			input->Cast<LogicalGet>().dynamic_filters.reset();
		}
		if (link.drops_scan_filters) {
			input->Cast<LogicalGet>().table_filters.ClearFilters();
		}
		input = Filter(link.filters, std::move(input));
		input->SetEstimatedCardinality(static_cast<idx_t>(MinValue(link.rows, 1e18)));
		return input;
	}

	//! Adds to `places` where each link's input hangs
	unique_ptr<LogicalOperator> Chain(const rust::Vec<LinkRecipe> &links, vector<Place> &places) {
		auto joined = Input(links[0]);
		for (idx_t number = 1; number < links.size(); number++) {
			auto &link = links[number];
			std::array sides {std::move(joined), Input(link)};
			std::swap(sides[0], sides[link.probes]);
			auto all = make_uniq<BoundConjunctionExpression>(ExpressionType::CONJUNCTION_AND);
			all->GetChildrenMutable() = Conditions(link.conditions);
			joined = link.conditions.empty()
			             ? make_uniq<LogicalCrossProduct>(std::move(sides[0]), std::move(sides[1]))
			             : LogicalComparisonJoin::CreateJoin(planning.context, JoinType::INNER, JoinRefType::REGULAR,
			                                                 std::move(sides[0]), std::move(sides[1]), std::move(all));
			auto &join = *SourceOf(joined);
			join.SetEstimatedCardinality(rows);
			if (number == 1) {
				places.push_back(join.children[link.probes]);
			}
			places.push_back(join.children[!link.probes]);
		}
		return joined;
	}

	unique_ptr<LogicalOperator> Bag(size_t number) {
		auto &bag = recipe.bags[number];
		vector<Place> places;
		auto joined = Filter(bag.tests, Chain(bag.chain, places));
		vector<LogicalCycleJoin::Input> inputs;
		for (auto &input : bag.inputs) {
			CycleColumns columns {translator.Make(input.keys), input.keys.size()};
			for (auto &column : input.payload) {
				columns.expressions.push_back(Make(column));
			}
			inputs.push_back({places[input.link], std::move(columns)});
		}
		auto outputs = translator.Make(bag.outputs);
		outputs.push_back(make_uniq<BoundConstantExpression>(Value::UBIGINT(1)));
		auto projection = Project(std::move(outputs), std::move(joined));
		const auto bindings = projection->GetColumnBindings();
		for (idx_t output = 0; output < bag.outputs.size(); output++) {
			auto &column = projection->expressions[output]->Cast<BoundColumnRefExpression>();
			from_bags.replacement_bindings.emplace_back(column.Binding(), bindings[output]);
		}
		return make_uniq<LogicalCycleJoin>(planning.context, std::move(projection),
		                                   CycleBag {plans, number, string(bag.summary)}, std::move(inputs));
	}

	Planning &planning;
	LogicalOperator &aggregation;
	PlanTranslator translator;
	std::shared_ptr<rust::Box<CyclePlans>> plans;
	//! From the columns of a bag's relations to those of the bag
	ColumnBindingReplacer from_bags;
	//! The estimated rows of all the joins
	idx_t rows = 0;
};

void VisitCycles(Planning &planning, LogicalOperator &op, const MatchOptions &options) {
	// Outer joins can keep several cyclic joins apart
	for (auto goes_on = IsAggregation(op); goes_on;) {
		CycleRewriter rewriter(planning, op, options);
		goes_on = rewriter.Matches();
		for (auto &reason : rewriter.recipe.refusals) {
			ReportDecision(planning.context, CYCLE_JOIN, op, false, string(reason));
		}
		if (goes_on) {
			ReportDecision(planning.context, CYCLE_JOIN, op, true, string(rewriter.recipe.reason));
			rewriter.Rewrite();
		}
	}
	for (idx_t child = 0; child < ChildrenRunOnce(op); child++) {
		VisitCycles(planning, *op.children[child], options);
	}
}

} // namespace

bool HasCycleJoin(Planning &planning, LogicalOperator &aggregation, const MatchOptions &options) {
	return CycleRewriter(planning, aggregation, options).Matches();
}

void JoinCycles(Planning &planning) {
	if (const auto options = OptionsFor(planning)) {
		VisitCycles(planning, *planning.plan, *options);
	}
}

} // namespace merganser
