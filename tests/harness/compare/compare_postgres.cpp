#include "support/error.h"
#include "tests/harness/compare/compare.h"
#include "tests/harness/compare/compare_lines.h"
#include "tests/harness/session.h"

namespace fanlog::test {
namespace {

constexpr const char* kDefinitions =
#include "tests/harness/compare/definitions.sql.inc"
    ;

constexpr const char* kExtras =
#include "tests/harness/compare/extras.sql.inc"
    ;

constexpr const char* kTables = R"(
  SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'm') AND relispopulated AND relpersistence = 'p'
    AND nspname !~ '^(pg_|information_schema$|fanlog$)')";

std::vector<std::string> lines_of(Session& session, const std::string& query) {
  std::vector<std::string> lines;
  for (Session::Record& record : session.query(query)) lines.push_back(std::move(record.at(0).value()));
  return lines;
}

// PostgreSQL spells `varchar IN (...)` with one cast of the array, and once that is parsed again, as in a restored
// dump, with a cast of each element.
std::string definitions_query() {
  return fmt::format(R"sql(
    SELECT CASE WHEN line ~ '\(+ARRAY\[.*::character varying' THEN regexp_replace(line, '[()]|::text(\[\])?', '', 'g')
                ELSE line END
    FROM ({}) definitions (line))sql",
                     kDefinitions);
}

// A long row stands as its start and its digest.
std::string rows_query(const std::string& table) {
  return fmt::format(R"(
    SELECT CASE WHEN length(line) < 1000 THEN line ELSE left(line, 1000) || md5(convert_to(line, 'UTF8')) END
    FROM (SELECT (whole_row.*)::text AS line FROM ONLY {} whole_row OFFSET 0) lines)",
                     table);
}

}  // namespace

std::string difference(const Database& source, const Database& target, bool rows_only) {
  Session original(source);
  Session copy(target);
  original.query(kSameOutput);
  copy.query(kSameOutput);
  const auto compare = [&](const std::string& title, const std::string& query) {
    return line_difference(title, lines_of(original, query), lines_of(copy, query));
  };

  const std::vector<std::string> tables = lines_of(original, kTables);
  if (tables.empty()) throw Error("the source has no table to compare");
  std::string found = rows_only ? "" : compare("definitions", definitions_query()) + compare("extras", kExtras);
  if (!found.empty()) return found;
  for (const std::string& table : tables) found += compare("rows of " + table, rows_query(table));
  return found;
}

}  // namespace fanlog::test
