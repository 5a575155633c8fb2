#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "scheme/change.h"

// A batch can be cut between the source's transactions into slices, of which several are applied at once and committed
// in their order. A change must then wait for the earlier slices to commit if one of those that may still be open has a
// change of the same key. So must every later change of its keys in its own slice.
namespace fanlog {

// Counts keys, which is about what the target's work grows with.
struct SlicingCost {
  // The distinct keys of the batch.
  size_t whole = 0;
  // The distinct keys of each slice, added up: those that are written at once, and those that wait.
  size_t parallel = 0;
  size_t serial = 0;
};

// Returns, for each of one table's changes, whether it must wait, and adds to `cost`. `ends` says where each slice ends
// in `changes`, and at most `width` consecutive slices are open at a time. `key` is as in TableView. There must be no
// truncate, and without a key only inserts.
std::vector<bool> find_waiting_changes(std::span<const Change> changes, const std::vector<size_t>& key,
                                       std::span<const size_t> ends, size_t width, SlicingCost& cost);

}  // namespace fanlog
