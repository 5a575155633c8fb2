#include "tools/fanlog/check/host_check.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "relay/queue/disk_reserve.h"
#include "support/error.h"
#include "support/text/text.h"
#include "support/text/units.h"
#include "topology/document.h"
#include "topology/keys.h"

namespace fanlog {
namespace {

namespace fs = std::filesystem;

std::string key_obstacle(const TopologyFile& file, const NodeSpec& node) {
  if (!node.key || read_secret_key(file.keys_dir, node.name).public_key() == *node.key) return "";
  return fmt::format(
      "{0}.pub in {1} does not belong to {0}.key, so other nodes would refuse this one. Remove {0}.pub, run `fanlog "
      "keys {0}`, and copy the new one to the other hosts",
      node.name, file.keys_dir.string());
}

// A node that once ran as root has left files that its own user cannot change.
std::string foreign_file_obstacle(const fs::path& folder) {
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (::access(entry->path().c_str(), R_OK | W_OK) == 0 || errno == ENOENT) continue;
    return fmt::format(
        "this user cannot change {}. Run this as the node's user, or give that user all of {} with chown -R",
        entry->path().string(), folder.string());
  }
  return "";
}

// The node makes the folder and those above it. `key` is the setting that names it.
std::string folder_obstacle(const fs::path& folder, std::string_view key) {
  std::error_code ignored;
  fs::path nearest = folder;
  while (!fs::exists(fs::symlink_status(nearest, ignored)) && nearest.has_relative_path())
    nearest = nearest.parent_path();
  if (!fs::is_directory(nearest, ignored)) {
    return fmt::format("{} is no folder. Move it away, or choose another `{}`", nearest.string(), key);
  }
  if (::access(nearest.c_str(), W_OK | X_OK) != 0) {
    return fmt::format("cannot write in {}: {}. Let the node's user write there, or choose another `{}`",
                       nearest.string(), std::generic_category().message(errno), key);
  }
  if (const auto space = real_file_system().space(nearest); space && space->free <= disk_reserve(*space)) {
    return fmt::format(
        "the disk of {} has {} free, and a queue leaves {} of it unused. Make room, or choose another `{}`",
        nearest.string(), format_size(space->free), format_size(disk_reserve(*space)), key);
  }
  return foreign_file_obstacle(folder);
}

std::string stored_topology_obstacle(const fs::path& path) {
  try {
    if (const auto document = real_file_system().read_file(path)) read_document(*document);
    return "";
  } catch (const Error& flaw) {
    return fmt::format("{}: {}. Copy that file from another node's folder", path.string(), flaw.what());
  }
}

// Returns why the address cannot be bound, or nothing if it can. The socket never listens, so a node that binds the
// port at the same moment still gets it.
std::string bind_failure(const Address& address) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int code = ::getaddrinfo(address.host == "*" ? nullptr : address.host.c_str(),
                                 std::to_string(address.port).c_str(), &hints, &first);
  if (code != 0) return ::gai_strerror(code);
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> found(first, ::freeaddrinfo);
  // A node takes a name's IPv4 address if it has one.
  const addrinfo* chosen = first;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = first;
  const int probe = ::socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return std::generic_category().message(errno);
  const int on = 1;
  ::setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const int failure = ::bind(probe, chosen->ai_addr, chosen->ai_addrlen) == 0 ? 0 : errno;
  ::close(probe);
  return failure == 0 ? "" : std::generic_category().message(failure);
}

std::string port_obstacle(const LocalSettings& local, const fs::path& folder) {
  if (!local.listen) return "";
  std::vector<Address> addresses = local.spare_listens;
  addresses.insert(addresses.begin(), *local.listen);
  std::vector<std::string> failures;
  for (const Address& address : addresses) {
    const std::string failure = bind_failure(address);
    if (failure.empty()) return "";
    failures.push_back(fmt::format("{}: {}", address.text(), failure));
  }
  // The node itself may have the port. It locks its folder first.
  if (const std::unique_ptr<File> lock = real_file_system().open(folder / "lock"); lock && !lock->try_lock()) return "";
  return fmt::format("cannot listen at {}. Stop the program that has the port, or correct `address` or `listen`",
                     join(failures, "; "));
}

}  // namespace

std::vector<std::string> find_host_obstacles(const TopologyFile& file, const std::string& node, bool answers) {
  const NodeSpec& spec = file.topology.node(node);
  const fs::path folder = file.node_dir(node);
  std::vector<std::string> found{folder_obstacle(folder, "data_dir")};
  if (found.back().empty()) {
    found.push_back(stored_topology_obstacle(folder / "topology"));
    if (!answers) found.push_back(port_obstacle(file.local.at(node), folder));
  }
  if (!spec.queue.archive.empty()) {
    found.push_back(folder_obstacle(file.path.parent_path() / spec.queue.archive / node, "archive"));
  }
  found.push_back(key_obstacle(file, spec));
  std::erase(found, "");
  return found;
}

}  // namespace fanlog
