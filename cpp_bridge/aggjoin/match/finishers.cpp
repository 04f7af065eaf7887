#include "aggjoin/match/finishers.hpp"

#include "compat/compat.hpp"
#include "duckdb/common/types/decimal.hpp"
#include "duckdb/common/types/hugeint.hpp"
#include "duckdb/common/vector_operations/binary_executor.hpp"
#include "duckdb/common/vector_operations/unary_executor.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"

namespace merganser {

namespace {

template <class... ARGUMENTS>
unique_ptr<Expression> Call(const char *name, LogicalType result, scalar_function_t body, ARGUMENTS... arguments) {
	vector<unique_ptr<Expression>> children;
	(children.push_back(std::move(arguments)), ...);
	return MakeCall(name, std::move(result), std::move(body), std::move(children));
}

//! The sum is NULL when the count is zero
template <class SUM, class PRECISION>
scalar_function_t Divide(double scale) {
	return [scale](DataChunk &arguments, ExpressionState &, Vector &result) {
		BinaryExecutor::Execute<SUM, int64_t, double>(
		    arguments.data[0], arguments.data[1], result, arguments.size(), [&](SUM sum, int64_t count) {
			    if constexpr (std::is_same_v<SUM, hugeint_t>) {
				    return static_cast<double>(Hugeint::Cast<PRECISION>(sum) / (static_cast<PRECISION>(count) * scale));
			    } else {
				    return sum / (static_cast<PRECISION>(count) * scale);
			    }
		    });
	};
}

void CheckDigits(DataChunk &arguments, ExpressionState &, Vector &result) {
	const auto limit = Hugeint::POWERS_OF_TEN[Decimal::MAX_WIDTH_DECIMAL];
	UnaryExecutor::Execute<hugeint_t, hugeint_t>(
	    arguments.data[0], result, arguments.size(), [&, least = -limit](hugeint_t sum) {
		    if (sum >= limit || sum <= least) {
			    throw OutOfRangeException("Overflow in SUM of DECIMAL: the result does not fit in DECIMAL(%d)",
			                              Decimal::MAX_WIDTH_DECIMAL);
		    }
		    return sum;
	    });
}

//! Fills `state` from the arguments from `next` on. Each is stored as its field is, or is an integer of another width.
void FillState(Vector &state, DataChunk &arguments, idx_t &next) {
	auto &type = state.GetType();
	if (type.id() == LogicalTypeId::STRUCT) {
		for (idx_t field = 0; field < StructType::GetChildCount(type); field++) {
			FillState(FieldOf(state, field), arguments, next);
		}
		return;
	}
	auto &argument = arguments.data[next++];
	Vector value(type);
	if (argument.GetType().InternalType() == type.InternalType()) {
		value.Reinterpret(argument);
	} else {
		Vector converted {LogicalType(type.id())};
		VectorOperations::DefaultCast(argument, converted, arguments.size());
		value.Reinterpret(converted);
	}
	VectorOperations::Copy(value, state, arguments.size(), 0, 0);
}

void PackState(DataChunk &arguments, ExpressionState &, Vector &result) {
	arguments.Flatten();
	idx_t next = 1;
	FillState(result, arguments, next);
	const auto present = FlatVector::GetData<bool>(arguments.data[0]);
	for (idx_t row = 0; row < arguments.size(); row++) {
		if (!present[row]) {
			FlatVector::SetNull(result, row, true);
		}
	}
}

} // namespace

unique_ptr<Expression> ExportedState(const LogicalType &type, unique_ptr<Expression> present,
                                     vector<unique_ptr<Expression>> fields) {
	fields.insert(fields.begin(), std::move(present));
	return MakeCall("exported_state", type, PackState, std::move(fields));
}

unique_ptr<Expression> Average(unique_ptr<Expression> sum, unique_ptr<Expression> count, const LogicalType &argument) {
	const auto digits = argument.id() == LogicalTypeId::DECIMAL ? DecimalType::GetScale(argument) : 0;
	const auto scale = Hugeint::Cast<double>(Hugeint::POWERS_OF_TEN[digits]);
	// DuckDB divides in long double, but for 16-bit values
	auto divide = argument.IsFloating()                            ? Divide<double, double>(scale)
	              : argument.InternalType() == PhysicalType::INT16 ? Divide<hugeint_t, double>(scale)
	                                                               : Divide<hugeint_t, long double>(scale);
	return Call("average", LogicalType::DOUBLE, std::move(divide), std::move(sum), std::move(count));
}

unique_ptr<Expression> CheckedDecimalSum(unique_ptr<Expression> sum) {
	auto type = sum->GetReturnType();
	return CHECKS_DECIMAL_SUMS ? Call("checked_sum", std::move(type), CheckDigits, std::move(sum)) : std::move(sum);
}

} // namespace merganser
