#include "topology/small_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "support/error.h"
#include "support/file_system.h"
#include "support/units.h"

namespace fanlog {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using OpenFile = std::unique_ptr<std::FILE, CloseFile>;

std::string last_failure() { return std::generic_category().message(errno); }

}  // namespace

std::optional<std::string> read_small_file(const std::filesystem::path& path, size_t limit) {
  const OpenFile file(std::fopen(path.c_str(), "rbe"));
  if (!file && errno == ENOENT) return std::nullopt;
  if (!file) throw UsageError("cannot read {}: {}", path.string(), last_failure());
  std::string bytes;
  std::array<char, 4096> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    if (bytes.size() + count > limit) {
      throw UsageError("{} is larger than the limit of {}. Is it the right file?", path.string(), format_size(limit));
    }
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) throw UsageError("cannot read {}: {}", path.string(), last_failure());
  return bytes;
}

bool create_small_file(const std::filesystem::path& path, std::string_view bytes, std::filesystem::perms mode) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, static_cast<mode_t>(mode));
  if (descriptor < 0 && errno == EEXIST) return false;
  if (descriptor < 0) throw_errno("cannot create " + path.string());
  const OpenFile file(::fdopen(descriptor, "wb"));
  if (file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() && std::fflush(file.get()) == 0 &&
      ::fsync(descriptor) == 0) {
    real_file_system().sync_folder(path.has_parent_path() ? path.parent_path() : ".");
    return true;
  }
  const std::string reason = last_failure();
  ::unlink(path.c_str());
  throw Error("cannot write {}: {}", path.string(), reason);
}

}  // namespace fanlog
