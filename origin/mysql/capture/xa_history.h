#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "scheme/binlog_position.h"

namespace fanlog::mysql_source {

// What a server said just before a snapshot began.
struct XaWindow {
  // The log had come this far.
  BinlogPlace from;
  // After that, these transactions were still prepared. They are spelt as by `xid_text`.
  std::set<std::string> prepared;
};

// The latest XA statements that capture has read. MariaDB counts an XA COMMIT into a snapshot's place as soon as it has
// logged it, and shows its rows only later, so a read asks here whether its snapshot may lack some. Any thread may use
// it.
class XaHistory {
 public:
  enum class Step : uint8_t { Prepare, Commit };

  // `place` is where the statement's group begins.
  void note(Step step, std::string xid, BinlogPlace place);
  // The first XA COMMIT before `seen` that the snapshot may have missed. Capture must have passed `seen`.
  std::optional<BinlogPlace> first_doubtful_commit(const XaWindow& window, BinlogPlace seen) const;

 private:
  struct Entry {
    Step step = Step::Prepare;
    std::string xid;
    BinlogPlace place;
  };

  mutable std::mutex mutex_;
  std::deque<Entry> entries_;
};

}  // namespace fanlog::mysql_source
