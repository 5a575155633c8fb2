#pragma once

#include <string>
#include <string_view>

#include "support/bytes.h"
#include "support/crypto.h"

namespace fanlog::pg {

// Stands for any text in the name of one of the sink's own objects. Every release must work out the same one.
inline std::string short_hash(std::string_view bytes) {
  const Hash hash = hash_of(bytes);
  return to_hex(view(hash).substr(0, 7));
}

}  // namespace fanlog::pg
