#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "origin/load/recent_commits.h"
#include "origin/markers.h"
#include "origin/postgres/catalog/id_map.h"
#include "origin/postgres/catalog/look_ahead.h"
#include "origin/postgres/wal/lsn.h"
#include "origin/postgres/watch/catalog_journal.h"
#include "origin/stream/live_writer.h"
#include "support/error.h"

namespace fanlog::pg_source {

// The source's log is not the one that the lane was read from.
class ForkedLog : public Error {
 public:
  using Error::Error;
};

// What the decoder needs to follow DDL that no event tells of in time. See catalog/look_ahead.h.
struct CatalogAccess {
  std::string publication;
  CatalogJournal& journal;
  const std::atomic<bool>& polls;
  // A connection that is free for questions.
  std::function<pg::Connection&()> source;
  // Takes the note that a WriteSession left in the open transaction.
  std::function<void(std::string_view)> take_write_note = [](std::string_view) {};
};

// Turns the messages of the pgoutput plugin into the live lane. It passes over transactions that the
// lane has already.
class PgOutput {
 public:
  struct Relation {
    struct Field {
      bool in_identity = false;
      // False for a generated column, which the stream leaves out.
      bool is_sent = true;
    };

    catalog::RowShape shape;
    // There is one for each field of the shape.
    std::vector<Field> fields;
    bool is_fanlogs = false;
    bool holds_events = false;
    // The `LiveWriter::generation` in which `router` was looked up.
    uint64_t generation = 0;
    // Null if nobody gets its rows.
    TableRouter* router = nullptr;
    // Whether its definition has been compared with the source's since the relation message.
    bool has_looked_ahead = false;
    // Where DDL last gave its values another text, as by renaming an enum's label.
    Lsn text_changed_at = 0;
    // Without event triggers, its columns' types are watched. They had this stamp after the commits up to that
    // position.
    bool watches_types = false;
    std::string type_stamp;
    Lsn types_seen_to = 0;
  };

  using Relations = std::unordered_map<uint32_t, Relation>;

  // `recent_transaction` is any 64-bit id of about this time, as messages hold only the low half of theirs.
  PgOutput(LiveWriter& live, Markers& markers, RecentCommits& recent, TransactionId recent_transaction,
           CatalogAccess access)
      : live_(live),
        markers_(markers),
        recent_(recent),
        access_(std::move(access)),
        ids_(live.scheme().source_ids),
        transaction_(recent_transaction) {}

  // The next messages start at the slot's position. What they repeat of the lane must be the same history.
  void resume_at(Lsn confirmed);
  void read(std::string_view message);
  void read(uint8_t kind, ByteReader reader);
  // Puts a message of an open transaction, which has descriptions of its own, into the lane early. Returns false if the
  // message needs an event or a marker, and so its transaction must wait for its commit.
  bool read_early(uint8_t kind, ByteReader message, Relations& described);
  // `begin` and `commit` are the bodies of the messages that the transaction would have had. Returns false if it must
  // go in order.
  bool commit_early(ByteReader begin, ByteReader commit, bool has_rows);
  // Begins a transaction that the source streamed while it was open, and that must now go in commit order. One without
  // rows is not used to check the history, because whether the source sends it at all differs from read to read.
  void begin_replay(ByteReader begin, bool has_rows);
  void read_replayed(uint8_t kind, ByteReader message, Relations& described);
  // Notes where the row of the next message is in the log.
  void note_row(Lsn lsn) { first_row_ = first_row_ == 0 ? lsn : first_row_; }
  // Whether a transaction whose first row is at this position began writing before DDL changed how values print, so
  // that its rows may have the old text.
  bool is_before_text_change(Lsn first_row) const { return first_row != 0 && first_row < last_text_change_; }
  TransactionId widen(uint32_t transaction) const;
  // Call it between transactions, when the source has sent every commit before `lsn`.
  void advance(Lsn lsn);
  bool is_checking_history() const { return awaited_commit_ != 0; }
  bool in_transaction() const { return in_transaction_; }

 private:
  Lsn position() const { return to_lsn(live_.lane().source_position()); }
  void require_same_history(bool same) const;
  Commit read_begin(ByteReader message);
  void begin(ByteReader message, bool is_in_every_read);
  SourcePosition position_after(Lsn end, bool is_in_every_read) const;
  void commit(ByteReader message);
  void describe(ByteReader message);
  void refuse_if_early() const;
  void change(Operation operation, ByteReader message);
  void truncate(ByteReader message);
  void read_message(ByteReader message);
  void scheme_event(std::string_view text);

  Relation& relation(uint32_t oid);
  void bind(uint32_t oid, Relation& relation);
  void look_ahead(const Definition& table, Relation& relation);
  void watch_types(uint32_t oid, Relation& relation);
  void put_scheme_change(const SchemeChange& change);
  void route(uint32_t oid, const Relation& relation, Operation operation);
  void mark_stale(TableId table, std::string_view reason);
  static void read_row(ByteReader& message, const Relation& relation, bool identity_only, std::vector<Cell>& cells);

  LiveWriter& live_;
  Markers& markers_;
  RecentCommits& recent_;
  CatalogAccess access_;
  catalog::IdMap ids_;
  Relations relations_;
  bool early_ = false;
  TransactionId transaction_;
  // Where the open transaction's first row and its commit are in the log. The first is 0 if it is not known.
  Lsn first_row_ = 0;
  Lsn commit_lsn_ = 0;
  Commit open_commit_;
  // Whether the lane has anything of the open transaction.
  bool has_output_ = false;
  Lsn last_text_change_ = 0;
  bool in_transaction_ = false;
  bool skipping_ = false;
  bool is_in_every_read_ = true;
  // The end of the lane's last commit, until the source has sent that commit again and so shown that it has the same
  // history.
  Lsn awaited_commit_ = 0;
  // Tables with rows in the open transaction but no definition, and those that the catalog was searched for before.
  std::set<uint32_t> unknown_;
  std::set<uint32_t> searched_for_;
  // The open transaction's marker, or 0.
  MarkerId marker_ = 0;
  std::vector<Cell> before_;
  std::vector<Cell> after_;
};

}  // namespace fanlog::pg_source
