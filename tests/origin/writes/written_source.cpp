#include "tests/origin/writes/written_source.h"

#include <algorithm>
#include <thread>

#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/writes/postgres_write_session.h"

namespace fanlog::test {
namespace {

class OutboxBatch final : public ProposalBatch {
 public:
  OutboxBatch(std::string sink, const WrittenSource::Outbox& outbox, size_t piece_changes, Instant read_by)
      : sink_(std::move(sink)),
        read_by_(read_by),
        settled_(outbox.settled),
        newest_(outbox.pending.back().id.number + outbox.under_way) {
    for (const Proposal& whole : outbox.pending) {
      for (size_t i = 0; i == 0 || i < whole.changes.size(); ++i) {
        if (i % piece_changes == 0) {
          if (i > 0) pieces_.back().is_continued = true;
          pieces_.push_back(whole);
          pieces_.back().changes.clear();
        }
        if (i < whole.changes.size()) pieces_.back().changes.push_back(whole.changes[i]);
      }
    }
  }

  const std::string& sink() const override { return sink_; }
  ProposalId settled() const override { return settled_; }
  uint64_t newest() const override { return newest_; }
  uint64_t bytes() const override { return 0; }
  std::optional<Proposal> next() override {
    std::this_thread::sleep_until(read_by_);
    return next_ < pieces_.size() ? std::optional(pieces_[next_++]) : std::nullopt;
  }
  void rewind() override { next_ = 0; }
  void release() override {}
  void demand_resend() override {}

 private:
  std::string sink_;
  Instant read_by_;
  ProposalId settled_;
  uint64_t newest_;
  std::vector<Proposal> pieces_;
  size_t next_ = 0;
};

std::string packed_row(const Edit::Values& values) {
  std::string row;
  for (const auto& [name, text] : values) put_cell(row, text == "NULL" ? Cell::null() : Cell::value(text));
  return row;
}

ProposedLayout layout_of(const Edit& edit, const Catalog& catalog) {
  for (const auto& [id, definition] : catalog.tables()) {
    const Table& table = *definition->table;
    if (table.name.name != edit.table) continue;
    ProposedLayout layout{.table = id, .table_name = table.name.text()};
    for (const auto& [name, text] : edit.after.empty() ? edit.before : edit.after) {
      const auto column = std::ranges::find(table.columns, name, &Column::name);
      if (column == table.columns.end()) throw Error("{} has no column {}", edit.table, name);
      layout.columns.push_back(column->id);
      layout.column_names.push_back(name);
    }
    return layout;
  }
  throw Error("there is no table {}", edit.table);
}

}  // namespace

Edit inserting(std::string table, Edit::Values row) {
  return {Operation::Insert, std::move(table), {}, std::move(row)};
}

Edit updating(std::string table, int id, const std::vector<std::array<std::string, 3>>& columns) {
  Edit edit{Operation::Update, std::move(table)};
  for (const auto& [name, before, after] : columns) {
    edit.before.emplace_back(name, before);
    edit.after.emplace_back(name, after);
  }
  if (columns.front()[0] == "id") return edit;
  edit.before.emplace_back("id", std::to_string(id));
  edit.after.emplace_back("id", std::to_string(id));
  return edit;
}

Edit deleting(std::string table, Edit::Values row) { return {Operation::Delete, std::move(table), std::move(row)}; }

WrittenSource::WrittenSource(const std::string& setup)
    : database(PostgresServer::shared().create_database()), application(database) {
  sql(setup);
  topology_.nodes["hq"] = {.name = "hq", .role = Role::Origin, .parents = {{"hq", {}}}};
  for (const std::string sink : {"east", "west"}) {
    topology_.nodes[sink] = {.name = sink, .role = Role::Sink, .parents = {{"hq", {"hq"}}}};
    rules(sink).writes = {"public.*"};
  }
  describe();
  reconnect();
}

void WrittenSource::describe() {
  pg::Connection source(database.url());
  pg_source::catalog::install(source, pg_source::catalog::Triggers::NotNeeded);
  StreamScheme scheme = topology_.version++ == 0 ? StreamScheme() : rights.scheme();
  scheme.catalog.apply(scheme.catalog.refine(pg_source::catalog::describe(source)));
  scheme.topology = topology_;
  scheme.document = std::to_string(topology_.version);
  rights.update(std::make_shared<const StreamScheme>(std::move(scheme)));
}

void WrittenSource::reconnect(const std::string& role) {
  round_.reset();
  session = pg_source::open_write_session(pg::Connection(database.url(role)), "hq", [] { return ""; });
  round_.emplace(*session, rights, limits);
}

Proposal& WrittenSource::commit(const std::string& sink, const std::vector<Edit>& edits) {
  Outbox& outbox = outboxes[sink];
  const ProposalId previous = outbox.pending.empty() ? outbox.settled : outbox.pending.back().id;
  const uint64_t stamp = ++stamps_;
  Proposal proposal{.id = next_id(previous, stamp, stamp),
                    .previous_chain = previous.chain,
                    .stamp = stamp,
                    .last_stamp = stamp,
                    .time = static_cast<int64_t>(stamp)};
  for (const Edit& edit : edits) {
    const uint32_t layout = proposal.index_of(layout_of(edit, rights.scheme().catalog));
    proposal.changes.push_back({layout, edit.operation, packed_row(edit.before), packed_row(edit.after)});
  }
  return outbox.pending.emplace_back(std::move(proposal));
}

RoundOutcome WrittenSource::decide(Instant deadline) {
  std::vector<std::unique_ptr<ProposalBatch>> batches;
  for (const auto& [sink, outbox] : outboxes) {
    if (!outbox.pending.empty()) batches.push_back(std::make_unique<OutboxBatch>(sink, outbox, piece_changes, read_by));
  }
  session->begin();
  RoundOutcome outcome = round_->decide(batches, deadline);
  session->commit("");
  for (const Receipt& receipt : outcome.receipts) {
    Outbox& outbox = outboxes.at(receipt.sink);
    const auto last = std::ranges::find(outbox.pending, receipt.id, &Proposal::id);
    if (last == outbox.pending.end()) throw Error("{} got a receipt for what it did not send", receipt.sink);
    outbox.pending.erase(outbox.pending.begin(), last + 1);
    outbox.settled = receipt.id;
  }
  return outcome;
}

void WrittenSource::decide_all() {
  for (bool goes_on = true; goes_on;) {
    const RoundOutcome outcome = decide();
    goes_on = !outcome.receipts.empty() || !outcome.out_of_turn.empty();
  }
}

}  // namespace fanlog::test
