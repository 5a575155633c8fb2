#include "sink/postgres/writes/triggers.h"

#include "sink/postgres/short_hash.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr const char* kOwnFunctions =
    "from pg_proc p where pronamespace = 'fanlog'::regnamespace and starts_with(proname, $1)";

enum OwnTriggerField { kHostOid, kHostName, kTriggerName, kIsEnabled };

Result read_own_triggers(Connection& connection, const std::string& sink) {
  return connection.execute(
      fmt::format("select tgrelid, tgrelid::regclass::text, tgname, tgenabled = 'A' from pg_trigger "
                  "where tgfoid in (select oid {}) order by 2, 3",
                  kOwnFunctions),
      {function_prefix(sink)});
}

}  // namespace

std::set<int64_t> install_triggers(Connection& connection, const std::string& sink, const TriggerPlan& plan) {
  auto missing_triggers = plan.triggers;
  const Result triggers = read_own_triggers(connection, sink);
  for (int row = 0; row < triggers.rows(); ++row) {
    const std::string name = triggers.string(row, kTriggerName);
    if (triggers.boolean(row, kIsEnabled) && missing_triggers.erase({triggers.integer(row, kHostOid), name}) > 0)
      continue;
    connection.execute(fmt::format("drop trigger {} on {}", quote_name(name), triggers.text(row, kHostName)));
  }

  auto missing_functions = plan.functions;
  const Result functions =
      connection.execute(fmt::format("select proname, prosrc {}", kOwnFunctions), {function_prefix(sink)});
  for (int row = 0; row < functions.rows(); ++row) {
    const auto wanted = missing_functions.find(functions.string(row));
    if (wanted == missing_functions.end()) {
      connection.execute(fmt::format("drop function {}", quote_name("fanlog", functions.text(row))));
    } else if (wanted->second.find(quote_text(functions.text(row, 1))) != std::string::npos) {
      missing_functions.erase(wanted);
    }
  }
  for (const auto& [name, creation] : missing_functions) connection.execute(creation);
  std::set<int64_t> tables;
  for (const auto& [place, creation] : missing_triggers) {
    connection.execute(creation);
    tables.insert(place.first);
  }
  return tables;
}

std::string fingerprint_triggers(Connection& connection, const std::string& sink) {
  const Result triggers = read_own_triggers(connection, sink);
  std::string all;
  for (int row = 0; row < triggers.rows(); ++row) {
    for (const int field : {kHostName, kTriggerName, kIsEnabled}) put_sized(all, triggers.text(row, field));
  }
  return short_hash(all);
}

}  // namespace fanlog::pg
