#include "origin/postgres/admin/left_behind.h"

#include "origin/postgres/catalog/reading.h"

namespace fanlog::pg_source {
namespace {

constexpr int64_t kMostNames = 20;

constexpr const char* kLeftBehind =
#include "origin/postgres/admin/left_behind.sql.inc"
    ;

}  // namespace

std::vector<LeftBehind> list_left_behind(pg::Connection& source, const Catalog& catalog) {
  std::vector<uint64_t> tables;
  for (const auto& entry : catalog.tables()) tables.push_back(entry.second->table->source_id);
  const pg::Result found = source.execute(kLeftBehind, {std::to_string(kMostNames), catalog::array_text(tables)});
  std::vector<LeftBehind> kinds;
  for (int row = 0; row < found.rows(); ++row) {
    const int64_t more = found.integer(row, 1) - kMostNames;
    kinds.push_back({.kind = found.string(row, 0),
                     .names = found.string(row, 2) + (more > 0 ? fmt::format(" and {} more", more) : ""),
                     .only_without_superuser = found.is_null(row, 0)});
  }
  return kinds;
}

}  // namespace fanlog::pg_source
