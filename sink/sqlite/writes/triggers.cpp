#include "sink/sqlite/writes/triggers.h"

#include <fmt/format.h>

#include <algorithm>

#include "sink/sqlite/dialect.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

constexpr const char* kBoundaryView = "_fanlog_boundary";
constexpr const char* kEndMarkPurpose = "seen";

// The name of a sink's object is _fanlog_PURPOSE_SINK_TABLE.
bool is_of_same_sink(std::string_view name, std::string_view own) {
  const std::string_view stem = own.substr(0, own.rfind('_'));
  return name.starts_with("_fanlog_") && name.substr(0, name.rfind('_')).ends_with(stem.substr(stem.rfind('_')));
}

}  // namespace

WriteTriggers::WriteTriggers(Database& database, const sql::Ledger& ledger, const Outbox& outbox)
    : database_(database), ledger_(ledger), outbox_(outbox) {}

std::string WriteTriggers::name_of(std::string_view purpose, TableId table) const {
  return sql::own_name(ledger_.sink(), purpose, table);
}

WriteTriggers::Triggers WriteTriggers::read_present() {
  Triggers present;
  for (Statement rows(database_, "SELECT tbl_name, name, sql FROM sqlite_schema WHERE type = 'trigger' ORDER BY rowid");
       rows.next();) {
    present[dialect().fold(rows.text(0))].push_back({rows.text(1), rows.text(2)});
  }
  return present;
}

std::vector<TriggerText> WriteTriggers::texts_for(TableId table, const Layout& layout, const Duty& duty) {
  std::vector<TriggerText> texts;
  if (duty.refusal.empty()) {
    texts = capture_triggers(database_, outbox_, table, layout, name_of(kEndMarkPurpose, 0));
    texts.insert(texts.end(), duty.further.begin(), duty.further.end());
    return texts;
  }
  for (const std::string event : {"insert", "update", "delete"}) {
    texts.push_back(
        {event, "BEFORE " + event, fmt::format("BEGIN SELECT RAISE(ABORT, {}); END", quote_text(duty.refusal))});
  }
  return texts;
}

void WriteTriggers::add_boundary(Triggers& wanted) {
  database_.execute(fmt::format("CREATE VIEW IF NOT EXISTS {} AS SELECT NULL AS mark WHERE 0", kBoundaryView));
  const std::string name = name_of("boundary", 0);
  std::vector<Trigger>& triggers = wanted[kBoundaryView];
  triggers.push_back(
      {name, fmt::format("CREATE TRIGGER {} INSTEAD OF INSERT ON {} BEGIN INSERT INTO {} (image) VALUES ({}); END",
                         name, kBoundaryView, outbox_.name(), static_cast<int>(Image::Boundary))});
  // Sinks that share the file must agree on the order, or each would undo the other's.
  std::ranges::sort(triggers, {}, &Trigger::name);
}

// A user may have renamed a table, and the sink's triggers then change tables. So all are dropped before any is made.
void WriteTriggers::replace(const Triggers& present, const Triggers& wanted) {
  std::vector<const Trigger*> missing;
  for (const auto& [table, triggers] : wanted) {
    auto next = triggers.begin();
    if (const auto found = present.find(table); found != present.end()) {
      for (const Trigger& old : found->second) {
        if (next != triggers.end() && old == *next) {
          ++next;
        } else {
          database_.execute("DROP TRIGGER " + quote_name(old.name));
        }
      }
    }
    for (; next != triggers.end(); ++next) missing.push_back(&*next);
  }
  for (const Trigger* trigger : missing) database_.execute(trigger->creation);
}

// Makes an empty index the newest object of the file, which tells the triggers at a glance that no other is new. If
// another sink's is the newest, this one's triggers look through the schema instead.
void WriteTriggers::mark_end() {
  const std::string newest = database_.texts("SELECT name FROM sqlite_schema ORDER BY rowid DESC LIMIT 1").at(0);
  if (newest.starts_with(fmt::format("_fanlog_{}_", kEndMarkPurpose))) return;
  database_.execute(fmt::format("DROP INDEX IF EXISTS {0}; CREATE INDEX {0} ON {1} (seq) WHERE 0",
                                name_of(kEndMarkPurpose, 0), outbox_.scratch()));
}

// The newest trigger runs first. Users' triggers may change further rows, and none of that may come between a change
// and the sink's two looks at it. So the sink's BEFORE triggers are a table's oldest, and its AFTER triggers the
// newest.
std::set<TableId> WriteTriggers::follow(const Duties& duties) {
  const Triggers present = read_present();
  Triggers wanted = present;
  std::set<std::string> own_names;
  for (auto& [table, triggers] : wanted) {
    std::erase_if(triggers, [&](const Trigger& trigger) {
      return is_of_same_sink(trigger.name, outbox_.name()) && own_names.insert(trigger.name).second;
    });
  }
  std::set<TableId> uncaptured;
  bool captures = false;
  for (const auto& [table, duty] : duties) {
    const Layout& layout = ledger_.writable(table).live;
    std::vector<Trigger>& triggers = wanted[dialect().fold(layout.name)];
    for (const TriggerText& text : texts_for(table, layout, duty)) {
      const std::string name = name_of(text.purpose, table);
      const bool is_after = text.event.starts_with("AFTER");
      if (is_after && !own_names.contains(name)) uncaptured.insert(table);
      triggers.insert(
          is_after ? triggers.end() : triggers.begin(),
          {name, fmt::format("CREATE TRIGGER {} {} ON {} {}", name, text.event, quote_name(layout.name), text.action)});
    }
    captures |= duty.refusal.empty();
  }
  if (captures) add_boundary(wanted);
  replace(present, wanted);
  if (wanted[kBoundaryView].empty()) database_.execute(fmt::format("DROP VIEW IF EXISTS {}", kBoundaryView));
  if (captures) mark_end();
  return uncaptured;
}

}  // namespace fanlog::sqlite
