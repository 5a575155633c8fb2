#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "origin/context.h"
#include "origin/load/table_reader.h"
#include "origin/markers.h"
#include "origin/stream/masked_scheme.h"
#include "origin/swap/swap_sessions.h"
#include "relay/control/report.h"

// All that an origin needs of a database. The engine in origin/ decides what goes into the stream and when; a connector
// such as origin/postgres/ implements these classes and only talks to its database.
//
// A `Source` is shared by the origin's threads. Each thread asks it for a session of its own, which no other touches.
// Any call may throw: Unavailable if waiting may be all that is needed, and another Error if not. The engine then shows
// the trouble in the node's report and tries again. A session's calls end soon after a stop, by throwing Unavailable.
namespace fanlog {

class WriteSession;

// What the source remembers of an origin. For PostgreSQL, that is a replication slot.
struct LogReservation {
  // The source has been told that it may forget its log before this.
  SourcePosition position;
  // What `Source::recovery_note` would be if the source had been set up as it is now.
  std::string recovery_note;
  // The source remembers nothing of its readers, so the origin may as well be new. It then asks its children for their
  // frames only briefly.
  bool is_presumed = false;
};

// The capture thread's connection. While it lives, no other process can capture as this origin.
class CaptureSession {
 public:
  // Called with the reason whenever a step has to be tried again. It pauses, and throws on a stop.
  using Wait = std::function<void(const std::string& reason)>;

  virtual ~CaptureSession() = default;

  // Tells this database from any other.
  virtual std::string identity() = 0;
  // Nothing if the source has not been set up for this origin.
  virtual std::optional<LogReservation> find_reservation() = 0;
  // Makes what is missing for capturing the tables that `rules` keep, and returns the position from which it can.
  virtual SourcePosition set_up(const Rules& rules, const Wait& wait) = 0;
  // Takes back what `Source::recovery_note` gave, after the origin's folder was lost.
  virtual void restore(const std::string& /*recovery_note*/) {}

  // Why the source cannot give every change after `position`, or empty if it can.
  virtual std::string find_gap(const SourcePosition& position) = 0;

  // Reads the log into the live lane, from the lane's own position, and returns on a stop, or between transactions
  // to be given a new session. After an exception the engine aborts the transaction that was left open. An
  // implementation must:
  //  - write each transaction with `lane().begin`, `router(table).route` and `commit`, and DDL with `put_event`;
  //  - call `Markers::reach` after the commit of a transaction that holds a marker;
  //  - wait while the queue has no room for the live lane;
  //  - call `status.set_progress` at once and from time to time, as the other threads do nothing before;
  //  - let the source forget only what `sync` has returned and `quorum.pass` has let through.
  virtual void capture(const CaptureOutput& output) = 0;

  // Null if a sink's database of this kind cannot become the source.
  virtual PromotionSession* promotion() { return nullptr; }
};

struct SourceHealth {
  std::vector<std::string> warnings;
  std::optional<RetainedLog> retained_log;
};

// The coordinator's view of the source. It outlives its connection, which it makes whenever a call needs one.
//
// It brings into the stream, at markers, the definitions that the log does not tell of. A new stream has none, and gets
// all of them from the first scan. See `StreamScheme::after_reading`.
class SourceWatch : public MarkerWriter {
 public:
  // Scans count from 1. The first needs no asking.
  using ScanNumber = uint64_t;

  // Called after any exception.
  virtual void disconnect() = 0;
  // Called when the markers that were under way may have been lost.
  virtual void start_over() = 0;

  // Has a scan of the catalog begin soon, and returns its number.
  virtual ScanNumber ask_for_scan() = 0;
  // Whether the stream has every definition that the source had committed when that scan began.
  virtual bool has_settled(ScanNumber scan) const = 0;
  // Does what is due for the scans. It returns false if it has started over, so that scans must be asked for again.
  virtual bool follow_catalog() = 0;

  // Does what is due to make the source log all that the rules in `scheme` need, such as new tables and old rows.
  virtual void follow_rules(const std::shared_ptr<const StreamScheme>& /*scheme*/) {}
  // Whether the table's changes are not being logged yet, so that its load has to wait.
  virtual bool withholds(const Table& /*table*/) const { return false; }

