#pragma once

#include "scheme/frames/section.h"
#include "scheme/rules/shape.h"

namespace fanlog {

// The side of a target that passes changes on instead of keeping rows. It takes the place of `Target::apply`, under
// the same rules for transactions and exceptions.
class Feed {
 public:
  virtual ~Feed() = default;

  // Changes come in the source's order. `position` is where their transaction begins.
  virtual void publish(const TableView& view, const Position& position, const Commit& commit, const Change& change) = 0;
  // Returns when all so far has been accepted, so that a refusal is thrown here and not by the commit.
  virtual void await_delivery() = 0;
};

}  // namespace fanlog
