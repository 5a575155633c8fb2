#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "origin/writes/proposal_round.h"
#include "tests/harness/postgres_server.h"
#include "tests/harness/session.h"

namespace fanlog::test {

// A change as a copy would propose it. Values go by their columns' names, and "NULL" stands for NULL.
struct Edit {
  using Values = std::vector<std::pair<std::string, std::string>>;

  Operation operation = Operation::Insert;
  std::string table;
  Values before;
  Values after;
};

Edit inserting(std::string table, Edit::Values row);
// It changes the row whose `id` is given from the first of each column's values to the second.
Edit updating(std::string table, int id, const std::vector<std::array<std::string, 3>>& columns);
Edit deleting(std::string table, Edit::Values row);

// The origin's engine for writes on a real source, with no node around it. The sinks `east` and `west` may write every
// table until a test changes their `rules`.
class WrittenSource {
 public:
  explicit WrittenSource(const std::string& setup);

  Rules& rules(const std::string& sink) { return topology_.nodes.at(sink).rules; }
  // Has the origin learn the present definitions and rules.
  void describe();
  void reconnect(const std::string& role = "postgres");

  // Makes a sink's next proposal, under the definitions that the origin knows, and adds it to its outbox.
  Proposal& commit(const std::string& sink, const std::vector<Edit>& edits);
  // Sends all outboxes in one transaction, and drops from them what has a receipt.
  RoundOutcome decide(Instant deadline = Instant::max());
  // The same for as long as something is decided.
  void decide_all();

  std::string sql(const std::string& statements) { return application.sql(statements); }
  // A line of sink and reason for each refusal.
  std::string refusals() { return sql("SELECT sink, reason FROM fanlog.conflict ORDER BY id"); }

  struct Outbox {
    ProposalId settled;
    std::vector<Proposal> pending;
    // The sink has so many more, which have yet to arrive.
    uint64_t under_way = 0;
  };

  const Database database;
  Session application;
  OriginLimits limits;
  // A proposal is sent in pieces of so many changes.
  size_t piece_changes = SIZE_MAX;
  // Reading a batch ends no sooner than this.
  Instant read_by;
  std::map<std::string, Outbox> outboxes;
  WriteRights rights{"hq"};
  std::unique_ptr<WriteSession> session;

 private:
  Topology topology_;
  std::optional<ProposalRound> round_;
  uint64_t stamps_ = 0;
};

}  // namespace fanlog::test
