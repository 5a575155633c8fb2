#pragma once

#include <cstdint>
#include <string_view>

#include "support/crypto.h"

namespace fanlog {

// BLAKE2b under a secret key.
Hash keyed_hash(const Bytes32& key, std::string_view bytes);

// SipHash-2-4 under the first half of a secret key. It is several times faster on a few bytes.
uint64_t keyed_short_hash(const Bytes32& key, std::string_view bytes);

}  // namespace fanlog
