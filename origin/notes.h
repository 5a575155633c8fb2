#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "scheme/ids.h"

namespace fanlog {

// What an origin must remember across a restart, as one small file a fact in its folder. A note survives a power cut
// once its setter has returned. A connector derives from this class for notes of its own.
class OriginNotes {
 public:
  explicit OriginNotes(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Whether the operator has run `fanlog teardown`, and so allowed the stream to go on past a gap.
  bool is_torn_down() const { return !read("torn-down").empty(); }
  // This also ends a role swap.
  void set_torn_down() const;
  // Why the source is known to have another history, or empty. It is stored because the evidence does not last: a
  // restored source's log soon grows past the stream's end.
  std::string fork() const { return read("forked"); }
  void set_fork(const std::string& evidence) const { write("forked", evidence); }
  // Clears the notes of a teardown and of a fork, when the stream goes on from a source that was set up anew.
  void forget_gaps() const;

  // In a role swap, the old origin first closes its source to writes, and then writes its last frame.
  bool is_closed() const { return !read("closed").empty(); }
  void set_closed(bool closed) const { write("closed", closed ? "yes" : ""); }
  std::optional<FrameNumber> last_frame() const;
  void set_last_frame(std::optional<FrameNumber> frame) const;
  // Whether the new origin has yet to let applications write.
  bool is_opening() const { return !read("opening").empty(); }
  void set_opening(bool opening) const { write("opening", opening ? "yes" : ""); }
  // The heads of a ledger of writes that the source has yet to be given, or empty. See origin/writes/ledger.h.
  std::string ledger_heads() const { return read("ledger-heads"); }
  void set_ledger_heads(const std::string& heads) const { write("ledger-heads", heads); }

 protected:
  // Empty if there is no such note.
  std::string read(const char* name) const;
  void write(const char* name, const std::string& text) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace fanlog
