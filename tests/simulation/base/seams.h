#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "support/log.h"

namespace fanlog::test {

// Where the linker diverts the product's calls in this one program. The product has no switch for any of it.
struct Seams {
  // Takes the log's lines.
  std::function<void(log::Level, std::string_view)> log;
  // Called until a mutex that is taken becomes free. Blocking would also stop the fiber that holds it.
  std::function<void()> wait_for_a_mutex;
  // Every frame has the same checksum, so the queue's check always passes.
  bool checksums_always_match = false;
};

Seams& seams();

// Makes libsodium's random bytes, which go into nonces and the keys of sealed sections, follow from the seed.
void seed_libsodium(uint32_t seed);

}  // namespace fanlog::test
