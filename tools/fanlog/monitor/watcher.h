#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "origin/stream/scheme_history.h"
#include "support/runtime/clock.h"
#include "tools/fanlog/monitor/series.h"

namespace fanlog::monitor {

// What an origin last told of its scheme.
struct KnownScheme {
  std::string origin;
  // The history as it was sent, which tells whether it has changed since.
  std::string history;
  std::vector<SchemeStep> steps;
  Catalog catalog;
  Topology topology;
};

// The tree at one moment.
struct Sight {
  TreeStatus status;
  // The key is the stream's name.
  std::map<std::string, std::shared_ptr<const KnownScheme>> schemes;
  Instant taken_at;
  // Why the topology file cannot be used as it is now. It is empty if it can.
  std::string file_error;
};

// Looks at the tree once a second, on a thread of its own, so that the nodes' work does not grow with the number of
// viewers. Any thread may call it.
class Watcher {
 public:
  // Throws a UsageError if the file or the operator's key cannot be read.
  explicit Watcher(std::filesystem::path config);
  ~Watcher();

  // Returns after the first look.
  void start();
  std::shared_ptr<const Sight> latest() const;
  std::vector<Point> points(const StatusRow& row, size_t span) const;

 private:
  struct Contact;

  void follow_file();
  void look();
  std::shared_ptr<const KnownScheme> ask_for_scheme(const std::string& origin,
                                                    std::shared_ptr<const KnownScheme> known);

  std::filesystem::path config_;
  std::filesystem::file_time_type read_version_;
  std::unique_ptr<Contact> contact_;
  std::string file_error_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Sight> latest_;
  // The key is the stream's name and the node's.
  std::map<std::pair<std::string, std::string>, Series> series_;
  std::jthread thread_;
};

}  // namespace fanlog::monitor
