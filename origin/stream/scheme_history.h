#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "origin/stream/stream_scheme.h"

namespace fanlog {

// One transaction that changed definitions or rules, told for people.
struct SchemeStep {
  // When the origin put it into the stream, in microseconds since 1970.
  int64_t time = 0;
  // A node whose position is at least this has reached it.
  FrameNumber position = 0;
  // The version of the topology that it activates, or 0 if it only changes definitions.
  uint64_t version = 0;
  std::vector<std::string> lines;
};

// Tells people what became of one object, in the source's own words, or gives an empty text if nothing that they would
// call a change did. The first argument is null for a new object, and the second for a dropped one.
using ChangeText = std::function<std::string(const Definition*, const Definition*)>;

// Throws an Error if the bytes are malformed.
std::vector<SchemeStep> decode_history(std::string_view bytes);

// A stream's latest steps, oldest first. Replication never depends on them, so a file that is lost or damaged only
// shortens the history. Any thread may use it.
class SchemeHistory {
 public:
  // Without a `change_text`, it tells only of changes of the topology.
  SchemeHistory(std::filesystem::path path, ChangeText change_text)
      : path_(std::move(path)), change_text_(std::move(change_text)) {}
  ~SchemeHistory() { save(); }

  // Leaves out the steps beyond `position`, which the queue has lost.
  void load(FrameNumber position);
  // Does nothing if no step is new. Only the thread that notes steps may call it.
  void save();
  // Does nothing if the two schemes are alike.
  void note(const StreamScheme& before, const StreamScheme& after, FrameNumber position);
  std::string encode() const;

 private:
  std::filesystem::path path_;
  ChangeText change_text_;
  bool is_saved_ = true;
  mutable std::mutex mutex_;
  std::vector<SchemeStep> steps_;
};

}  // namespace fanlog
