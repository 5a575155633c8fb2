#pragma once

#include <string_view>

// How the keys in the store begin.
namespace fanlog::store_keys {

// One key for each index.
constexpr char kDescriptions = 'd';
// The one key of `FollowState::dormant`.
constexpr std::string_view kDormant = "e";
// The parents that wait for their transaction's end. The key that sorts next always exists, so a search here never has
// to pass over erased keys of another kind.
constexpr char kDeferredParents = 'g';
// The one key with the store's format, the bounds of its undo log, and the count of its syncs.
constexpr std::string_view kHead = "h";
// The rows and the journal of each index.
constexpr char kContents = 'i';
constexpr char kUndoLog = 'u';

}  // namespace fanlog::store_keys
