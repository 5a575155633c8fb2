#include "origin/postgres/snapshot/filter_sql.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "scheme/value.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

using Sql = std::optional<std::string>;
// A field's cell and modulus.
using Operand = std::pair<size_t, int64_t>;
// For some operands, the literals of which a row must have one.
using Demands = std::map<Operand, std::set<std::string>>;

// The source tests each of these on every row of a scan, so more of them would cost more than they save.
constexpr size_t kMostAlternatives = 16;

// PostgreSQL recurses at each % of a pattern, and gives up when its stack is full.
constexpr size_t kLongestPattern = 1000;

Operand operand_of(const Predicate& predicate) { return {predicate.fields[0].cell, predicate.fields[0].modulus}; }

bool is_plain_decimal(std::string_view text) {
  return text.size() < 100 && text.find_first_not_of("+-.0123456789") == std::string_view::npos;
}

// PostgreSQL refuses some of the dates outside the years 1 to 9999.
bool is_plain_moment(std::string_view text) { return text.find('-') == 4 && !text.ends_with("BC"); }

// Another encoding may lack a character, and sorts them in another order.
bool is_plain_text(std::string_view text, bool is_utf8) {
  return std::all_of(text.begin(), text.end(),
                     [&](char byte) { return byte != 0 && (is_utf8 || static_cast<unsigned char>(byte) < 0x80); });
}

Sql literal_sql(const Column& column, const std::string& text, bool is_utf8) {
  const auto quoted_if = [&](bool is_safe) { return is_safe ? Sql(quote_text(text)) : std::nullopt; };
  switch (column.kind) {
    case ValueKind::Integer: {
      // A quoted number would have to fit the column's own type.
      const std::optional<int64_t> number = value::parse_number<int64_t>(text);
      return number ? Sql(std::to_string(*number)) : std::nullopt;
    }
    case ValueKind::Decimal:
      return quoted_if(is_plain_decimal(text));
    case ValueKind::Text:
    case ValueKind::PaddedText:
    case ValueKind::Enum:
      return quoted_if(is_plain_text(text, is_utf8));
    case ValueKind::Date:
    case ValueKind::Timestamp:
    case ValueKind::UtcTimestamp:
      return quoted_if(is_plain_moment(text));
    case ValueKind::Boolean:
    case ValueKind::Bytes:
    case ValueKind::Time:
    case ValueKind::Uuid:
      return quote_text(text);
    default:
      return std::nullopt;
  }
}

std::string joined(const std::vector<std::string>& parts, std::string_view word) {
  return parts.size() == 1 ? parts.front() : "(" + join(parts, word) + ")";
}

class Translator {
 public:
  explicit Translator(const FilteredTable& table) : table_(table) {}

  // A condition for at least the rows of which `predicate` is `outcome`, and not unknown.
  Sql rows_where(const Predicate& predicate, bool outcome) const {
    switch (predicate.kind) {
      case Predicate::Kind::Constant:
        return predicate.truth == (outcome ? Truth::True : Truth::False) ? std::nullopt : Sql("false");
      case Predicate::Kind::IsNull:
        return sql_of(operand_of(predicate)) + (outcome ? " is null" : " is not null");
      case Predicate::Kind::Not:
        return rows_where(predicate.parts[0], !outcome);
      case Predicate::Kind::And:
      case Predicate::Kind::Or:
        return combination(predicate, outcome);
      case Predicate::Kind::Among:
      case Predicate::Kind::CompareKey:
        return comparison(predicate, outcome);
      case Predicate::Kind::Like:
        return like(predicate, outcome);
      default:
        return std::nullopt;
    }
  }

  Demands demands_of(const Predicate& predicate) const {
    if (predicate.kind == Predicate::Kind::Among) {
      const std::optional<std::set<std::string>> literals = literals_of(predicate);
      return literals && !literals->empty() ? Demands{{operand_of(predicate), *literals}} : Demands();
    }
    if (predicate.kind != Predicate::Kind::And && predicate.kind != Predicate::Kind::Or) return {};
    Demands demands = demands_of(predicate.parts[0]);
    for (size_t i = 1; i < predicate.parts.size(); ++i) {
      Demands next = demands_of(predicate.parts[i]);
      if (predicate.kind == Predicate::Kind::And) {
        demands.merge(next);
      } else {
        allow_also(demands, next);
      }
    }
    return demands;
  }

  static void allow_also(Demands& demands, const Demands& others) {
    std::erase_if(demands, [&](const auto& demand) { return !others.contains(demand.first); });
    for (auto& [operand, literals] : demands) literals.insert(others.at(operand).begin(), others.at(operand).end());
  }

