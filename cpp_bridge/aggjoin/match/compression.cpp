#include "aggjoin/match/compression.hpp"

#include "duckdb/function/scalar/compressed_materialization_functions.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/expression_iterator.hpp"

namespace merganser {

namespace {

enum class Direction { NONE, NARROW, WIDEN };

// CMUtils compares function addresses, which in a loadable extension are not the host's
Direction DirectionOf(const Expression &expression) {
	if (expression.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) {
		return Direction::NONE;
	}
	auto &function = expression.Cast<BoundFunctionExpression>();
	auto &name = function.Function().GetName().GetIdentifierName();
	if (name == InternalCompressedMaterializationCastFun::Name) {
		const auto from = GetTypeIdSize(function.GetChildren()[0]->GetReturnType().InternalType());
		return GetTypeIdSize(function.GetReturnType().InternalType()) < from ? Direction::NARROW : Direction::WIDEN;
	}
	if (StringUtil::StartsWith(name, "__internal_compress_")) {
		return Direction::NARROW;
	}
	return StringUtil::StartsWith(name, "__internal_decompress_") ? Direction::WIDEN : Direction::NONE;
}

const vector<unique_ptr<Expression>> &Arguments(const Expression &function) {
	return function.Cast<BoundFunctionExpression>().GetChildren();
}

//! Integers are narrowed around a minimum, which is the second argument
bool SameOffset(const Expression &a, const Expression &b) {
	auto &left = Arguments(a), &right = Arguments(b);
	return left.size() == right.size() && (left.size() == 1 || left[1]->Equals(*right[1]));
}

} // namespace

optional_ptr<const Expression> CompressedInput(const Expression &expression) {
	return DirectionOf(expression) == Direction::NARROW ? Arguments(expression)[0].get() : nullptr;
}

bool IsCompression(const Expression &expression) {
	return DirectionOf(expression) != Direction::NONE;
}

void CancelCompression(unique_ptr<Expression> &expression) {
	ExpressionIterator::EnumerateChildren(*expression, [](unique_ptr<Expression> &child) { CancelCompression(child); });
	if (DirectionOf(*expression) != Direction::WIDEN) {
		return;
	}
	auto &narrowed = *Arguments(*expression)[0];
	const auto original = CompressedInput(narrowed);
	if (original && original->GetReturnType() == expression->GetReturnType() && SameOffset(*expression, narrowed)) {
		expression = original->Copy();
	}
}

void CancelCompression(unique_ptr<Expression> &left, unique_ptr<Expression> &right) {
	const auto left_input = CompressedInput(*left), right_input = CompressedInput(*right);
	if (left_input && right_input && left_input->GetReturnType() == right_input->GetReturnType() &&
	    SameOffset(*left, *right)) {
		left = left_input->Copy();
		right = right_input->Copy();
		CancelCompression(left, right);
	}
}

} // namespace merganser
