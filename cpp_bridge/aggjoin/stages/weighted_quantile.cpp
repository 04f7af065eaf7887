// The kernels find the ranks. The result is then interpolated by DuckDB's own operators, so that it rounds as theirs.

#include "aggjoin/stages/weighted_quantile.hpp"

#include "duckdb/common/operator/abs.hpp"
#include "duckdb/common/operator/cast_operators.hpp"
#include "duckdb/common/operator/interpolate.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/common/vector/list_vector.hpp"
#include "duckdb/planner/expression/bound_constant_expression.hpp"
#include "merganser-bridge/src/quantiles.rs.h"

namespace merganser {

namespace {

//! A word and a weight in turn, in the aggregate's arena
struct WeightedValues {
	uint64_t *words;
	idx_t count;
	idx_t capacity;

	void Append(ArenaAllocator &arena, const uint64_t *more, idx_t added) {
		if (count + added > capacity) {
			capacity = MaxValue(2 * capacity, count + added);
			const auto larger = reinterpret_cast<uint64_t *>(arena.AllocateAligned(capacity * sizeof(uint64_t)));
			std::copy_n(words, count, larger);
			words = larger;
		}
		std::copy_n(more, added, words + count);
		count += added;
	}
};

//! What depends on the types
struct QuantileCodec {
	WordEncoding encoding;
	uint64_t (*read)(const_data_ptr_t values, idx_t row);
	void (*write)(const QuantilePosition &at, Vector &result, idx_t row);
	//! Replaces each value by its distance from the median. It is for results of the type of the values.
	void (*deviate)(const QuantilePosition &median, WeightedValues &values);
};

//! For values that are stored as STORED and mean a VALUE
template <class STORED, class VALUE = STORED, class RESULT = VALUE>
struct TypedCodec {
	static constexpr bool IS_FLOAT = std::is_floating_point_v<STORED>;
	using Word = std::conditional_t<IS_FLOAT, double, int64_t>;

	static uint64_t ToWord(STORED value) {
		const auto word = static_cast<Word>(value);
		return Load<uint64_t>(const_data_ptr_cast(&word));
	}
	static RESULT FromWord(uint64_t word) {
		const VALUE value(static_cast<STORED>(Load<Word>(const_data_ptr_cast(&word))));
		if constexpr (std::is_same_v<VALUE, RESULT>) {
			return value;
		} else {
			return Cast::Operation<VALUE, RESULT>(value);
		}
	}
	static RESULT At(const QuantilePosition &at) {
		return at.share == 0 ? FromWord(at.low)
		                     : InterpolateOperator::Operation<RESULT>(FromWord(at.low), at.share, FromWord(at.high));
	}
	static void Deviate(const QuantilePosition &median, WeightedValues &values) {
		if constexpr (std::is_same_v<STORED, RESULT> && std::is_signed_v<STORED>) {
			const auto middle = At(median);
			for (idx_t index = 0; index < values.count; index += 2) {
				const auto distance = static_cast<STORED>(FromWord(values.words[index]) - middle);
				values.words[index] = ToWord(TryAbsOperator::Operation<STORED, STORED>(distance));
			}
		}
	}
	static QuantileCodec Get() {
		const auto integer = std::is_signed_v<STORED> ? WordEncoding::Signed : WordEncoding::Unsigned;
		return {IS_FLOAT ? WordEncoding::Double : integer,
		        [](const_data_ptr_t values, idx_t row) { return ToWord(Load<STORED>(values + row * sizeof(STORED))); },
		        [](const QuantilePosition &at, Vector &result, idx_t row) {
			        const auto value = At(at);
			        memcpy(FlatVector::GetDataMutable(result) + row * sizeof(RESULT), &value, sizeof(RESULT));
		        },
		        Deviate};
	}
};

template <class STORED>
QuantileCodec NumberCodec(const LogicalType &result) {
	return result.id() == LogicalTypeId::DOUBLE ? TypedCodec<STORED, STORED, double>::Get() : TypedCodec<STORED>::Get();
}

QuantileCodec CodecFor(const LogicalType &value, const LogicalType &result) {
	if (result.id() == LogicalTypeId::TIMESTAMP || result.id() == LogicalTypeId::TIMESTAMP_TZ) {
		return value.id() == LogicalTypeId::DATE ? TypedCodec<int32_t, date_t, timestamp_t>::Get()
		                                         : TypedCodec<int64_t, timestamp_t>::Get();
	}
	switch (value.InternalType()) {
	case PhysicalType::BOOL:
	case PhysicalType::UINT8:
		return NumberCodec<uint8_t>(result);
	case PhysicalType::UINT16:
		return NumberCodec<uint16_t>(result);
	case PhysicalType::UINT32:
		return NumberCodec<uint32_t>(result);
	case PhysicalType::UINT64:
		return NumberCodec<uint64_t>(result);
	case PhysicalType::INT8:
		return NumberCodec<int8_t>(result);
	case PhysicalType::INT16:
		return NumberCodec<int16_t>(result);
	case PhysicalType::INT32:
		return NumberCodec<int32_t>(result);
	case PhysicalType::INT64:
		return NumberCodec<int64_t>(result);
	case PhysicalType::FLOAT:
		return NumberCodec<float>(result);
	case PhysicalType::DOUBLE:
		return NumberCodec<double>(result);
	default:
		throw InternalException("A weighted quantile cannot be of type %s", value.ToString());
	}
}

struct QuantileSpec final : FunctionData {
	QuantileSpec(QuantileCodec codec, MergeKind kind, vector<double> fractions)
	    : codec(codec), kind(kind), fractions(std::move(fractions)) {
	}
	unique_ptr<FunctionData> Copy() const override {
		return make_uniq<QuantileSpec>(codec, kind, fractions);
	}
	bool Equals(const FunctionData &other) const override {
		return kind == other.Cast<QuantileSpec>().kind && fractions == other.Cast<QuantileSpec>().fractions;
	}
	rust::Vec<QuantilePosition> Find(WeightedValues &values) const {
		return find_quantiles({values.words, size_t(values.count)}, codec.encoding,
		                      {fractions.data(), fractions.size()}, kind != MergeKind::Discrete);
	}

