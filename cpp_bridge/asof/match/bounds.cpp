#include "asof/match/bounds.hpp"

#include "plan/expression_translator.hpp"

namespace merganser {

SplitPredicate FindBounds(vector<unique_ptr<Expression>> terms, const Timeline &timeline) {
	ExpressionTranslator translator;
	vector<ScalarForm> forms;
	for (auto &term : terms) {
		forms.push_back(translator.Read(std::move(term)));
	}
	const TimelineForm form {translator.Read(timeline.left_time.Copy()), translator.Read(timeline.right_time.Copy()),
	                         static_cast<size_t>(timeline.left_width), timeline.forward};
	const auto predicate = split_predicate(translator.plan, {forms.data(), forms.size()}, form);
	return {translator.Make(predicate.bounds), translator.Make(predicate.filters)};
}

} // namespace merganser
