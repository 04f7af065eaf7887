// An aggregation as several AGGJOINs, and a merge of their rows. kernels/src/aggjoin/matching/stages/ decides on them.
#pragma once

#include "aggjoin/match/match.hpp"

namespace merganser {

//! The filter and the row read the columns of the match by their places
struct StagePart {
	Match match;
	vector<unique_ptr<Expression>> filter;
	vector<unique_ptr<Expression>> row;
	idx_t estimated_rows;
};

struct Stages {
	vector<StagePart> parts;
	//! Nothing if the rows of the only part are the result
	std::optional<vector<MergeKind>> merges;
	//! The leaves that are computed once, and kept for all their readers
	Places kept;
};

} // namespace merganser
