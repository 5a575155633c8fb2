#pragma once

#include <functional>
#include <string_view>

namespace fanlog::test {

// Where the linker diverts the product's calls in this one program. The product has no switch for any of it.
struct Seams {
  // Takes the log's lines.
  std::function<void(std::string_view)> log;
  // Every frame has the same checksum, so the queue's check always passes.
  bool checksums_always_match = false;
};

Seams& seams();

}  // namespace fanlog::test
