#include "sink/postgres/write/side_transaction.h"

#include <unordered_map>
#include <utility>

#include "sink/postgres/load/staging.h"
#include "sink/postgres/preflight.h"
#include "sink/postgres/withholding.h"
#include "sink/postgres/write/table_writer.h"
#include "sink/target/observer.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

class PostgresSideTransaction final : public SideTransaction {
 public:
  PostgresSideTransaction(const TargetOptions& options, SideUse use, std::function<void()> on_commit)
      : use_(use), on_commit_(std::move(on_commit)), observer_(options.observer), side_(options) {}

  Drift apply(const TableView& view, std::span<const Change> changes) override {
    const TargetStep step(observer_, "applying changes", &view);
    begin();
    std::unique_ptr<TableWriter>& writer = writers_[view.id()];
    if (!writer) writer = std::make_unique<TableWriter>(side_.session(), reducer_, destination_of(view));
    // A side transaction that meets a conflict is rolled back, and the main connection then keeps the row.
    writer->lost().set_wanted(false);
    const Drift drift = writer->apply(changes);
    // A slice's changes are reordered by the text of their keys, so a delete could take the row of another spelling
    // too.
    if (use_ == SideUse::Slices && writer->may_confuse_keys()) {
      throw Error("{} needs its changes in order, as no unique index guards its key", view.name.text());
    }
    step.count(view, changes.size());
    return drift;
  }

  void commit(const std::string& key, const std::string& before, const std::string& after) override {
    on_commit_();
    begin();
    side_.commit(key, before, after);
    is_open_ = false;
  }

 private:
  void begin() {
    if (!std::exchange(is_open_, true)) side_.begin();
  }

  SideUse use_;
  std::function<void()> on_commit_;
  TargetObserver* observer_;
  SideConnection side_;
  bool is_open_ = false;
  Reducer reducer_;
  std::unordered_map<TableId, std::unique_ptr<TableWriter>> writers_;
};

}  // namespace

SideConnection::SideConnection(const TargetOptions& options)
    : sink_(options.sink), connection_(connect_sink(options)), session_(connection_), records_(session_, sink_) {
  if (!session_.has_quiet_triggers() && !is_withholding(connection_, sink_))
    throw Unavailable("the sink's role may no longer set session_replication_role");
}

void SideConnection::begin() {
  session_.begin();
  session_.defer(kImpatience);
  lock_side_transaction(session_.connection(), sink_);
}

void SideConnection::commit(const std::string& key, const std::string& before, const std::string& after) {
  try {
    records_.replace(key, before, after);
    session_.commit();
  } catch (const SqlError& refusal) {
    if (Records::is_failed_replace(refusal)) throw TargetRestored();
    throw Unavailable("cannot commit on a further connection: {}", refusal.what());
  }
}

std::unique_ptr<SideTransaction> open_side_transaction(const TargetOptions& options, SideUse use,
                                                       std::function<void()> on_commit) {
  return std::make_unique<PostgresSideTransaction>(options, use, std::move(on_commit));
}

void require_spare_connection(Connection& connection) {
  const Result has_spare = connection.execute(
      "select sum(numbackends) < current_setting('max_connections')::int * 0.75 from pg_stat_database");
  if (!has_spare.boolean()) throw Unavailable("three quarters of the target's max_connections are in use");
}

bool has_active_triggers(Connection& connection, const std::vector<std::string>& tables) {
  std::vector<std::string> oids;
  oids.reserve(tables.size());
  for (const std::string& table : tables) oids.push_back(fmt::format("to_regclass({})", quote_text(table)));
  return connection
      .execute(fmt::format(R"(
        select exists (select from unnest(array[{}]::oid[]) as written (id)
                       where id in (select tgrelid from pg_trigger where tgenabled in ('A', 'R') and not tgisinternal
                                    and tgname !~ '^.?_fanlog_')
                          or id in (select ev_class from pg_rewrite where ev_enabled in ('A', 'R'))))",
                           join(oids, ", ")))
      .boolean();
}

}  // namespace fanlog::pg
