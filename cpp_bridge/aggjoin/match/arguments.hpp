// An aggregate's argument as branches of sums of products, each factor of which one leaf can compute.
#pragma once

#include "aggjoin/match/join_graph.hpp"

namespace merganser {

using Branches = vector<QueryBranch>;

class ArgumentSplitter {
public:
	explicit ArgumentSplitter(JoinGraph &graph) : graph(graph) {
	}

	//! The input for a resolved expression, if one leaf can compute it
	std::optional<InputRef> OfOneLeaf(const Expression &expression, bool is_key = false);
	//! The inputs that are all true where a resolved condition is
	std::optional<vector<InputRef>> Conjuncts(const Expression &condition);
	//! The argument of a sum or a count. Nothing if the split form could give another value, or miss an error.
	std::optional<Branches> Split(const Expression &argument);

private:
	struct Polynomial {
		Branches branches;
		//! No row's value, as stored, is further from zero
		double magnitude;
	};

	//! A product of one factor from each of two leaves, which the kernels check as they run
	std::optional<Branches> SplitUnboundedProduct(const Expression &argument);
	std::optional<Polynomial> Expand(const Expression &expression);
	std::optional<Polynomial> ExpandFactor(const Expression &expression);
	std::optional<Polynomial> ExpandCase(const Expression &expression);
	std::optional<Polynomial> ExpandFunction(const Expression &expression);

	JoinGraph &graph;
};

} // namespace merganser
