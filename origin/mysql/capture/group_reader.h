#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "origin/mysql/binlog/group_events.h"
#include "origin/mysql/capture/change_writer.h"
#include "origin/mysql/capture/log_cursor.h"
#include "origin/mysql/capture/log_progress.h"
#include "scheme/frames/section.h"

namespace fanlog::mysql_source {

// Turns the events of a dump into the live lane's transactions. The log has whole groups in the order of their commits,
// so rows go out as they come, and only those that may yet be undone are held back. It does no I/O with the source.
class GroupReader {
 public:
  struct Parts {
    LiveWriter& live;
    LogCatalog& catalog;
    Charsets& charsets;
    LogTracker& tracker;
    Markers& markers;
    // Where held events may lie.
    std::filesystem::path folder;
    // Called after each event that was unpacked or held back, as one event of the dump may stand for any number of
    // those. It waits for room in the queue.
    std::function<void()> pace;
  };

  GroupReader(Parts parts, const StreamPosition& start);

  // Throws Unfollowable at an event whose effect is not known. Only `skip` may then be called.
  void read(const LogEvent& event, const LogFormat& format);
  // Carries out the markers that the stream has come to, unless a group is open.
  void reach_markers();

  bool is_in_group() const { return group_.has_value(); }
  const StreamPosition& position() const { return progress_.at(); }
  // How far the log is read, which may be within a group.
  BinlogPlace read_to() const { return std::max(cursor_.end(), position().place); }
  // Such as "binlog.000007:1204 (0-1-95)".
  std::string describe_place() const;

  // Passes over the group or the event that could not be followed, and has every table read anew. The lane must have no
  // open transaction, and the dump must begin again afterwards.
  void skip();

 private:
  struct Group {
    GroupStart start;
    Landmark landmark;
    // The stream has it already, so the lane has no transaction for it.
    bool is_repeat = false;
    std::unique_ptr<HeldEvents> held;
  };

  void dispatch(const LogEvent& event);
  void read_in_group(const LogEvent& event);
  void begin_group(const LogEvent& event);
  void begin_file(const LogEvent& event);
  void read_statement(const LogEvent& event);
  void decide_xa(std::string_view xid, bool commits);
  void prepare_xa(const LogEvent& event);
  HeldEvents& hold();
  void write(const LogEvent& event);
  void replay(HeldEvents& events);
  void commit_group();
  void undo_group();
  void end_group();

  Parts parts_;
  LiveWriter& live_;
  LogCursor cursor_;
  LogProgress progress_;
  ChangeWriter writer_;
  LogFormat format_;
  std::optional<Group> group_;
  std::string gtid_text_;
  Commit commit_;
};

}  // namespace fanlog::mysql_source
