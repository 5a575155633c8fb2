#include "origin/postgres/catalog/publication.h"

#include "origin/postgres/catalog/reading.h"
#include "support/text/text.h"

namespace fanlog::pg_source::catalog {
namespace {

// A JSON array of LIKE patterns, as an expression.
std::string like_patterns(const std::vector<std::string>& globs) {
  std::vector<std::string> patterns;
  for (const std::string& glob : globs) {
    std::string pattern;
    for (const char letter : glob == "*.*" ? std::string("*") : glob) {
      if (letter == '%' || letter == '_' || letter == '\\') pattern += '\\';
      pattern += letter == '*' ? '%' : letter;
    }
    patterns.push_back(quote_text(pattern));
  }
  return fmt::format("to_jsonb(array[{}]::text[])", join(patterns, ", "));
}

}  // namespace

std::string Publication::drop_statement() const {
  // The successor's name must be the one that ddl_narrow gives it.
  constexpr size_t kLongestStem = 58;
  return fmt::format("drop publication if exists {}, {};", quote_name(name_),
                     quote_name(name_.substr(0, kLongestStem) + ".next"));
}

bool Publication::exists(pg::Connection& source) const {
  return source.execute("select from pg_publication where pubname = $1", {name_}).rows() > 0;
}

void Publication::create(pg::Connection& source) const {
  source.execute("select fanlog.ddl_origin_create_publication($1)", {name_});
}

void Publication::publish_generated_columns(pg::Connection& source) const {
  const pg::Result lacking = source.execute(R"(
    select from pg_publication p where pubname = $1 and to_jsonb(p) ->> 'pubgencols' = 'n')",
                                            {name_});
  if (lacking.rows() > 0) source.execute("select fanlog.ddl_origin_publish_generated_columns($1)", {name_});
}

void Publication::choose(pg::Connection& source, const Rules& rules, bool with_events) const {
  source.execute(
      fmt::format("select fanlog.ddl_origin_choose({}, jsonb_build_object('tables', {}, 'exclude', {}, 'events', {}))",
                  quote_text(name_), like_patterns(rules.tables.empty() ? std::vector<std::string>{"*"} : rules.tables),
                  like_patterns(rules.exclude), with_events));
}

std::vector<Publication::Step> Publication::steps(pg::Connection& source, const std::set<uint64_t>& kept,
                                                  const std::optional<std::set<uint64_t>>& among) const {
  const pg::Result rows = source.execute(R"(
    select step, id, lock, case when step in ('widen', 'split') then 'the schema ' || id::regnamespace::text
                                when step = 'narrow' then 'its tables' else id::regclass::text end
    from fanlog.ddl_origin_publishing_steps($1, $2, $3))",
                                         {name_, array_text(kept), among ? array_text(*among) : pg::Parameter()});
  std::vector<Step> found;
  for (int row = 0; row < rows.rows(); ++row) {
    Step step{
        .kind = rows.string(row, 0), .id = static_cast<uint64_t>(rows.integer(row, 1)), .name = rows.string(row, 3)};
    if (!rows.is_null(row, 2)) {
      step.lock = rows.text(row, 2) == "share" ? PoliteLocks::Mode::Share : PoliteLocks::Mode::Exclusive;
    }
    found.push_back(std::move(step));
  }
  return found;
}

Publication::Outcome Publication::take(pg::Connection& source, const Step& step) {
  if (step.kind == "refuse") return Outcome::Refused;
  const auto work = [&] {
    source.execute("select fanlog.ddl_origin_take_step($1, $2, $3)", {name_, step.kind, std::to_string(step.id)});
  };
  try {
    return (step.lock ? locks_.attempt(source, step.id, *step.lock, work) : unless_busy(source, work)) ? Outcome::Done
                                                                                                       : Outcome::Busy;
  } catch (const pg::SqlError& error) {
    const std::string& state = error.sqlstate();
    if (state == "42501") return Outcome::Refused;
    // The application has dropped, renamed or listed the table meanwhile. A table that is gone is spelt as a number.
    for (const char* raced : {"42P01", "3F000", "42601", "42710", "42704", "23505", "22023"}) {
      if (state == raced) return Outcome::Busy;
    }
    throw;
  }
}

std::vector<std::string> Publication::fill(pg::Connection& source) {
  std::vector<std::string> busy;
  for (bool went_on = true; went_on;) {
    went_on = false;
    busy.clear();
    for (const Step& step : steps(source, {}, std::nullopt)) {
      if (step.kind == "widen" && !busy.empty()) continue;
      const Outcome outcome = take(source, step);
      if (outcome == Outcome::Busy) busy.push_back(step.name);
      went_on = went_on || outcome == Outcome::Done;
    }
    went_on = went_on && busy.empty();
  }
  return busy;
}

std::vector<uint64_t> Publication::to_be_listed(pg::Connection& source, const std::set<uint64_t>& tables) const {
  const pg::Result rows =
      source.execute("select * from fanlog.ddl_origin_to_be_listed($1, $2)", {name_, array_text(tables)});
  std::vector<uint64_t> listed;
  listed.reserve(static_cast<size_t>(rows.rows()));
  for (int row = 0; row < rows.rows(); ++row) listed.push_back(static_cast<uint64_t>(rows.integer(row)));
  return listed;
}

std::vector<Publication::Facts> Publication::examine(pg::Connection& source, const std::set<uint64_t>& tables) const {
  const pg::Result rows =
      source.execute("select * from fanlog.ddl_origin_examine($1, $2)", {name_, array_text(tables)});
  std::vector<Facts> found;
  found.reserve(static_cast<size_t>(rows.rows()));
  for (int row = 0; row < rows.rows(); ++row) {
    found.push_back({static_cast<uint64_t>(rows.integer(row, 0)), rows.boolean(row, 1), rows.boolean(row, 2),
                     rows.boolean(row, 3), rows.string(row, 4), rows.string(row, 5)});
  }
  return found;
}

bool Publication::log_old_rows(pg::Connection& source, uint64_t table) {
  return locks_.attempt(source, table, PoliteLocks::Mode::Exclusive,
                        [&] { source.execute("select fanlog.ddl_origin_log_old_rows($1)", {std::to_string(table)}); });
}

std::string obstacle_to_publishing(const Publication::Facts& facts, const std::string& table_name) {
  if (!facts.harm.empty()) {
    return fmt::format(
        "{} cannot be replicated: PostgreSQL would refuse its updates, as {}. Give it a primary key, make "
        "that column STORED, or add the table to the origin's `exclude`",
        table_name, facts.harm);
  }
  if (facts.is_owned || (facts.is_sent && !facts.needs_identity)) return "";
  return fmt::format(
      "{} cannot be published, which only its owner may do. Make the origin's role a member of that role, "
      "or add the table to the origin's `exclude`",
      table_name);
}

std::string obstacle_to_old_rows(const Publication::Facts& facts, const std::string& table_name) {
  if (!facts.harm_of_full.empty()) {
    return fmt::format(
        "a rule needs the old rows of {}, but PostgreSQL would refuse its updates then, as {}. Change "
        "that, or take the table's `where` out",
        table_name, facts.harm_of_full);
  }
  if (facts.is_owned) return "";
  return fmt::format("a rule needs the old rows of {0}. As its owner, run ALTER TABLE {0} REPLICA IDENTITY FULL;",
                     table_name);
}

}  // namespace fanlog::pg_source::catalog
