#include "aggjoin/match/skew.hpp"

#include "compat/compat.hpp"
#include "merganser-bridge/src/matching.rs.h"

namespace merganser {

bool HasSkewedJoin(ClientContext &context, const PlanTranslator &translator, size_t aggregation) {
	const auto sample = [&](const ScannedKey &key) {
		KeySample found {key.rows, {}};
		auto &get = translator.places[key.scan].get()->Cast<LogicalGet>();
		for (const auto &hashes : SampleHashes(context, get, key.column)) {
			found.stretches.emplace_back();
			std::copy(hashes.begin(), hashes.end(), std::back_inserter(found.stretches.back().hashes));
		}
		return found;
	};
	for (const auto &join : keys_to_sample(translator.plan, aggregation)) {
		if (const auto smaller = sample(join.smaller);
		    has_common_key(smaller) && is_skewed(smaller, sample(join.larger))) {
			return true;
		}
	}
	return false;
}

} // namespace merganser
