// Computes a leaf's inputs for a chunk.
//
// DuckDB computes an aggregate's arguments only for rows that join, and AGGJOIN before it knows. So a row whose
// argument fails gets NULL and the number of its error, and the error is raised only if that number reaches the result.
#pragma once

#include "aggjoin/match/match.hpp"
#include "host/column_views.hpp"
#include "duckdb/common/error_data.hpp"
#include "duckdb/execution/expression_executor.hpp"

namespace merganser {

class DeferredErrors {
public:
	//! Never zero
	uint32_t Add(ErrorData error);
	[[noreturn]] void Throw(uint32_t number);

private:
	mutex lock;
	vector<ErrorData> errors;
	unordered_map<string, uint32_t> numbers;
};

class InputEvaluator {
public:
	InputEvaluator(ClientContext &context, const vector<LeafInput> &inputs, DeferredErrors &errors);

	//! The views hold until the next call
	rust::Slice<const ColumnView> Evaluate(DataChunk &chunk);
	//! Which of those views are dictionaries
	rust::Slice<const DictionaryView> Dictionaries() const {
		return {dictionaries.data(), dictionaries.size()};
	}

private:
	bool AddDictionary(idx_t input);
	void EvaluateRowByRow(DataChunk &chunk, idx_t input);

	ClientContext &context;
	const vector<LeafInput> &inputs;
	DeferredErrors &errors;
	ExpressionExecutor executor;
	DataChunk values;
	//! If any input defers errors
	unique_ptr<Vector> faults;
	ColumnViews views;
	vector<DictionaryView> dictionaries;
	//! For each input, the id of its last dictionary
	vector<string> dictionary_ids;
};

} // namespace merganser
