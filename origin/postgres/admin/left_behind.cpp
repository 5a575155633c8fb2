#include "origin/postgres/admin/left_behind.h"

#include "origin/postgres/catalog/reading.h"

namespace fanlog::pg_source {
namespace {

constexpr int64_t kMostNames = 20;

constexpr const char* kLeftBehind =
#include "origin/postgres/admin/left_behind.sql.inc"
    ;

}  // namespace

std::vector<std::string> list_left_behind(pg::Connection& source, const Catalog& catalog) {
  std::vector<uint64_t> tables;
  for (const auto& entry : catalog.tables()) tables.push_back(entry.second->table->source_id);
  const pg::Result found = source.execute(kLeftBehind, {std::to_string(kMostNames), catalog::array_text(tables)});
  std::vector<std::string> sentences;
  for (int row = 0; row < found.rows(); ++row) {
    const int64_t more = found.integer(row, 1) - kMostNames;
    sentences.push_back(fmt::format("{}: {}{}", found.text(row, 0), found.text(row, 2),
                                    more > 0 ? fmt::format(" and {} more", more) : ""));
  }
  return sentences;
}

}  // namespace fanlog::pg_source
