// In doubles, 19.99 * 3 is not 59.97. So a decimal is computed as a whole number of its smallest unit, and divided only
// at the end, which gives the very double that the source's result would be stored as. SQLite turns an integer that
// overflows into a real, and all that is computed from it. A check on the column then refuses the row.
#include <algorithm>
#include <exception>

#include "scheme/value.h"
#include "sink/sql/ddl/postgres_text.h"
#include "sink/sqlite/native_forms.h"
#include "sink/sqlite/postgres_expressions.h"
#include "support/text/ascii.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

constexpr int kDeepestTerm = 12;
constexpr size_t kLongestTerm = 4000;
constexpr int kLargestScale = 18;

// The expression has something that SQLite lacks, or that means something else there.
struct Untranslatable : std::exception {};

void require(bool holds) {
  if (!holds) throw Untranslatable();
}

struct Term {
  // This is Integer, Decimal, Text or Boolean.
  ValueKind kind = ValueKind::Integer;
  std::string sql;
  // A Decimal's `sql` gives its value times ten to this power.
  int scale = 0;
  // The condition that a Decimal is NaN, unless it is NULL. It is empty if it never is.
  std::string is_nan;

  bool is_number() const { return kind == ValueKind::Integer || kind == ValueKind::Decimal; }
};

std::string power_of_ten(int exponent) {
  require(exponent >= 0 && exponent <= kLargestScale);
  return '1' + std::string(static_cast<size_t>(exponent), '0');
}

// Halves are rounded away from zero, as on the source.
Term at_scale(Term term, int scale) {
  require(term.is_number() && scale >= 0);
  if (scale > term.scale) term.sql = fmt::format("({} * {})", term.sql, power_of_ten(scale - term.scale));
  if (scale < term.scale) {
    const std::string unit = power_of_ten(term.scale - scale);
    term.sql = fmt::format("(({0} + CASE WHEN {0} < 0 THEN -{1} ELSE {1} END / 2) / {1})", term.sql, unit);
  }
  return {ValueKind::Decimal, term.sql, scale, term.is_nan};
}

Term numeral_term(std::string digits) {
  const size_t point = digits.find('.');
  const bool is_whole = point == std::string::npos;
  if (!is_whole) digits.erase(point, 1);
  const std::optional<int64_t> number = value::parse_number<int64_t>(digits);
  if (!number) throw Untranslatable();
  return {is_whole ? ValueKind::Integer : ValueKind::Decimal, fmt::format("({})", *number),
          is_whole ? 0 : static_cast<int>(digits.size() - point)};
}

Term column_term(const StoredColumn& column) {
  const std::string name = quote_name(column.name);
  if (column.kind == ValueKind::Integer || column.kind == ValueKind::Text) return {column.kind, name};
  const int scale = column.scale.value_or(-1);
  require(column.kind == ValueKind::Decimal && column.form == ColumnForm::Native && scale <= kMostDecimalDigits);
  const std::string scaled = fmt::format("{} * {}.0", name, power_of_ten(scale));
  std::string sql = fmt::format("CAST(round({}) AS INTEGER)", scaled);
  if (column.precision > kMostDecimalDigits) {
    sql = fmt::format("CASE WHEN abs({0}) < 1e{1} THEN {2} ELSE {0} END", scaled, kMostDecimalDigits, sql);
  }
  return {ValueKind::Decimal, sql, scale, name + " IS 'NaN'"};
}

Term cast_term(Term term, std::string_view type) {
  if (type == "numeric") return at_scale(term, term.scale);
  if (sql::is_text_type(type) && term.kind == ValueKind::Integer)
    return {ValueKind::Text, "CAST(" + term.sql + " AS TEXT)"};
  require(term.kind == (sql::is_text_type(type) ? ValueKind::Text : ValueKind::Integer));
  return term;
}

std::string either(const std::string& one, const std::string& other) {
  return one.empty() || other.empty() ? one + other : fmt::format("({} OR {})", one, other);
}

Term operation_term(Term left, std::string_view sign, Term right) {
  const auto joined = [&] { return fmt::format("({} {} {})", left.sql, sign, right.sql); };
  if (sign == "||") {
    require(left.kind == ValueKind::Text && right.kind == ValueKind::Text);
    return {ValueKind::Text, joined()};
  }
  if (left.kind == ValueKind::Integer && right.kind == ValueKind::Integer) {
    return {sign.find_first_of("<=>") == 0 ? ValueKind::Boolean : ValueKind::Integer, joined()};
  }
  require(left.is_number() && right.is_number() && (sign == "+" || sign == "-" || sign == "*"));
  const int scale = sign == "*" ? left.scale + right.scale : std::max(left.scale, right.scale);
  if (sign != "*") {
    left = at_scale(left, scale);
    right = at_scale(right, scale);
  }
  return {ValueKind::Decimal, joined(), scale, either(left.is_nan, right.is_nan)};
}

Term coalesce_term(Term first, Term second) {
  require(first.kind == second.kind);
  if (first.kind == ValueKind::Decimal) {
    first = at_scale(first, std::max(first.scale, second.scale));
    second = at_scale(second, first.scale);
  }
  const std::string is_nan =
      either(first.is_nan, second.is_nan.empty() ? "" : fmt::format("({} IS NULL AND {})", first.sql, second.is_nan));
  return {first.kind, fmt::format("coalesce({}, {})", first.sql, second.sql), first.scale, is_nan};
}

// PostgreSQL puts each operation in parentheses, so there is no precedence to know.
class TermReader {
 public:
  TermReader(std::string_view text, const std::map<std::string, const StoredColumn*>& inputs)
      : rest_(text), inputs_(inputs) {}

