#include "scheme/rules/where.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "scheme/rules/expression.h"
#include "scheme/value.h"
#include "support/error.h"
#include "support/text/ascii.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

using Syntax = Expression::Kind;

// Without quotes, PostgreSQL never reads these as a column.
constexpr std::array<std::string_view, 23> kReservedWords = {"all",
                                                             "and",
                                                             "any",
                                                             "array",
                                                             "case",
                                                             "cast",
                                                             "current_catalog",
                                                             "current_date",
                                                             "current_role",
                                                             "current_schema",
                                                             "current_time",
                                                             "current_timestamp",
                                                             "current_user",
                                                             "in",
                                                             "is",
                                                             "localtime",
                                                             "localtimestamp",
                                                             "not",
                                                             "or",
                                                             "select",
                                                             "session_user",
                                                             "system_user",
                                                             "user"};

// Longer spellings come first.
constexpr std::array<std::pair<std::string_view, Relation>, 7> kRelations = {{{"<>", Relation::Unequal},
                                                                              {"!=", Relation::Unequal},
                                                                              {"<=", Relation::AtMost},
                                                                              {">=", Relation::AtLeast},
                                                                              {"=", Relation::Equal},
                                                                              {"<", Relation::Less},
                                                                              {">", Relation::Greater}}};

constexpr std::string_view kNoSubqueries =
    "a subquery is not supported; to keep the rows whose foreign key points to a row that the sink keeps, give the "
    "table `follow = \"schema.table\"`";
constexpr std::string_view kNoCasts = "a cast is not supported; a literal in single quotes takes its column's type";

bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || ascii::is_digit(letter) ||
         letter == '_' || letter == '$' || static_cast<unsigned char>(letter) >= 0x80;
}

std::string word_at(std::string_view text) {
  const auto* end = std::find_if_not(text.begin(), text.end(), is_word_letter);
  return ascii::lower(text.substr(0, end - text.begin()));
}

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }

Expression wrap(Syntax kind, Expression part) {
  Expression result{.kind = kind};
  result.parts.push_back(std::move(part));
  return result;
}

Expression negated_if(bool negated, Expression part) {
  return negated ? wrap(Syntax::Not, std::move(part)) : std::move(part);
}

Expression comparison(const Expression& left, Relation relation, const Expression& right) {
  return {.kind = Syntax::Compare, .relation = relation, .parts = {left, right}};
}

Expression within(const Expression& tested, const Expression& low, const Expression& high) {
  return {.kind = Syntax::And,
          .parts = {comparison(tested, Relation::AtLeast, low), comparison(tested, Relation::AtMost, high)}};
}

// IS NOT DISTINCT FROM, which is never unknown. Against a literal it stays a plain AND, so that it is found by hash.
Expression sameness(const Expression& left, const Expression& right) {
  if (left.kind == Syntax::Null) return wrap(Syntax::IsNull, right);
  if (right.kind == Syntax::Null) return wrap(Syntax::IsNull, left);
  Expression equal = wrap(Syntax::And, comparison(left, Relation::Equal, right));
  Expression both_null{.kind = Syntax::And};
  for (const Expression* side : {&left, &right}) {
    if (!side->is_column()) continue;
    equal.parts.push_back(wrap(Syntax::Not, wrap(Syntax::IsNull, *side)));
    both_null.parts.push_back(wrap(Syntax::IsNull, *side));
  }
  if (both_null.parts.size() < 2) return equal;
  return {.kind = Syntax::Or, .parts = {std::move(equal), std::move(both_null)}};
}

