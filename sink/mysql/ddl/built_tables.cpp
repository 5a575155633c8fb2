#include "sink/mysql/ddl/built_tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "sink/mysql/ddl/stored_struct.h"
#include "support/runtime/runtime.h"

namespace fanlog::mysql_sink {

BuiltTables::BuiltTables(sql::LedgerStore& store, const std::string& sink) : ledger_(store, sink) {
  for (const auto& [id, built] : ledger_.tables()) {
    if (!built.is_view()) tables_[id] = decode_struct<BuiltTable>(built.details);
  }
}

const BuiltTable& BuiltTables::writable(TableId id) const {
  ledger_.writable(id);
  return tables_.at(id);
}

void BuiltTables::put(TableId id, const std::string& name, const BuiltTable& table, bool released) {
  ledger_.put(id, {.live = {name}, .released = released, .details = encode_struct(table)});
  tables_[id] = table;
}

void BuiltTables::put(TableId id, const BuiltTable& table) {
  put(id, name_of(id), table, ledger_.tables().at(id).released);
}

void BuiltTables::erase(TableId id) {
  ledger_.erase(id);
  tables_.erase(id);
}

std::string BuiltTables::scratch_name(std::string_view purpose, TableId id) const {
  return fmt::format("{}_{:012x}", sql::own_name(sink(), purpose, id), runtime().random_id() >> 16U);
}

bool BuiltTables::is_stray_scratch(const std::string& name) const {
  const auto is_for = [&](std::string_view purpose) {
    const std::string sample = sql::own_name(sink(), purpose, 0);
    return name.starts_with(sample.substr(0, sample.size() - 1));
  };
  const auto stages_in_it = [&](const auto& table) { return table.second.staging_name == name; };
  return (is_for("new") || is_for("load") || is_for("old")) && std::ranges::none_of(tables_, stages_in_it);
}

}  // namespace fanlog::mysql_sink
