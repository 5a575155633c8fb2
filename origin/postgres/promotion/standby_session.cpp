#include "origin/postgres/postgres_source.h"
#include "origin/postgres/promotion/demotion_session.h"
#include "origin/postgres/promotion/inventory.h"
#include "origin/postgres/promotion/promote.h"
#include "origin/postgres/promotion/read_only.h"
#include "origin/postgres/setup.h"

namespace fanlog::pg_source {
namespace {

class PostgresStandbySession final : public StandbySession {
 public:
  PostgresStandbySession(const SourceOptions& options, const std::stop_token& stop)
      : name_(options.name),
        slot_(slot_name(name_)),
        stop_(stop),
        database_(options.url, {.application_name = slot_, .interrupted = [stop] { return stop.stop_requested(); }}) {}

  std::vector<std::string> examine(const Catalog& catalog, const Rules& rules) override {
    return examine_successor(database_, name_, catalog, rules);
  }

  std::string inventory() override { return take_inventory(database_, {}); }

  void bar_applications() override {
    bar_sessions(database_, stop_);
    require_no_long_transaction(database_, stop_);
  }

  void admit_applications() override { admit_sessions(database_); }

  void open_to_writes() override {
    if (was_closed(database_)) pg_source::open_to_writes(database_, stop_);
  }

  bool was_source() override {
    return database_.execute("select from pg_publication where pubname = $1", {slot_}).rows() > 0;
  }

  void seize() override {
    database_.execute("set synchronous_commit = local");
    if (!was_closed(database_)) close_to_writes(database_, stop_);
    if (!try_lock_origin(database_, slot_)) throw Unavailable("another process is still reading it as {}", name_);
  }

  bool was_written_after(const SourcePosition& position) override {
    const std::optional<Slot> slot = find_slot(database_, slot_);
    return slot && (slot->is_lost || slot_has_changes_after(database_, slot_, to_lsn(position)));
  }

  void release_log() override {
    if (find_slot(database_, slot_)) database_.execute("select pg_drop_replication_slot($1)", {slot_});
    require_commits_not_to_wait(database_, slot_);
  }

  void tear_down() override { tear_down_source(database_, slot_); }

 private:
  const std::string name_;
  const std::string slot_;
  const std::stop_token stop_;
  pg::Connection database_;
};

}  // namespace

std::unique_ptr<StandbySession> connect_as_standby(const SourceOptions& options, const std::stop_token& stop) {
  return std::make_unique<PostgresStandbySession>(options, stop);
}

}  // namespace fanlog::pg_source
