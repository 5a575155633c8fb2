#include "origin/mysql/ddl/alter_clauses.h"

#include <algorithm>

#include "support/error.h"

namespace fanlog::mysql_source {
namespace {

// The words that begin a clause which changes nothing that is followed, or only what TableOptions reads.
constexpr std::string_view kHarmlessClauses =
    "algorithm lock force enable disable with without upgrade secondary_load secondary_unload engine default character "
    "char charset collate comment auto_increment avg_row_length checksum table_checksum compression connection data "
    "index delay_key_write encryption engine_attribute secondary_engine secondary_engine_attribute insert_method "
    "key_block_size max_rows min_rows pack_keys page_checksum password row_format stats_auto_recalc stats_persistent "
    "stats_sample_pages storage tablespace transactional autoextend_size";

AlterClauses::Name take_existing(Cursor& at) {
  const bool is_optional = at.accept("if exists");
  return {at.name(), is_optional};
}

AlterClauses::Rename take_rename(Cursor& at) {
  AlterClauses::Name from = take_existing(at);
  at.expect("to");
  return {std::move(from), at.name()};
}

void parse_addition(Cursor at, AlterClauses& clauses) {
  if (at.accept("system versioning")) {
    clauses.is_system_versioned = true;
    return;
  }
  if (!at.accept("column") && parse_key(at, clauses.keys)) return;
  const bool is_optional = at.accept("if not exists");
  if (!at.is_at("(")) return clauses.definitions.push_back({{"", is_optional}, at});
  for (const Cursor& element : at.group().split()) {
    if (!parse_key(element, clauses.keys)) clauses.definitions.push_back({{"", is_optional}, element});
  }
  at.expect_end();
}

void parse_drop(Cursor at, AlterClauses& clauses) {
  if (at.accept("primary key")) {
    clauses.dropped_indexes.push_back({"PRIMARY"});
  } else if (at.accept_any("index key")) {
    clauses.dropped_indexes.push_back(take_existing(at));
  } else if (at.accept("foreign key")) {
    clauses.dropped_foreign_keys.push_back(take_existing(at));
  } else if (at.accept("constraint")) {
    // It may be of any kind, and checks are not followed.
    clauses.dropped_foreign_keys.push_back({take_existing(at).name, true});
    clauses.dropped_unique_keys.push_back(clauses.dropped_foreign_keys.back().name);
  } else if (at.accept("system versioning")) {
    clauses.is_system_versioned = false;
  } else if (at.is_at("check") || at.is_at("period for") || at.is_at("period if exists")) {
    return;
  } else {
    at.accept("column");
    clauses.dropped_columns.push_back(take_existing(at));
    at.accept_any("restrict cascade");
  }
  at.expect_end();
}

void parse_rename(Cursor at, const std::string& default_database, AlterClauses& clauses) {
  if (at.accept("column")) {
    clauses.renamed_columns.push_back(take_rename(at));
  } else if (at.accept_any("index key")) {
    clauses.renamed_indexes.push_back(take_rename(at));
  } else {
    at.accept_any("to as =");
    clauses.new_name = parse_table_name(at, default_database);
  }
  at.expect_end();
}

bool is_partition_clause(const Cursor& at) { return at.peek(1).keyword == "partition" || at.is_at("convert table"); }

// The list of partitions has commas of its own, so such a clause is the last that is read.
void parse_partition_clause(Cursor at, const std::string& default_database, AlterClauses& clauses) {
  // The rows whose values a new list leaves out are lost.
  const bool moves_lists = at.is_at("reorganize") && std::ranges::count(at.rest(), "in", &Token::keyword) > 0;
  if (at.is_at_any("add coalesce rebuild optimize analyze check reorganize") && !moves_lists) return;
  clauses.rewrite = "a statement on its partitions has changed its rows";
  if (!at.is_at_any("exchange convert")) return;
  clauses.absorbs_partner = at.is_at("convert table");
  at.take_until("table");
  at.expect("table");
  clauses.partner = parse_table_name(at, default_database);
}

bool may_copy_rows(Cursor clause) {
  if (clause.accept("algorithm")) return clause.has("copy");
  return clause.is_at_any("force convert order") || clause.is_at("drop primary key") || clause.has("engine") ||
         clause.has("check") || clause.has("references");
}

void parse_clause(Cursor at, const std::string& default_database, AlterClauses& clauses) {
  if (at.accept("add")) {
    parse_addition(at, clauses);
  } else if (at.accept("drop")) {
    parse_drop(at, clauses);
  } else if (at.accept("rename")) {
    parse_rename(at, default_database, clauses);
  } else if (at.is_at_any("change modify")) {
    const bool names_twice = at.take().keyword == "change";
    at.accept("column");
    const bool is_optional = at.accept("if exists");
    Cursor old_name = at;
    const std::string name = (names_twice ? at : old_name).name();
    clauses.definitions.push_back({{name, is_optional}, at});
  } else if (at.accept("alter")) {
    if (at.is_at_any("index key check constraint")) return;
    at.accept("column");
    const AlterClauses::Name column = take_existing(at);
    clauses.settings.push_back({column, at});
  } else if (at.accept("convert to")) {
    for (CollationClause& conversion = clauses.conversion.emplace(); !at.done();) {
      if (!conversion.accept(at)) at.refuse();
    }
  } else if (at.is_at_any("discard import union")) {
    clauses.rewrite = "its storage was replaced";
  } else if (at.is_at_any(kHarmlessClauses) || at.peek(1).keyword == "=") {
    clauses.options.parse(at);
  } else {
    at.refuse();
  }
}

}  // namespace

void AlterClauses::parse(Cursor at, const std::string& default_database) {
  may_copy = at.has("partition by") || at.has("remove partitioning");
  // These two follow the other clauses without a comma, and change no row.
  at = at.take_until("partition by").take_until("remove partitioning");
  for (bool is_in_order = false; !at.done(); at.accept(",")) {
    if (is_partition_clause(at)) return parse_partition_clause(at, default_database, *this);
    const Cursor clause = at.take_until(",");
    may_copy = may_copy || may_copy_rows(clause);
    const bool is_sort_key = clause.rest().size() == 1 || is_among(clause.peek(1).keyword, "asc desc");
    is_in_order = clause.is_at("order by") || (is_in_order && is_sort_key);
    try {
      if (!is_in_order) parse_clause(clause, default_database, *this);
    } catch (const Error& error) {
      doubt = error.what();
    }
  }
  if (options.is_system_versioned) is_system_versioned = true;
}

}  // namespace fanlog::mysql_source
