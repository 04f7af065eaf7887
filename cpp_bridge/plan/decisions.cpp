#include "plan/decisions.hpp"

#include "compat/compat.hpp"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/main/client_context.hpp"
#include "host/trace.hpp"

namespace merganser {

namespace {

struct KeptDecisions final : ClientContextState {
	static constexpr const char *KEY = "merganser_decisions";
	vector<Decision> decisions;
};

} // namespace

DecisionLog::DecisionLog(ClientContext &context) : context(context) {
	if (context.registered_state->Get<KeptDecisions>(KeptDecisions::KEY)) {
		throw BinderException("explain_joins cannot explain a query that calls explain_joins");
	}
	context.registered_state->Insert(KeptDecisions::KEY, make_shared_ptr<KeptDecisions>());
}

DecisionLog::~DecisionLog() {
	context.registered_state->Remove(KeptDecisions::KEY);
}

vector<Decision> &DecisionLog::Decisions() {
	return context.registered_state->Get<KeptDecisions>(KeptDecisions::KEY)->decisions;
}

void ReportDecision(ClientContext &context, const char *name, const LogicalOperator &op, bool is_taken,
                    const string &reason) {
	if (const auto kept = context.registered_state->Get<KeptDecisions>(KeptDecisions::KEY)) {
		kept->decisions.push_back({name, is_taken, TablesOf(op), reason});
	}
	if (TracingPlans()) {
		const auto fuses = string(name) == "AGGJOIN";
		Trace(name, is_taken ? (fuses ? "fused: " : "used: ") + reason
		                     : (fuses ? "native: over " : "not used: over ") + TablesOf(op) + ", " + reason);
	}
}

static void ListTables(const LogicalOperator &op, vector<string> &names) {
	string name;
	if (op.type == LogicalOperatorType::LOGICAL_GET) {
		auto &get = op.Cast<LogicalGet>();
		const auto reads_files = get.parameters.size() == 1 && get.parameters[0].type().id() == LogicalTypeId::VARCHAR;
		name = get.GetTable() ? TextOf(get.GetTable()->name)
		       : reads_files  ? get.parameters[0].ToSQLString()
		                      : TextOf(get.function.GetName());
	} else if (op.children.empty()) {
		name = "a subquery";
	}
	if (!name.empty() && std::find(names.begin(), names.end(), name) == names.end()) {
		names.push_back(std::move(name));
	}
	for (auto &child : op.children) {
		ListTables(*child, names);
	}
}

string TablesOf(const LogicalOperator &op) {
	vector<string> names;
	ListTables(op, names);
	return StringUtil::Join(names, " and ");
}

} // namespace merganser
