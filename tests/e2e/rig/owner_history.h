#pragma once

#include <compare>
#include <cstdint>
#include <map>

#include "tests/e2e/rig/row_mover.h"

namespace fanlog::test {

// One state of one row of a RowMover.
struct RowVersion {
  size_t level = 0;
  int64_t id = 0;
  int64_t stamp = 0;

  auto operator<=>(const RowVersion&) const = default;
};

// A bit for each owner, and the bit `kShopOwners` for shops that have none.
using OwnerSet = uint32_t;

// Tells under which owners each version of a row has ever been, if only for a moment within a committed transaction.
// It reads the source's WAL through a slot of its own with test_decoding, and so shares nothing with the origin.
class OwnerHistory {
 public:
  explicit OwnerHistory(const Database& source);

  // Covers what has been committed since the last call.
  std::map<RowVersion, OwnerSet> read(const RowMover& mover);

 private:
  Session session_;
};

}  // namespace fanlog::test