// Recursive descent, with PostgreSQL's precedence. `rest_` never starts with a space.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) { advance(0); }

  Expression whole() {
    Expression result = disjunction();
    if (!rest_.empty()) fail("expected a comparison, BETWEEN, IN, LIKE, IS, AND, OR or the end");
    return result;
  }

 private:
  Expression disjunction() { return chain(Syntax::Or, "or", &Parser::conjunction); }
  Expression conjunction() { return chain(Syntax::And, "and", &Parser::negation); }

  Expression chain(Syntax kind, std::string_view word, Expression (Parser::*part)()) {
    Expression result = wrap(kind, (this->*part)());
    while (take_word(word)) result.parts.push_back((this->*part)());
    if (result.parts.size() == 1) return std::move(result.parts.front());
    return result;
  }

  Expression nested(Expression (Parser::*part)()) {
    if (++depth_ > kMaxWhereDepth) fail(fmt::format("parentheses and NOT nest at most {} deep", kMaxWhereDepth));
    Expression result = (this->*part)();
    --depth_;
    return result;
  }

  Expression negation() { return take_word("not") ? wrap(Syntax::Not, nested(&Parser::negation)) : test(); }

  Expression test() {
    Expression left = term();
    if (!left.is_operand()) return left;
    if (const std::optional<Relation> relation = take_relation()) return comparison(left, *relation, operand());
    if (take_word("is")) return after_is(left);
    const bool negated = take_word("not");
    if (take_word("in")) return negated_if(negated, list(std::move(left)));
    if (take_word("between")) return negated_if(negated, range(left));
    if (take_word("like")) return negated_if(negated, like(std::move(left)));
    if (next_word() == "ilike" || next_word() == "similar" || rest_.starts_with('~') || rest_.starts_with("!~")) {
      fail("this kind of pattern is not supported; use LIKE");
    }
    if (negated) fail("expected IN, BETWEEN or LIKE");
    return left;
  }

  Expression after_is(const Expression& left) {
    const bool negated = take_word("not");
    if (take_word("null")) return negated_if(negated, wrap(Syntax::IsNull, left));
    if (!take_word("distinct") || !take_word("from")) fail("expected NULL or DISTINCT FROM");
    return negated_if(!negated, sameness(left, operand()));
  }

  Expression range(const Expression& tested) {
    const bool is_symmetric = take_word("symmetric");
    if (!is_symmetric) take_word("asymmetric");
    const Expression one = operand();
    if (!take_word("and")) fail("expected AND");
    const Expression other = operand();
    if (!is_symmetric) return within(tested, one, other);
    return {.kind = Syntax::Or, .parts = {within(tested, one, other), within(tested, other, one)}};
  }

  Expression like(Expression left) {
    Expression result = wrap(Syntax::Like, std::move(left));
    result.parts.push_back(string_or_null());
    if (take_word("escape")) result.parts.push_back(string_or_null());
    return result;
  }

  Expression string_or_null() {
    const std::string_view start = rest_;
    Expression result = operand();
    if (result.kind == Syntax::String || result.kind == Syntax::Null) return result;
    rest_ = start;
    fail("expected a string in single quotes");
  }

  Expression list(Expression left) {
    Expression result = wrap(Syntax::In, std::move(left));
    if (!take("(")) fail("expected (");
    do {
      result.parts.push_back(operand());
    } while (take(","));
    if (!take(")")) fail("expected a comma or )");
    return result;
  }

  Expression operand() {
    const std::string_view start = rest_;
    Expression result = term();
    if (result.is_operand()) return result;
    rest_ = start;
    fail("expected a column or a literal");
  }

  Expression term() {
    Expression result = primary();
    while (rest_.starts_with('%')) {
      if (!result.is_column() || result.modulus != 0) fail("% takes a column on its left, as in `id % 100`");
      take("%");
      result.modulus = modulus();
    }
    if (rest_.starts_with("::")) fail(kNoCasts);
    if (rest_.starts_with('.')) {
      fail("name a column of this table, with nothing before it; to filter by another table, use `follow`");
    }
    if (rest_.find_first_of("+-*/^|&") == 0) fail("this operator is not supported; the only arithmetic is %");
    return result;
  }

  int64_t modulus() {
    const std::string_view start = rest_;
    const Expression divisor = primary();
    std::string_view digits = divisor.text;
    ascii::skip(digits, '-');
    const int64_t magnitude = divisor.kind == Syntax::Number ? value::parse_number<int64_t>(digits).value_or(0) : 0;
    if (magnitude != 0) return magnitude;
    rest_ = start;
    fail("% takes a whole number of at most 64 bits on its right, and not 0");
  }

  Expression primary() {
    if (take("(")) {
      Expression result = nested(&Parser::disjunction);
      if (!take(")")) fail("expected )");
      return result;
    }
    if (rest_.starts_with('\'')) return {Syntax::String, quoted()};
    if (rest_.starts_with('"')) return {Syntax::Column, quoted()};
    if (rest_.find_first_of("+-.0123456789") == 0) return {Syntax::Number, number()};
    if (take_word("true")) return {Syntax::Boolean, "t"};
    if (take_word("false")) return {Syntax::Boolean, "f"};
    if (take_word("null")) return {Syntax::Null};
    return {Syntax::Column, name()};
  }

  std::string name() {
    std::string word = next_word();
    if (word.empty() || word.front() == '$') fail("expected a column or a literal");
    refuse_other_uses(word);
    if (std::find(kReservedWords.begin(), kReservedWords.end(), word) != kReservedWords.end()) {
      const bool is_function = word.starts_with("current_") || word.starts_with("local") || word.ends_with("user");
      fail(fmt::format("{}; for a column of this name, write \"{}\" in quotes",
                       is_function ? "a function is not supported" : "expected a column or a literal", word));
    }
    advance(word.size());
    return word;
  }

  // Explains what is SQL, but more than a row's own values can decide. `word` comes next.
  void refuse_other_uses(std::string_view word) const {
    const std::string_view after = ascii::trim(rest_.substr(word.size()));
    const bool is_call = after.starts_with('(');
    const std::string inner = word_at(ascii::trim(after.substr(is_call ? 1 : 0)));
    if (word == "select" || (is_call && (word == "exists" || inner == "select"))) fail(kNoSubqueries);
    if (is_call && (word == "any" || word == "some" || word == "all")) fail("this is not supported; use IN or NOT IN");
    if (is_call && word == "cast") fail(kNoCasts);
    if (is_call && word != "and" && word != "or" && word != "in") {
      fail("a function is not supported; filter on a column that holds its result");
    }
    if (after.starts_with('\'') && word.size() > 1 && word != "like") fail(kNoCasts);
  }

  std::string quoted() {
    const char quote = rest_.front();
    std::string result;
    for (size_t i = 1; i < rest_.size(); ++i) {
      if (rest_[i] == '\0') fail("a name or string cannot hold a zero byte");
      if (rest_[i] == quote && (++i == rest_.size() || rest_[i] != quote)) {
        if (quote == '"' && result.empty()) fail("a name cannot be empty");
        advance(i);
        return result;
      }
      result += rest_[i];
    }
    fail("this quote is never closed");
  }

  std::string number() {
    const bool negative = take("-");
    if (!negative) take("+");
    std::string_view tail = rest_;
    size_t digits = ascii::take_digits(tail).size();
    if (ascii::skip(tail, ".")) digits += ascii::take_digits(tail).size();
    if (ascii::skip(tail, "e") || ascii::skip(tail, "E")) {
      if (!ascii::skip(tail, "-")) ascii::skip(tail, "+");
      if (ascii::take_digits(tail).empty()) digits = 0;
    }
    if (digits == 0 || (!tail.empty() && is_word_letter(tail.front()))) fail("expected a decimal number");
    const std::string magnitude(rest_.substr(0, rest_.size() - tail.size()));
    advance(magnitude.size());
    return negative ? '-' + magnitude : magnitude;
  }

  std::optional<Relation> take_relation() {
    for (const auto& [symbol, relation] : kRelations) {
      if (take(symbol)) return relation;
    }
    return std::nullopt;
  }

  std::string next_word() const { return word_at(rest_); }

  bool take_word(std::string_view word) {
    if (next_word() != word) return false;
    advance(word.size());
    return true;
  }

  bool take(std::string_view symbol) {
    if (!rest_.starts_with(symbol)) return false;
    advance(symbol.size());
    return true;
  }

  void advance(size_t count) {
    rest_.remove_prefix(count);
    while (!rest_.empty() && ascii::is_space(rest_.front())) rest_.remove_prefix(1);
  }

  [[noreturn]] void fail(std::string_view reason) const {
    if (rest_.empty()) throw UsageError("at the end of the condition: {}", reason);
    size_t shown = std::min<size_t>(rest_.size(), 20);
    while (shown < rest_.size() && !starts_character(rest_[shown])) ++shown;
    const auto before = std::count_if(text_.begin(), text_.end() - rest_.size(), starts_character);
    throw UsageError("at character {} of the condition, near `{}`: {}", before + 1, printable(rest_.substr(0, shown)),
                     reason);
  }

  std::string_view text_;
  std::string_view rest_;
  size_t depth_ = 0;
};

}  // namespace

Expression parse_where(std::string_view text) {
  if (text.size() > kMaxWhereBytes) {
    throw UsageError("the condition has {} bytes, and the limit is {}", text.size(), kMaxWhereBytes);
  }
  return Parser(text).whole();
}

void check_where(std::string_view text) { parse_where(text); }

}  // namespace fanlog
