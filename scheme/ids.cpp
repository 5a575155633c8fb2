#include "scheme/ids.h"

#include <fmt/core.h>

#include "support/bytes.h"
#include "support/crypto.h"

namespace fanlog {

SinkId sink_id(std::string_view name) {
  const Hash hash = hash_of(name);
  return SinkId(ByteReader(view(hash)).big_endian<uint32_t>());
}

std::string to_string(const Position& position) {
  return fmt::format("{:x}/{}/{}", position.epoch, position.frame, position.commit);
}

}  // namespace fanlog
