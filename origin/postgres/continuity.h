#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "origin/postgres/wal/lsn.h"
#include "scheme/ids.h"
#include "support/postgres/connection.h"

// Whether the source still gives every change after the stream's end.
namespace fanlog {

// What an origin remembers of its source, as small files in its folder. Each is empty if there is no such note.
class SourceNotes {
 public:
  explicit SourceNotes(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // The operator's word that the stream may go on from a new slot.
  bool is_torn_down() const { return !read("torn-down").empty(); }
  void set_torn_down() const { write("torn-down", "yes"); }
  // A restored source's log soon grows past the evidence.
  std::string fork() const { return read("forked"); }
  void set_fork(const std::string& evidence) const { write("forked", evidence); }
  std::string publication_version() const { return read("publication"); }
  void set_publication_version(const std::string& version) const { write("publication", version); }
  // For a role swap, the old origin has made its source read-only, and then written its last frame.
  bool is_closed() const { return !read("closed").empty(); }
  void set_closed(bool closed) const { write("closed", closed ? "yes" : ""); }
  std::optional<FrameNumber> last_frame() const;
  void set_last_frame(std::optional<FrameNumber> frame) const {
    write("last-frame", frame ? std::to_string(*frame) : "");
  }
  // The new origin has yet to let applications write.
  bool is_opening() const { return !read("opening").empty(); }
  void set_opening(bool opening) const { write("opening", opening ? "yes" : ""); }

  // See source_server.h.
  std::string lineage() const { return read("timelines"); }
  void set_lineage(const std::string& lineage) const { write("timelines", lineage); }
  std::string loaded_to() const { return read("loaded-to"); }
  void set_loaded_to(const std::string& lsn) const { write("loaded-to", lsn); }

  // The stream goes on from a new slot.
  void forget_gaps() const;

 private:
  std::string read(const char* name) const;
  void write(const char* name, const std::string& text) const;

  std::filesystem::path folder_;
};

// Changes whenever the publication is altered. Empty unless it has every kind of change. Its tables may come and go.
std::string publication_version(pg::Connection& source, const std::string& name);

// Why the slot cannot give every change after `position`; empty if it can, as far as the slot shows.
std::string gap_in_source(pg::Connection& source, const std::string& name, Lsn position, const SourceNotes& notes);

}  // namespace fanlog
