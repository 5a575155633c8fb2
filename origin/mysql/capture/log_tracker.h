#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "origin/markers.h"
#include "origin/mysql/capture/server_log.h"
#include "origin/mysql/capture/xa_history.h"
#include "origin/notes.h"
#include "scheme/definition.h"

namespace fanlog::mysql_source {

// Where capture meets the other sessions: which server it reads, how far it has come, and what waits for it to come
// further. Any thread may use it.
class LogTracker {
 public:
  struct Choice {
    // An index into the URL's hosts.
    size_t host = 0;
    Numbering numbering;
    // Where the log ended when capture connected.
    BinlogPlace log_end;
  };

  struct Progress {
    // No sink is further on than this. The lane's committed scheme may still be that of an earlier place.
    SourcePosition position;
    BinlogPlace committed;
    // The oldest place that a restart would have to read, and a time no later than that at which the server wrote it.
    BinlogPlace needed;
    int64_t needed_time = 0;
    bool is_held_by_xa = false;
  };

  explicit LogTracker(std::filesystem::path folder);

  void set_kind(SourceKind kind) { kind_ = kind; }
  SourceKind kind() const { return kind_; }

  // Markers are dropped if the numbering is a new one.
  void choose(const Choice& choice);
  // Throws Unavailable if there is none.
  Choice choice() const;
  uint64_t moves() const { return moves_; }
  // Withdraws the choice, and returns the tables of which loads have read what lies beyond `place`.
  std::vector<TableId> leave(BinlogPlace place);

  // Capture calls this before it commits at `position`, so that no sink is ever further on.
  void set_progress(const SourcePosition& position, BinlogPlace needed, int64_t needed_time, bool is_held_by_xa);
  void set_committed(BinlogPlace place);
  Progress progress() const;
  void set_synced(BinlogPlace place);

  // These two throw Unavailable if the place is of a former server.
  void add_marker(BinlogPlace place, MarkerId id);
  void note_read(TableId table, BinlogPlace anchor);
  // Takes the next marker that lies at or before `place`.
  std::optional<MarkerId> take_marker(BinlogPlace place);

  XaHistory& xa_history() { return xa_history_; }

 private:
  // The file `read-ahead` has a line for each table: its id and the place.
  class Notes : public OriginNotes {
   public:
    using OriginNotes::OriginNotes;

    std::map<TableId, BinlogPlace> reads_ahead() const;
    void set_reads_ahead(const std::map<TableId, BinlogPlace>& reads) const;
  };

  void require_chosen(BinlogPlace place) const;

  std::atomic<SourceKind> kind_ = SourceKind::Mysql;
  std::atomic<uint64_t> moves_ = 0;
  std::atomic<bool> has_markers_ = false;
  XaHistory xa_history_;

  // A load holds this while it writes the note, so that it does not hold up capture. It is taken before `mutex_`.
  std::mutex notes_mutex_;
  const Notes notes_;

  mutable std::mutex mutex_;
  std::optional<Choice> choice_;
  std::optional<Numbering> last_numbering_;
  Progress progress_;
  BinlogPlace synced_;
  std::multimap<BinlogPlace, MarkerId> markers_;
};

}  // namespace fanlog::mysql_source
