#pragma once

#include <vector>

#include "origin/writes/candidate.h"
#include "origin/writes/write_rights.h"

namespace fanlog {

// A copy that cannot see its commits joins transactions, and one bad sale would then refuse a day's others. This cuts
// such a proposal into the parts that share no row and no foreign key, in the order of their first changes. It gives
// none if the proposal is too large to be held in memory, or has a `problem`.
//
// A row of counters would tie all sales of a product together. So a change of nothing but counters goes with the
// nearest change that points to its row, or to the same row as it does itself.
std::vector<Proposal> split_joined(const Candidate& joined, WriteRights& rights);

}  // namespace fanlog