  std::string rows_meeting(const Demands& demands) const {
    std::vector<std::string> parts;
    for (const auto& [operand, literals] : demands) {
      const std::vector<std::string> list(literals.begin(), literals.end());
      parts.push_back(fmt::format("{} in ({})", sql_of(operand), join(list, ", ")));
    }
    return joined(parts, " and ");
  }

 private:
  std::string sql_of(const Operand& operand) const {
    const std::string& name = table_.columns[operand.first].name;
    return operand.second == 0 ? name : fmt::format("{} % {}", name, operand.second);
  }

  std::optional<std::set<std::string>> literals_of(const Predicate& predicate) const {
    const Field& field = predicate.fields[0];
    if (!table_.columns[field.cell].is_comparable) return std::nullopt;
    std::set<std::string> literals;
    for (const std::string& text : predicate.literals) {
      const Sql literal = literal_sql(*field.column, text, table_.is_utf8);
      if (!literal) return std::nullopt;
      literals.insert(*literal);
    }
    return literals;
  }

  Sql comparison(const Predicate& predicate, bool outcome) const {
    // These are in the order of `Relation`.
    static constexpr std::array kOperators{"=", "<>", "<", "<=", ">", ">="};
    const std::optional<std::set<std::string>> literals = literals_of(predicate);
    if (!literals) return std::nullopt;
    const Field& field = predicate.fields[0];
    std::string sql;
    if (predicate.kind == Predicate::Kind::Among) {
      // A list with a NULL in it is never false.
      if (literals->empty() || (!outcome && predicate.truth == Truth::Unknown)) return "false";
      sql = rows_meeting({{operand_of(predicate), *literals}});
    } else {
      const bool is_text = field.column->kind == ValueKind::Text || field.column->kind == ValueKind::PaddedText;
      if (is_text && !table_.is_utf8) return std::nullopt;
      sql = fmt::format("{} {} {}", sql_of(operand_of(predicate)),
                        kOperators.at(static_cast<size_t>(predicate.relation)), *literals->begin());
    }
    return outcome ? sql : "not (" + sql + ")";
  }

  // What is one character in another encoding need not be one in UTF-8.
  Sql like(const Predicate& predicate, bool outcome) const {
    const std::optional<std::set<std::string>> literals = literals_of(predicate);
    if (!literals || literals->begin()->size() > kLongestPattern) return std::nullopt;
    if (predicate.pattern->counts_characters() && !table_.is_utf8) return std::nullopt;
    return fmt::format("{} {} {}", sql_of(operand_of(predicate)), outcome ? "like" : "not like", *literals->begin());
  }

  Sql combination(const Predicate& predicate, bool outcome) const {
    const bool needs_all = outcome == (predicate.kind == Predicate::Kind::And);
    std::vector<std::string> parts;
    for (const Predicate& part : predicate.parts) {
      if (Sql sql = rows_where(part, outcome)) {
        parts.push_back(std::move(*sql));
      } else if (!needs_all) {
        return std::nullopt;
      }
    }
    return parts.empty() ? std::nullopt : Sql(joined(parts, needs_all ? " and " : " or "));
  }

  const FilteredTable& table_;
};

}  // namespace

// Filters that demand values of the same columns, as hundreds with `store = N` do, become one list for each column. The
// source looks those up in an index, or tests them by hash.
std::optional<std::string> condition_for(const std::vector<const Filter*>& filters, const FilteredTable& table) {
  struct Family {
    Demands demands;
    std::vector<const Filter*> filters;
  };
  const Translator translator(table);
  std::map<std::vector<Operand>, Family> families;
  for (const Filter* filter : filters) {
    if (filter == nullptr) return std::nullopt;
    const Demands demands = translator.demands_of(filter->condition());
    std::vector<Operand> operands;
    for (const auto& [operand, literals] : demands) operands.push_back(operand);
    Family& family = families.try_emplace(operands, Family{demands}).first->second;
    Translator::allow_also(family.demands, demands);
    family.filters.push_back(filter);
  }
  std::vector<std::string> alternatives;
  for (const auto& [operands, family] : families) {
    if (!operands.empty() && family.filters.size() > 1) {
      alternatives.push_back(translator.rows_meeting(family.demands));
      continue;
    }
    for (const Filter* filter : family.filters) {
      Sql sql = translator.rows_where(filter->condition(), true);
      if (!sql) return std::nullopt;
      alternatives.push_back(std::move(*sql));
    }
  }
  if (alternatives.empty() || alternatives.size() > kMostAlternatives) return std::nullopt;
  return joined(alternatives, " or ");
}

}  // namespace fanlog::pg_source
