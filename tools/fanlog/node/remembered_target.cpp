#include "tools/fanlog/node/remembered_target.h"

#include "support/log.h"
#include "support/runtime/file_system.h"
#include "topology/settings/variables.h"

namespace fanlog {
namespace {

// The file has the stream's name on its first line, and the target after that.
constexpr const char* kRememberedTargetName = "target";

}  // namespace

// A full disk must not keep the node from starting.
void remember_target(const TopologyFile& file, const std::string& node) try {
  FileSystem& disk = real_file_system();
  const std::filesystem::path path = file.node_dir(node) / kRememberedTargetName;
  const NodeSpec& spec = file.topology.node(node);
  if (spec.role != Role::Sink) return disk.remove(path);
  const std::string& target = file.local.at(node).database;
  const std::string text = spec.stream() + '\n' + (holds_password(target) ? "" : target);
  if (disk.read_file(path) != text) disk.replace_file(path, text);
} catch (const Error& failure) {
  log::warning("cannot note the target for `fanlog teardown`: {}", failure.what());
}

std::optional<RememberedTarget> recall_target(const std::filesystem::path& folder) {
  const std::string text = real_file_system().read_file(folder / kRememberedTargetName).value_or("");
  const size_t end = text.find('\n');
  if (end == std::string::npos) return std::nullopt;
  return RememberedTarget{text.substr(0, end), text.substr(end + 1)};
}

}  // namespace fanlog
