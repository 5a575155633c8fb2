#include "sink/postgres/writes/side_effects.h"

#include <map>

#include "sink/postgres/ddl/object.h"
#include "sink/postgres/writes/text_array.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr const char* kIsBySource =
#include "sink/postgres/writes/is_by_source.sql.inc"
    ;
constexpr const char* kSideEffects =
#include "sink/postgres/writes/side_effects.sql.inc"
    ;

}  // namespace

SideEffects read_side_effects(Connection& connection, const std::vector<std::string>& written,
                              const Reshaper& reshaper) {
  std::vector<std::string> hosts;
  std::vector<std::string> triggers;
  for (const auto& [key, built] : reshaper.built()) {
    if (built.object.kind != ddl::Kind::Trigger) continue;
    hosts.push_back(built.object.host);
    triggers.push_back(built.object.name);
  }
  enum { kKind, kName, kNumber };
  const Result found = connection.execute(kSideEffects, {text_array(written), text_array(hosts), text_array(triggers)});
  std::map<std::string_view, std::vector<std::string>> names;
  std::map<std::string_view, std::set<int64_t>> tables;
  std::vector<std::string> uses;
  for (int row = 0; row < found.rows(); ++row) {
    names[found.text(row, kKind)].push_back(found.string(row, kName));
    tables[found.text(row, kKind)].insert(found.integer(row, kNumber));
    if (found.text(row, kKind) == "function") uses.push_back(found.string(row, kNumber));
  }
  const auto list = [&](std::string_view kind) { return quote_text(text_array(names[kind])); };
  SideEffects effects{.are_anywhere = names.contains("anywhere"),
                      .cascaded = tables["cascaded"],
                      .of_rows = tables["row"],
                      .before_rows = tables["before"],
                      .of_statements = tables["statement"],
                      .of_truncates = tables["truncate"],
                      .of_updates = tables["update"]};
  if (names.contains("last")) effects.last_prefix = names["last"].front();
  effects.is_by_source = fmt::format(R"(
declare
  source_functions constant text[] := {};
  source_uses constant int8[] := {};
  source_triggers constant text[] := {};
  bypassed_functions constant text[] := {};
  has_nameless constant boolean := {};
begin
{}end)",
                                     list("function"), quote_text(text_array(uses)), list("trigger"), list("bypassed"),
                                     names.contains("nameless"), kIsBySource);
  return effects;
}

}  // namespace fanlog::pg
