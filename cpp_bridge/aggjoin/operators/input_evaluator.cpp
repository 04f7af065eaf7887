#include "aggjoin/operators/input_evaluator.hpp"

#include "duckdb/common/vector/dictionary_vector.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/main/client_context.hpp"

namespace merganser {

namespace {

//! Errors beyond these share the message of the last
constexpr idx_t MAX_ERRORS = 10000;

//! Rethrows what is no fault of a row's values. A function may report a bad value as almost any kind of error: an
//! unknown time zone is "not implemented", and a bad ESCAPE is a syntax error.
ErrorData RowError(const std::exception &exception) {
	ErrorData error(exception);
	const auto type = error.Type();
	if (type == ExceptionType::INTERRUPT || type == ExceptionType::OUT_OF_MEMORY || type == ExceptionType::FATAL) {
		error.Throw();
	}
	return error;
}

} // namespace

uint32_t DeferredErrors::Add(ErrorData error) {
	lock_guard<mutex> guard(lock);
	if (const auto known = numbers.find(error.RawMessage()); known != numbers.end()) {
		return known->second;
	}
	if (errors.size() < MAX_ERRORS) {
		numbers[error.RawMessage()] = NumericCast<uint32_t>(errors.size() + 1);
		errors.push_back(std::move(error));
	}
	return NumericCast<uint32_t>(errors.size());
}

void DeferredErrors::Throw(uint32_t number) {
	lock_guard<mutex> guard(lock);
	errors[number - 1].Throw();
}

InputEvaluator::InputEvaluator(ClientContext &context, const vector<LeafInput> &inputs, DeferredErrors &errors)
    : context(context), inputs(inputs), errors(errors), executor(context), dictionary_ids(inputs.size()) {
	vector<LogicalType> types;
	for (auto &input : inputs) {
		executor.AddExpression(*input.expression);
		types.push_back(input.expression->GetReturnType());
		if (input.defers_errors && !faults) {
			faults = make_uniq<Vector>(LogicalType::UINTEGER);
			FlatVector::SetSize(*faults, STANDARD_VECTOR_SIZE);
		}
	}
	if (!types.empty()) {
		values.Initialize(context, types);
	}
}

rust::Slice<const ColumnView> InputEvaluator::Evaluate(DataChunk &chunk) {
	const auto rows = chunk.size();
	views.Clear();
	dictionaries.clear();
	values.Reset();
	if (faults) {
		std::fill_n(FlatVector::GetDataMutable<uint32_t>(*faults), rows, 0);
	}
	for (idx_t input = 0; input < inputs.size(); input++) {
		try {
			executor.SetChunk(chunk);
			executor.ExecuteExpression(input, values.data[input]);
		} catch (const std::exception &exception) {
			if (!inputs[input].defers_errors) {
				throw;
			}
			RowError(exception);
			EvaluateRowByRow(chunk, input);
		}
		if (!AddDictionary(input)) {
			inputs[input].is_key ? views.AddKey(values.data[input], rows) : views.Add(values.data[input], rows);
		}
	}
	if (faults) {
		views.Add(*faults, rows);
	}
	return views.Slice();
}

bool InputEvaluator::AddDictionary(idx_t input) {
	auto &column = values.data[input];
	if (!IsStoredDictionary(column)) {
		return false;
	}
	auto &id = DictionaryVector::DictionaryId(column);
	views.Add(DictionaryVector::Child(column), DictionaryVector::DictionarySize(column).GetIndex());
	dictionaries.push_back({input, DictionaryVector::SelVector(column).data(), id != dictionary_ids[input]});
	dictionary_ids[input] = id;
	return true;
}

void InputEvaluator::EvaluateRowByRow(DataChunk &chunk, idx_t input) {
	auto &type = values.data[input].GetType();
	Vector result(type);
	FlatVector::SetSize(result, chunk.size());
	DataChunk one_row;
	one_row.InitializeEmpty(chunk.GetTypes());
	for (idx_t row = 0; row < chunk.size(); row++) {
		context.InterruptCheck();
		one_row.Slice(chunk, row, row + 1);
		Vector value(type, 1);
		try {
			executor.SetChunk(one_row);
			executor.ExecuteExpression(input, value);
			VectorOperations::Copy(value, result, 1, 0, row);
		} catch (const std::exception &exception) {
			FlatVector::GetDataMutable<uint32_t>(*faults)[row] = errors.Add(RowError(exception));
			result.SetValue(row, Value(type));
		}
	}
	values.data[input].Reference(result);
}

} // namespace merganser
