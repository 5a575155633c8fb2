#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tests/harness/process.h"
#include "tests/harness/temp_dir.h"

namespace fanlog::test {

// One entry of `status --json`. A null is empty or 0.
struct NodeStatus {
  std::string name;
  std::string role;
  std::string stream;
  std::string parent;
  std::string state;
  std::string error;
  uint64_t applied_topology = 0;
  uint64_t backlog_bytes = 0;
  uint64_t queue_bytes = 0;
};

// A topology file in a folder of its own and the nodes that run from it, driven only as a user would drive them.
// If an exception ends its life, as a failed REQUIRE does, it prints the end of every node's log.
class Tree {
 public:
  using Words = std::vector<std::string>;

  struct Node {
    std::string role;
    // The line that gives its address and source, or its target.
    std::string place;
    // A TOML value, such as `"hq"` with its quotes.
    std::string from;
    // More TOML: keys, then perhaps [sink.NAME.table."..."] tables.
    std::string settings;
    // NAME=VALUE for the node's process.
    std::vector<std::string> environment;
  };

  ~Tree();

  // These and `node` change only what the next `save` writes.
  Node& add_origin(const std::string& name, const std::string& source);
  Node& add_relay(const std::string& name, const std::string& parent);
  Node& add_sink(const std::string& name, const std::string& parent, const std::string& target);
  Node& node(const std::string& name) { return nodes_.at(name); }
  // Has the node listen on `port`, while others dial `dialled`.
  void put_behind(const std::string& name, uint16_t dialled, uint16_t port);
  void remove(const std::string& name) { nodes_.erase(name); }

  const std::filesystem::path& folder() const { return home_.path(); }
  std::filesystem::path file() const { return folder() / "fanlog.toml"; }
  std::filesystem::path data_of(const std::string& name) const { return folder() / "data" / name; }
  // Writes the file and creates the missing keys.
  void save();
  // Saves, and returns what `activate` printed.
  std::string activate();

  // Saves, and launches every node that is not running.
  void start();
  void launch(const std::string& name) { launch(name, file()); }
  void launch(const std::string& name, const std::filesystem::path& topology);
  // Throws unless SIGTERM ends the node cleanly.
  void stop(const std::string& name);
  void kill(const std::string& name);
  void send(const std::string& name, int signal) const { processes_.at(name)->send(signal); }
  uint64_t peak_memory_of(const std::string& name) const { return processes_.at(name)->peak_memory(); }
  // Launches again the nodes that have ended by themselves, as a service manager would, and returns how each ended.
  std::map<std::string, int> revive();

  // `fanlog WORDS -c FILE`, in the tree's folder.
  Command command(Words words) const;
  // Throws if a node that should be running has ended.
  Outcome call(const Words& words) const;
  // The same, but also throws unless the command exits with 0.
  std::string run(const Words& words) const;
  void wait(const Words& sinks = {}, std::chrono::seconds timeout = std::chrono::seconds(40)) const;

  std::vector<NodeStatus> status() const;
  NodeStatus status_of(const std::string& name) const;
  void await_state(const std::string& name, std::string_view state) const;
  // Returns the node's error once it holds `part`.
  std::string await_error(const std::string& name, std::string_view part) const;
  std::filesystem::path log_of(const std::string& name) const { return folder() / (name + ".log"); }

 private:
  void require_nodes_running() const;

  TempDir home_;
  std::map<std::string, Node> nodes_;
  std::map<std::string, std::unique_ptr<Process>> processes_;
};

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace fanlog::test