  // Whether it has work under way that wakes nobody when it ends.
  virtual bool is_busy() const = 0;
  // Their keys are the stream's.
  virtual std::vector<SequenceValue> read_sequences() { return {}; }
  virtual SourceHealth inspect() { return {}; }
};

enum class ReadPurpose : uint8_t { Load, Audit };

// The connections of one load or audit. It can write a marker while one of a load's readers is open.
class ReadSession : public MarkerWriter {
 public:
  // Which transactions a read would see if it began now.
  virtual Snapshot current_snapshot() = 0;
  // The engine waits for the commits in RecentCommits to become visible. This waits for those that the list may lack,
  // whose ids are below `listed_from`.
  virtual void await_unlisted_commits(TransactionId /*listed_from*/) {}
  // Names those of `transactions` that have not ended, as the operator would look for them. Empty if it cannot.
  virtual std::string describe_transactions(const std::vector<TransactionId>& /*transactions*/) { return {}; }
  // `table` must outlive the reader, and only one reader may be open.
  virtual std::unique_ptr<TableReader> read_table(const Table& table, ReadOptions options) = 0;

  // A load asks this before it reads. It is false if the table's changes are about to be captured, and throws an Error
  // with the remedy if they cannot be.
  virtual bool is_captured(const Table& /*table*/) { return true; }
  // A load calls this once a range has begun. It throws Unavailable if the range saw DDL that the stream may lack.
  virtual void require_current_definition(TableId /*table*/) {}
  // A load calls this before it sends rows that may be newer than all that capture has read.
  virtual void note_read(const SourcePosition& /*anchor*/) {}

  // Makes the session fit for use again, after the source has refused a read.
  virtual void reset() = 0;
  // What the operator can do to let the origin read the table, or empty if that is not known.
  virtual std::string remedy_for_refusal(const Table& /*table*/) { return {}; }
  // A position after all that the source has committed.
  virtual SourcePosition log_end() = 0;
};

struct SourceTraits {
  // It goes into the stream with each epoch. The source must give its definitions the same one.
  SourceDialect dialect;
  // The database's own word for a LogReservation, for messages.
  std::string reservation_name;
  // It words the lines of the monitor's timeline, which without it has only the changes of the topology.
  ChangeText change_text;
  // Without it, a sink gets no native definition of a table that it masks.
  NativeMasker mask_native;
  // Whether it has a WriteSession. A sink's `writes` is refused otherwise.
  bool takes_writes = false;
};

// Any thread may call it. The `origin` that it is given outlives the session.
class Source {
 public:
  virtual ~Source() = default;

  virtual SourceTraits traits() const = 0;
  // Spells a position as the database's own tools do.
  virtual std::string position_text(const SourcePosition& position) const = 0;
  // Says what the origin does to a table when a rule needs its old rows, such as "sets ... of TABLE to ...".
  virtual std::string old_rows_action(const Table& table) const = 0;

  // Throws an Error with the remedy if the database is not fit to be a source.
  virtual std::unique_ptr<CaptureSession> connect_for_capture(const OriginContext& origin, std::stop_token stop) = 0;
  virtual std::unique_ptr<SourceWatch> watch(const OriginContext& origin, std::stop_token stop) = 0;
  virtual std::unique_ptr<ReadSession> connect_for_reading(const OriginContext& origin, ReadPurpose purpose,
                                                           std::stop_token stop) = 0;
  // Null if this kind of source cannot take part in a role swap.
  virtual std::unique_ptr<DemotionSession> connect_for_demotion(std::stop_token /*stop*/) { return nullptr; }
  // A source that `takes_writes` overrides this, which otherwise throws. See origin/writes/write_session.h.
  virtual std::unique_ptr<WriteSession> connect_for_writing(const OriginContext& origin, std::stop_token stop);

  // Counts the moves to another server, after each of which a marker that was written before may never come back.
  virtual uint64_t moves() const { return 0; }
  // What the connector keeps in the origin's folder and could not find out again. The children keep a copy of it.
  virtual std::string recovery_note() const { return {}; }
};

}  // namespace fanlog
