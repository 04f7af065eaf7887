// Translates DuckDB's logical operators into the kernels' form of a plan.
#pragma once

#include "duckdb/planner/logical_operator.hpp"
#include "host/scan_filters.hpp"
#include "plan/expression_translator.hpp"

namespace merganser {

//! What estimates need beyond the subplan that is being read
struct PlanKnowledge {
	//! The whole plan, which has the definitions of the CTEs
	const unique_ptr<LogicalOperator> &plan;
	//! The statistics of each scan that was read, by its table index. A copy of a scan takes those of the original.
	unordered_map<idx_t, ScanStatisticsForm> statistics;
};

class PlanTranslator : public ExpressionTranslator {
public:
	//! Without `knowledge`, scans have no statistics and CTEs no definitions
	PlanTranslator(ClientContext &context, optional_ptr<PlanKnowledge> knowledge)
	    : context(context), knowledge(knowledge) {
	}

	//! Adds the subplan to `plan`, and returns the number of its top operator. Unless it `lists_columns`, a filter or a
	//! join does not list those that it passes on, which in a long chain of joins would take quadratic time.
	size_t ReadOperator(unique_ptr<LogicalOperator> &place, bool lists_columns = true);

	//! Where each operator that was read hangs in DuckDB's plan
	vector<reference<unique_ptr<LogicalOperator>>> places;

private:
	void ReadDetails(LogicalOperator &op, OperatorForm &form);
	ScanForm ReadScan(LogicalGet &get);

	ClientContext &context;
	optional_ptr<PlanKnowledge> knowledge;
	//! The number of each CTE's body, by the CTE's table index
	unordered_map<idx_t, size_t> definitions;
};

//! The scans on which a filter on `key` may act, where `key` is an unresolved expression over the subplan's output
vector<ScanTarget> FindScanTargets(ClientContext &context, unique_ptr<LogicalOperator> &subplan, const Expression &key);

} // namespace merganser
