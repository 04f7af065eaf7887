#include "range_join/logical_range_stream.hpp"

#include "asof/operators/physical_asof_stream.hpp"

namespace merganser {

LogicalRangeStream::LogicalRangeStream(ClientContext &context, unique_ptr<LogicalOperator> native,
                                       rust::Vec<RangeRecipe> recipes, const ExpressionTranslator &translator,
                                       const string &summary)
    : LogicalMark(context, RANGE_STREAM, std::move(native)), spec(make_shared_ptr<JoinSpec>()),
      indexed(recipes[0].right.child) {
	spec->range = std::move(recipes);
	const auto &recipe = spec->range[0];
	spec->name = RANGE_STREAM;
	for (auto &entry : Join().ParamsToString()) {
		if (!StringUtil::StartsWith(entry.first, "__")) {
			spec->description[entry.first] = entry.second;
		}
	}
	spec->description["Search"] = summary;
	for (auto [side, given] : {std::pair(&spec->left, &recipe.left), std::pair(&spec->right, &recipe.right)}) {
		side->keys_and_time = translator.Make(given->search);
		side->is_outer = given->is_outer;
	}
	for (const auto null_safe : recipe.null_safe) {
		spec->keys.push_back({KindOf(spec->left.keys_and_time[spec->keys.size()]->GetReturnType()), null_safe});
	}
	spec->bounds = recipe.first_test.empty() ? nullptr : translator.Make(recipe.first_test[0]);
	spec->filter = recipe.second_test.empty() ? nullptr : translator.Make(recipe.second_test[0]);
}

LogicalOperator &LogicalRangeStream::Join() {
	auto &top = *children[0];
	return spec->range[0].is_exact ? *top.children[0]->children[0] : top;
}

unique_ptr<LogicalOperator> &LogicalRangeStream::Input(idx_t child) {
	auto &input = Join().children[child];
	return spec->range[0].is_exact && child == 0 ? input->children[0] : input;
}

PhysicalOperator &LogicalRangeStream::CreatePlan(ClientContext &, PhysicalPlanGenerator &planner) {
	auto &left = *Input(1 - indexed);
	auto &right = *Input(indexed);
	const auto result = GetColumnBindings();
	vector<ColumnBinding> both;
	for (auto [side, input] : {std::pair(&spec->left, &left), std::pair(&spec->right, &right)}) {
		const auto columns = input->GetColumnBindings();
		side->input_types = input->types;
		for (auto &expression : side->keys_and_time) {
			ResolveColumns(expression, columns);
		}
		for (idx_t position = 0; position < result.size(); position++) {
			if (const auto found = std::find(columns.begin(), columns.end(), result[position]);
			    found != columns.end()) {
				side->output.push_back(NumericCast<idx_t>(found - columns.begin()));
				spec->written_columns.push_back(position);
			}
		}
		both.insert(both.end(), columns.begin(), columns.end());
	}
	for (auto test : {&spec->bounds, &spec->filter}) {
		if (*test) {
			ResolveColumns(*test, both);
		}
	}
	spec->NumberTestedColumns();
	auto &left_plan = planner.CreatePlan(left);
	auto &right_plan = planner.CreatePlan(right);
	return planner.Make<PhysicalAsOfStream>(*children[0], spec, left_plan, right_plan, nullptr);
}

} // namespace merganser
