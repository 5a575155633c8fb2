#include "sink/mysql/ddl/journal.h"

#include <algorithm>
#include <utility>

#include "sink/mysql/ddl/alteration.h"
#include "sink/mysql/ddl/declaration.h"
#include "sink/mysql/ddl/stored_struct.h"
#include "sink/mysql/write/table_writer.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::mysql_sink {
namespace {

using StepKind = JournalStep::Kind;
using IfRefused = JournalStep::IfRefused;

constexpr size_t kChangeBytesInStep = size_t{512} << 10U;

bool is_there(Session& session, const std::string& name) {
  return find_tables(session, {name}).contains(dialect(session.ignores_case_of_tables()).fold(name));
}

}  // namespace

std::map<std::string, std::string> find_tables(Session& session, const std::vector<std::string>& names) {
  std::map<std::string, std::string> objects;
  if (names.empty()) return objects;
  std::vector<std::string> quoted;
  quoted.reserve(names.size());
  // The catalog cannot even be asked for a name that it could not hold.
  for (const std::string& name : names) {
    quoted.push_back(std::ranges::any_of(name, [](unsigned char byte) { return byte >= 0xf0; }) ? "''"
                                                                                                : quote_text(name));
  }
  const mysql::Result found =
      session.run(fmt::format("select table_name, table_type from information_schema.tables where table_schema = "
                              "database() and table_name in ({})",
                              join(quoted, ", ")));
  for (int row = 0; row < found.rows(); ++row) {
    const std::string_view type = found.text(row, 1);
    objects[dialect(session.ignores_case_of_tables()).fold(found.text(row, 0))] = type == "VIEW"       ? "view"
                                                                                  : type == "SEQUENCE" ? "sequence"
                                                                                                       : "table";
  }
  return objects;
}

Journal::Journal(Session& session, BuiltTables& tables, sql::ConflictLog& conflicts)
    : session_(session), tables_(tables), conflicts_(conflicts), sink_(quote_text(tables.sink())) {}

void Journal::add_ahead_of_swaps(const JournalStep& step) {
  session_.run(fmt::format("insert into _fanlog_journal values ({}, {}, {}, {}, {})", sink_, added_++, step.table,
                           step.if_refused == IfRefused::Halt, hex_literal(encode_struct(step))));
}

void Journal::add(const JournalStep& step) {
  for (const JournalStep& swap : std::exchange(swaps_, {})) add_ahead_of_swaps(swap);
  add_ahead_of_swaps(step);
}

void Journal::add_changes(JournalStep step, std::span<const Change> changes) {
  for (const Change& change : changes) {
    step.changes += static_cast<char>(change.operation);
    put_sized(step.changes, change.before);
    put_sized(step.changes, change.after);
    if (step.changes.size() < kChangeBytesInStep && &change != &changes.back()) continue;
    add(step);
    step.changes.clear();
  }
}

bool Journal::seal() {
  for (const JournalStep& swap : std::exchange(swaps_, {})) add_ahead_of_swaps(swap);
  return std::exchange(added_, 0) > 0;
}

std::optional<Journal::Entry> Journal::read_from(uint64_t number) {
  const mysql::Result found = session_.run(
      fmt::format("select number, step from _fanlog_journal where sink = {} and number >= {} order by number limit 1",
                  sink_, number));
  if (found.rows() == 0) return std::nullopt;
  return Entry{static_cast<uint64_t>(found.integer()), decode_struct<JournalStep>(found.text(0, 1))};
}

void Journal::remove_through(uint64_t number) {
  session_.run(fmt::format("delete from _fanlog_journal where sink = {} and number <= {}", sink_, number));
}

void Journal::run() {
  for (uint64_t next = 0; const std::optional<Entry> entry = read_from(next);) {
    const JournalStep& step = entry->step;
    next = entry->number + 1;
    try {
      next = run_step(*entry) + 1;
    } catch (Error& refusal) {
      // An outage, a missing right or a full disk says nothing against the step, and would hinder a load just as much.
      const bool is_passing = refusal.kind() == ErrorKind::Unavailable ||
                              (refusal.kind() == ErrorKind::Denied && step.kind != StepKind::CreateView);
      if (is_passing || step.if_refused == IfRefused::Halt) {
        refusal.add_context(fmt::format("changing {}", step.name));
        throw;
      }
      pass_over(*entry, refusal);
    }
  }
  drop_stray_tables();
}

