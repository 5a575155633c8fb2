#include "tools/fanlog/check/write_check.h"

#include <algorithm>

#include "tools/fanlog/node/connectors.h"

namespace fanlog {
namespace {

// Returns the key if it is one whole number that stands for nothing else, as applications count such a key up.
const Column* counted_key(const Table& table) {
  if (table.key.size() != 1) return nullptr;
  const auto is_the_key = [&](const ForeignKey& key) { return key.columns == table.key; };
  const Column* column = table.column(table.key.front());
  return column->kind == ValueKind::Integer && std::ranges::none_of(table.foreign_keys, is_the_key) ? column : nullptr;
}

// A target that declares columns in its own terms has none of the source's sequences as a default.
std::string key_warning(const TableView& view, bool has_own_declarations) {
  const Column* key = counted_key(view.table());
  if (key == nullptr || (!key->sequence.empty() && !has_own_declarations)) return "";
  if (key->sequence.empty()) {
    return fmt::format(
        "no sequence feeds the key {} of table {}, so two nodes may give one value to different new rows, and the "
        "later "
        "row is refused. If this copy inserts rows there, give the column an identity on the source, or use a uuid",
        key->name, view.table().name.text());
  }
  return fmt::format(
      "a row that this copy inserts into table {} without its key {} would take a value that other nodes take too. "
      "Draw each key from _fanlog_keys, as the manual's page on shops shows",
      view.table().name.text(), key->name);
}

}  // namespace

WriteFindings look_at_writes(const TopologyFile& file, const std::string& sink, const Catalog& catalog) {
  const NodeSpec& spec = file.topology.node(sink);
  WriteFindings findings;
  if (spec.rules.writes.empty()) return findings;
  const TargetConnector& connector = target_connector(file.local.at(sink).database);
  for (const auto& [id, view] : project(catalog, file.topology.origin_of(spec.stream()).rules, spec.rules).tables) {
    if (!view->write_problem.empty()) findings.problems.push_back(view->write_problem);
    if (!view->is_written || view->table().partition_of != 0 || !view->problem.empty()) continue;
    std::string warning = key_warning(*view, connector.declare(file, sink, *view).has_value());
    if (!warning.empty()) findings.warnings.push_back(std::move(warning));
  }
  return findings;
}

}  // namespace fanlog
