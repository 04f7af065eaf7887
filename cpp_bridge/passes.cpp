// Every optimizer pass, in the order in which they run.

#include "passes.hpp"

#include "duckdb/optimizer/optimizer_extension.hpp"
#include "plan/pass.hpp"

namespace merganser {

template <void (*...PASSES)(Planning &)>
static void RunPasses(OptimizerExtensionInput &input, unique_ptr<LogicalOperator> &plan) {
	ReplanPreparedStatements(input.context);
	// SQL has no words for our operators.
	if (!AnyOperator(*plan, ExportsSQL)) {
		Planning planning {input.context, input.optimizer, plan, {plan, {}}};
		(PASSES(planning), ...);
	}
}

void RegisterPasses(ExtensionLoader &loader) {
	RegisterSubqueryPass(loader);
	// DuckDB decorrelates the other subqueries in between.
	OptimizerExtension passes;
	passes.pre_optimize_function = RunPasses<NarrowAsOfInputs, HoldBackPushdown>;
	// DuckDB's own optimizers run in between.
	passes.optimize_function = RunPasses<FilterAsOfLeftsByDimensions, InlineSharedJoins, JoinCycles, FuseAggregations,
	                                     StreamRangeJoins, FilterAsOfLefts, StreamAsOfJoins>;
	OptimizerExtension::Register(DBConfig::GetConfig(loader.GetDatabaseInstance()), std::move(passes));
}

} // namespace merganser
