#pragma once

#include <filesystem>
#include <optional>
#include <thread>

#include "relay/node/node.h"

// A node tells its status through a socket in its folder. That needs no address, link or key, so it works on a host
// that is cut off. Only the folder's owner can ask.
namespace fanlog {

class LocalStatus {
 public:
  // Logs a warning and does nothing more if the folder cannot hold a socket.
  LocalStatus(const Node& node, std::string name, const std::filesystem::path& folder);

 private:
  std::jthread thread_;
};

// Returns nothing if no node runs in the folder, or if it belongs to another user.
std::optional<ControlReply> ask_local_status(const std::filesystem::path& folder);

}  // namespace fanlog
