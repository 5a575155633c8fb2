#pragma once

#include <list>

#include "scheme/audit.h"
#include "tests/simulation/engines/model.h"
#include "tests/simulation/tree/world.h"

namespace fanlog::test {

// Does what a person does with the `fanlog` commands: activates rules, orders reloads and audits, and follows the
// advice of a halted sink. It checks each audit's findings against the model.
class Operator {
 public:
  Operator(World& world, const SourceDatabase& source) : world_(world), source_(source) {}

  void watch(const std::string& sink, const TargetModel& model) { sinks_.emplace(sink, Sink{model}); }
  // Each of these is repeated until the origin has answered.
  void activate_file() { has_new_file_ = true; }
  void order(ControlRequest::Kind kind, const std::string& sink, std::vector<std::string> tables = {});
  void order_audit(const std::string& sink, bool repair);

  // Called in each turn of a running node.
  void visit(const std::string& name);
  // Once the faults have ended, it waits for the sinks, audits them, and has them repaired. Empty when all are equal.
  std::string finish();

 private:
  struct Audit {
    Instant ordered_at;
    // If nothing changes during the audit, it must name just these tables.
    std::optional<std::set<TableId>> exact_findings;
  };

  struct Sink {
    const TargetModel& model;
    // The audits that have not been seen to end, by id. A sink that is joining never hears of its order.
    std::map<uint64_t, Audit> audits;
    // How many audits have been ordered since it caught up for good.
    unsigned last_audits = 0;
    uint64_t last_audit = 0;
    Instant next_reload_at;
  };

  void send_orders();
  RoleReport report_of(const std::string& name) const;
  void check_audit(const Sink& sink, const Audit& audit, const AuditOutcome& outcome) const;
  std::string finish(const std::string& name, Sink& sink);

  World& world_;
  const SourceDatabase& source_;
  std::map<std::string, Sink> sinks_;
  std::map<std::string, Instant> next_visits_;
  std::list<ControlRequest> orders_;
  bool has_new_file_ = false;
};

}  // namespace fanlog::test
