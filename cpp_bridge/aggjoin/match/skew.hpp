#pragma once

#include "plan/pass.hpp"

namespace merganser {

//! Whether samples show a very common key in some join under the aggregation, which the translator has read
bool HasSkewedJoin(ClientContext &context, const PlanTranslator &translator, size_t aggregation);

} // namespace merganser