	const QuantileCodec codec;
	const MergeKind kind;
	const vector<double> fractions;
};

void InitializeValues(AggregateStateInput &, data_ptr_t *states, idx_t count) {
	std::for_each(states, states + count, [](data_ptr_t state) { new (state) WeightedValues {}; });
}

void GatherValues(Vector inputs[], AggregateInputData &input, idx_t, Vector &states, idx_t count) {
	const auto read = input.bind_data->Cast<QuantileSpec>().codec.read;
	UnifiedVectorFormat values;
	inputs[0].ToUnifiedFormat(values);
	const auto weights = inputs[1].Values<int64_t>();
	const auto targets = states.Values<data_ptr_t>();
	for (idx_t row = 0; row < count; row++) {
		const auto place = values.sel->get_index(row);
		if (values.validity.RowIsValid(place) && weights[row].IsValid() && weights[row].GetValue() > 0) {
			const uint64_t entry[] = {read(values.data, place), static_cast<uint64_t>(weights[row].GetValue())};
			reinterpret_cast<WeightedValues *>(targets[row].GetValue())->Append(input.allocator, entry, 2);
		}
	}
}

void CombineValues(Vector &states, Vector &combined, AggregateInputData &input, idx_t count) {
	const auto sources = states.Values<data_ptr_t>(), targets = combined.Values<data_ptr_t>();
	for (idx_t row = 0; row < count; row++) {
		auto &source = *reinterpret_cast<WeightedValues *>(sources[row].GetValue());
		reinterpret_cast<WeightedValues *>(targets[row].GetValue())
		    ->Append(input.allocator, source.words, source.count);
	}
}

void FinishQuantiles(Vector &states, AggregateFinalizeInputData &input, Vector &result, idx_t count, idx_t offset) {
	auto &spec = input.bind_data->Cast<QuantileSpec>();
	const auto sources = states.Values<data_ptr_t>();
	for (idx_t row = offset; row < offset + count; row++) {
		auto &values = *reinterpret_cast<WeightedValues *>(sources[row - offset].GetValue());
		if (values.count == 0) {
			FlatVector::SetNull(result, row, true);
			continue;
		}
		if (spec.kind == MergeKind::Deviation) {
			spec.codec.deviate(spec.Find(values)[0], values);
		}
		const auto positions = spec.Find(values);
		if (result.GetType().id() != LogicalTypeId::LIST) {
			spec.codec.write(positions[0], result, row);
			continue;
		}
		const auto first = ListVector::GetListSize(result);
		ListVector::Reserve(result, first + positions.size());
		for (size_t index = 0; index < positions.size(); index++) {
			spec.codec.write(positions[index], ListVector::GetChildMutable(result), first + index);
		}
		ListVector::SetListSize(result, first + positions.size());
		FlatVector::GetDataMutable<list_entry_t>(result)[row] = {first, positions.size()};
	}
}

vector<double> FractionsOf(const BoundAggregateExpression &quantile) {
	if (quantile.GetChildren().size() == 1) {
		return {0.5};
	}
	auto &given = quantile.GetChildren()[1]->Cast<BoundConstantExpression>().GetValue();
	vector<double> fractions;
	for (auto &fraction :
	     given.type().id() == LogicalTypeId::LIST ? ListValue::GetChildren(given) : vector<Value> {given}) {
		fractions.push_back(fraction.GetValue<double>());
	}
	return fractions;
}

} // namespace

unique_ptr<Expression> WeightedQuantile(const BoundAggregateExpression &original, MergeKind kind,
                                        unique_ptr<Expression> value, unique_ptr<Expression> weight) {
	auto &result = original.GetReturnType();
	auto &element = result.id() == LogicalTypeId::LIST ? ListType::GetChildType(result) : result;
	auto spec = make_uniq<QuantileSpec>(CodecFor(value->GetReturnType(), element), kind, FractionsOf(original));
	const AggregateFunction function(Identifier("weighted_" + original.Function().GetName().GetIdentifierName()),
	                                 {value->GetReturnType(), LogicalType::BIGINT}, result,
	                                 AggregateFunction::StateSize<WeightedValues>, InitializeValues, GatherValues,
	                                 CombineValues, FinishQuantiles, FunctionNullHandling::DEFAULT_NULL_HANDLING);
	vector<unique_ptr<Expression>> arguments;
	arguments.push_back(std::move(value));
	arguments.push_back(std::move(weight));
	return make_uniq<BoundAggregateExpression>(BoundAggregateFunction(function), std::move(arguments), nullptr,
	                                           std::move(spec), AggregateType::NON_DISTINCT);
}

} // namespace merganser