  Term whole() {
    Term result = term();
    require(rest_.empty());
    return result;
  }

 private:
  bool take(std::string_view word) { return ascii::skip(rest_, word); }

  // Whatever follows a type's name, such as modifiers or brackets, fails in the caller.
  std::string_view type() {
    for (const std::string_view name : {"integer", "bigint", "smallint", "numeric", "text", "character varying"}) {
      if (take(name)) return name;
    }
    throw Untranslatable();
  }

  Term term() {
    require(++depth_ <= kDeepestTerm);
    Term result = primary();
    if (take("::")) result = cast_term(result, type());
    require(result.sql.size() + result.is_nan.size() <= kLongestTerm);
    --depth_;
    return result;
  }

  Term primary() {
    if (take("(")) {
      Term result = operation();
      require(take(")"));
      return result;
    }
    if (const std::optional<std::string> text = sql::take_in_quotes(rest_, '\'')) {
      require(take("::"));
      const std::string_view name = type();
      return sql::is_text_type(name) ? Term{ValueKind::Text, quote_text(*text)} : cast_term(numeral_term(*text), name);
    }
    if (const std::string_view numeral = sql::take_numeral(rest_); !numeral.empty()) {
      return numeral_term(std::string(numeral));
    }
    if (const std::optional<std::string> name = sql::take_in_quotes(rest_, '"')) return input(*name);
    const std::string word(rest_.substr(0, rest_.find_first_of(" (),:")));
    rest_.remove_prefix(word.size());
    if (take("(")) return call(word);
    // A column of such a name would be in quotes.
    require(word != "true" && word != "false" && word == ascii::lower(word));
    return input(word);
  }

  Term input(const std::string& name) const {
    const auto found = inputs_.find(name);
    require(found != inputs_.end());
    return column_term(*found->second);
  }

  Term operation() {
    if (take("- ")) return operation_term(numeral_term("0"), "-", term());
    Term left = term();
    for (const std::string_view sign : {"+", "-", "*", "/", "%", "||", "=", "<>", "<", "<=", ">", ">="}) {
      if (take(fmt::format(" {} ", sign))) return operation_term(left, sign, term());
    }
    return left;
  }

  Term call(const std::string& function) {
    Term result = term();
    if (function == "COALESCE") {
      while (take(", ")) {
        result = coalesce_term(result, term());
        require(result.sql.size() + result.is_nan.size() <= kLongestTerm);
      }
    } else if (function == "round" && result.kind == ValueKind::Decimal) {
      int32_t scale = 0;
      require(!take(", ") || ascii::take_number(rest_, 1, 2, scale));
      result = at_scale(result, scale);
    } else if (function == "abs" && result.is_number()) {
      result.sql = "abs(" + result.sql + ')';
    } else {
      require((function == "length" || function == "char_length") && result.kind == ValueKind::Text);
      result = {ValueKind::Integer, "length(" + result.sql + ')'};
    }
    require(take(")"));
    return result;
  }

  std::string_view rest_;
  const std::map<std::string, const StoredColumn*>& inputs_;
  int depth_ = 0;
};

std::string generated_as(const std::string& sql) { return fmt::format("GENERATED ALWAYS AS ({}) STORED", sql); }

std::string decimal_generation(const Term& computed, const Column& column, const StoredColumn& stored) {
  // A domain does not tell its scale.
  require(stored.form != ColumnForm::Exact && sql::without_modifiers(column.type) == "numeric");
  const Term term = at_scale(computed, column.details.scale ? *column.details.scale : computed.scale);
  require(term.scale <= kMostDecimalDigits);
  const bool may_round = stored.form == ColumnForm::Real;
  std::string cases = fmt::format("WHEN {} IS NULL THEN NULL", term.sql);
  if (!term.is_nan.empty()) cases += fmt::format(" WHEN {} THEN 'NaN'", term.is_nan);
  if (!may_round) cases += fmt::format(" WHEN typeof({}) = 'real' THEN 9e999", term.sql);
  std::string clause =
      generated_as(fmt::format("CASE {} ELSE {} / {}.0 END", cases, term.sql, power_of_ten(term.scale)));
  if (may_round) return clause;
  // SQLite's error has nothing but the constraint's name.
  const std::string name = fmt::format(
      "column {} needs more than {} digits. In the table's sqlite_types, 'real' rounds it and 'exact' leaves it out; "
      "then run `fanlog activate` and `fanlog reload`",
      column.name, kMostDecimalDigits);
  return fmt::format("{} CONSTRAINT {} CHECK (abs({}) < 1e{})", clause, quote_name(name), quote_name(stored.name),
                     kMostDecimalDigits - term.scale);
}

}  // namespace

std::optional<std::string> translate_generation(std::string_view expression, const Column& column,
                                                const StoredColumn& stored,
                                                const std::map<std::string, const StoredColumn*>& inputs) try {
  const Term term = TermReader(expression, inputs).whole();
  if (column.kind == ValueKind::Decimal) return decimal_generation(term, column, stored);
  require(term.kind == column.kind &&
          (term.kind != ValueKind::Text || sql::is_text_type(sql::without_modifiers(column.type))));
  // The source cuts off spaces beyond the column's length, and refuses anything else there.
  const std::optional<uint32_t> length = column.details.length;
  return generated_as(length ? fmt::format("substr({}, 1, {})", term.sql, *length) : term.sql);
} catch (const Untranslatable&) {
  return std::nullopt;
}

}  // namespace fanlog::sqlite
