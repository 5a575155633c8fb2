#include "sink/postgres/write/side_transaction.h"

#include <unordered_map>

#include "sink/postgres/load/staging.h"
#include "sink/postgres/preflight.h"
#include "sink/postgres/withholding.h"
#include "sink/postgres/write/table_writer.h"
#include "sink/target/observer.h"

namespace fanlog::pg {
namespace {

class PostgresSideTransaction final : public SideTransaction {
 public:
  PostgresSideTransaction(const TargetOptions& options, std::function<void()> on_commit)
      : on_commit_(std::move(on_commit)), observer_(options.observer), side_(options) {
    side_.begin();
  }

  Drift apply(const TableView& view, std::span<const Change> changes) override {
    const TargetStep step(observer_, "applying changes", &view);
    std::unique_ptr<TableWriter>& writer = writers_[view.id()];
    if (!writer) writer = std::make_unique<TableWriter>(side_.session(), reducer_, destination_of(view));
    // A side transaction that meets a conflict is rolled back, and the main connection then keeps the row.
    writer->lost().set_wanted(false);
    const Drift drift = writer->apply(changes);
    step.count(view, changes.size());
    return drift;
  }

  void commit(const std::string& key, const std::string& before, const std::string& after) override {
    on_commit_();
    side_.commit(key, before, after);
  }

 private:
  std::function<void()> on_commit_;
  TargetObserver* observer_;
  SideConnection side_;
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

std::unique_ptr<SideTransaction> open_side_transaction(const TargetOptions& options, std::function<void()> on_commit) {
  return std::make_unique<PostgresSideTransaction>(options, std::move(on_commit));
}

}  // namespace fanlog::pg
