#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/e2e/rig/small_tree.h"

// What the tests of generated statements share.
namespace fanlog::test {

// What the variable `name` says, or else `usual`.
uint64_t number_from_environment(const char* name, uint64_t usual);

// What FANLOG_SEEDS says, as in "7" or "1-200", or else `usual`.
std::string chosen_seeds(const std::string& usual);

// The numbers that a text such as "1-200" stands for.
std::vector<uint32_t> seeds_in(const std::string& seeds);

// Runs each of `seeds` as a section of the present test.
void for_each_seed(const std::string& seeds, const std::function<void(uint32_t)>& run);

// As SmallTree::require_copies_equal, but it does not wait for a node that has halted.
void require_copies_equal_or_halt(const SmallTree& small);

}  // namespace fanlog::test
