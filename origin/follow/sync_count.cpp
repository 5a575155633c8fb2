#include "origin/follow/sync_count.h"

#include "support/bytes.h"
#include "support/error.h"
#include "support/log.h"
#include "support/runtime/runtime.h"

namespace fanlog {

uint64_t SyncCount::read() const {
  const std::string bytes = runtime().disk().read_file(path_).value_or("");
  return bytes.size() == sizeof(uint64_t) ? ByteReader(bytes).big_endian<uint64_t>() : 0;
}

void SyncCount::write(uint64_t syncs) try {
  if (!file_) file_ = runtime().disk().create(path_);
  std::string bytes;
  put_big_endian(bytes, syncs);
  file_->write(0, bytes);
} catch (const Error& failure) {
  // A count that stays too low does no harm, so a full disk need not stop capture here.
  log::debug("{}", failure.what());
}

}  // namespace fanlog
