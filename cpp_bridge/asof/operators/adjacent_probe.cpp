#include "asof/operators/adjacent_probe.hpp"

#include "asof/operators/kernels.hpp"
#include "host/settings.hpp"

namespace merganser {

AdjacentProbe::AdjacentProbe(ClientContext &context, bool strict)
    : enabled(IsEnabled(context, ADJACENT_PROBE_SETTING)), strict(strict) {
}

void AdjacentProbe::Resolve(Layout layout, Run left, Run right, idx_t right_end) {
	AdjacentState state {layout.stride, layout.words, layout.variable, strict, near};
	const auto resolved =
	    resolve_adjacent(state, {left.words, left.count * layout.stride}, {right.words, right.count * layout.stride},
	                     right.begin + right.count == right_end, {counts.data(), counts.size()});
	near = state.near;
	left_base = left.begin;
	right_base = right.begin;
	resolved_end = left.begin + resolved;
	tried_end = resolved_end + (resolved < left.count);
}

} // namespace merganser
