#include "sink/sqlite/sink_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "scheme/ids.h"
#include "support/error.h"

namespace fanlog::sqlite {
namespace {

bool is_unlinked(int descriptor) {
  struct stat status {};
  return ::fstat(descriptor, &status) == 0 && status.st_nlink == 0;
}

}  // namespace

SinkLock::SinkLock(const std::string& database_path, const std::string& sink) {
  std::error_code failure;
  const std::string real_path = std::filesystem::weakly_canonical(database_path, failure);
  path_ = fmt::format("{}-fanlog-{:08x}.lock", failure ? database_path : real_path, sink_id(sink));
  descriptor_ = ::open(path_.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
  if (descriptor_ < 0) {
    throw Unavailable(Remedy("Create its folder, and let this user write there"), "cannot create a file beside {}: {}",
                      database_path, std::generic_category().message(errno));
  }
  // The last holder may have removed the file between our open and our lock.
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 || is_unlinked(descriptor_)) {
    ::close(descriptor_);
    throw Unavailable(Remedy("Stop it first"), "sink {} is already running on {}", sink, database_path);
  }
}

SinkLock::~SinkLock() {
  if (!is_unlinked(descriptor_)) ::unlink(path_.c_str());
  ::close(descriptor_);
}

}  // namespace fanlog::sqlite
