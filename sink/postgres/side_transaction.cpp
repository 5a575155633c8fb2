#include "sink/postgres/side_transaction.h"

#include <unordered_map>

#include "sink/postgres/admission.h"
#include "sink/postgres/staging.h"
#include "sink/postgres/table_writer.h"

namespace fanlog::pg {
namespace {

class PostgresSideTransaction final : public SideTransaction {
 public:
  PostgresSideTransaction(const TargetOptions& options, std::function<void()> on_commit)
      : sink_(options.sink),
        on_commit_(std::move(on_commit)),
        connection_(connect_sink(options)),
        session_(connection_) {
    session_.begin();
    session_.defer(kImpatience);
    lock_side_transaction(session_.connection(), sink_);
  }

  Drift apply(const TableView& view, std::span<const Change> changes) override {
    std::unique_ptr<TableWriter>& writer = writers_[view.id()];
    if (!writer) writer = std::make_unique<TableWriter>(session_, reducer_, destination_of(view));
    return writer->apply(changes);
  }

  void commit(const std::string& key, const std::string& before, const std::string& after) override {
    const Result moved = session_.connection().execute(
        "update fanlog.sink_record set value = $4 where sink = $1 and key = $2 and value = $3",
        {sink_, key, Parameter::binary(before), Parameter::binary(after)});
    if (moved.affected() != 1) throw Unavailable("the target's position was changed by someone else");
    on_commit_();
    session_.commit();
  }

 private:
  std::string sink_;
  std::function<void()> on_commit_;
  Connection connection_;
  Session session_;
  Reducer reducer_;
  std::unordered_map<TableId, std::unique_ptr<TableWriter>> writers_;
};

}  // namespace

std::unique_ptr<SideTransaction> open_side_transaction(const TargetOptions& options, std::function<void()> on_commit) {
  return std::make_unique<PostgresSideTransaction>(options, std::move(on_commit));
}

}  // namespace fanlog::pg