// Returns the number of the last step that it has done.
uint64_t Journal::run_step(const Entry& entry) {
  const JournalStep& step = entry.step;
  const bool is_transactional = step.kind >= StepKind::Dml;
  if (is_transactional) session_.run("begin");
  switch (step.kind) {
    case StepKind::Ddl:
      session_.run(step.sql);
      break;
    case StepKind::CreateView:
      session_.run_standard_sql(step.sql);
      break;
    case StepKind::Alter:
      run_alter(session_, step);
      break;
    case StepKind::Rename:
      if (is_there(session_, step.name)) session_.run("RENAME TABLE " + step.sql);
      break;
    case StepKind::Swap:
      return run_swaps(entry);
    case StepKind::Dml:
      session_.write({step.sql});
      break;
    case StepKind::Changes:
    case StepKind::StagedChanges:
      run_changes(step);
      break;
  }
  remove_through(entry.number);
  if (is_transactional) session_.run("commit");
  return entry.number;
}

// If the server refuses the statement, the first table is loaded again, and the others get another try.
uint64_t Journal::run_swaps(const Entry& first) {
  std::vector<std::string> renames;
  uint64_t last = first.number;
  for (std::optional<Entry> entry = first; entry && entry->step.kind == StepKind::Swap; entry = read_from(last + 1)) {
    if (is_there(session_, entry->step.name)) renames.push_back(entry->step.sql);
    last = entry->number;
  }
  if (!renames.empty()) session_.run("RENAME TABLE " + join(renames, ", "));
  remove_through(last);
  return last;
}

// The engine has long had its answer, so drift cannot be counted. A load mends it instead.
void Journal::run_changes(const JournalStep& step) {
  std::vector<Change> changes;
  for (ByteReader bytes(step.changes); !bytes.done();) {
    changes.push_back({static_cast<Operation>(bytes.byte()), bytes.sized(), bytes.sized()});
  }
  Reducer reducer;
  TableWriter writer(session_, reducer, step.name, step.layout, step.kind == StepKind::StagedChanges);
  const Drift drift = writer.apply(changes);
  conflicts_.keep(step.layout.source_name, writer.lost());
  if (drift.total() == 0 || step.kind == StepKind::StagedChanges || !tables_.all().contains(step.table)) return;
  log::warning("loading {} again, as changes that followed its DDL met rows that were not the source's",
               step.layout.source_name);
  BuiltTable table = tables_.all().at(step.table);
  table.needs_load = true;
  tables_.put(step.table, table);
}

void Journal::pass_over(const Entry& entry, const Error& refusal) {
  const JournalStep& step = entry.step;
  session_.run("rollback; begin");
  remove_through(entry.number);
  if (step.kind == StepKind::CreateView) {
    // It is tried again when one of its partitions changes or has been loaded.
    log::info("the view {} is left out for now: {}", step.name, refusal.cause());
    tables_.erase(step.table);
  } else if (tables_.all().contains(step.table)) {
    BuiltTable table = tables_.all().at(step.table);
    if (step.if_refused == IfRefused::Warn) {
      table.warnings.push_back(
          fmt::format("the target refuses {} for {}: {}",
                      step.clauses.empty() ? "to keep the values of added columns" : step.clauses.back().sql,
                      table.live.source_name, refusal.cause()));
      log::warning("{}", table.warnings.back());
    } else {
      log::warning("loading {} again, as the target cannot change it in place: {}", table.live.source_name,
                   refusal.cause());
      table.live = step.before;
      table.forget_load();
      table.needs_load = true;
    }
    tables_.put(step.table, table);
  }
  if (step.if_refused == IfRefused::Reload) {
    session_.run(fmt::format("delete from _fanlog_journal where sink = {} and table_id = {} and not is_vital", sink_,
                             step.table));
  }
  session_.run("commit");
}

void Journal::drop_stray_tables() {
  const mysql::Result found = session_.run(R"(show tables like '\_fanlog\_%')");
  for (int row = 0; row < found.rows(); ++row) {
    if (tables_.is_stray_scratch(found.string(row)))
      session_.run("DROP TABLE IF EXISTS " + quote_name(found.text(row)));
  }
}

}  // namespace fanlog::mysql_sink
