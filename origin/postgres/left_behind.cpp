#include "origin/postgres/left_behind.h"

#include "support/text.h"

namespace fanlog {
namespace {

constexpr int64_t kMostNames = 20;

constexpr const char* kLeftBehind =
#include "origin/postgres/left_behind.sql.inc"
    ;

}  // namespace

std::vector<std::string> list_left_behind(pg::Connection& source, const Catalog& catalog) {
  std::vector<std::string> tables;
  for (const auto& entry : catalog.tables()) tables.push_back(std::to_string(entry.second->table->source_id));
  const pg::Result found = source.execute(kLeftBehind, {std::to_string(kMostNames), '{' + join(tables, ",") + '}'});
  std::vector<std::string> sentences;
  for (int row = 0; row < found.rows(); ++row) {
    const int64_t more = found.integer(row, 1) - kMostNames;
    sentences.push_back(fmt::format("{}: {}{}", found.text(row, 0), found.text(row, 2),
                                    more > 0 ? fmt::format(" and {} more", more) : ""));
  }
  return sentences;
}

}  // namespace fanlog
