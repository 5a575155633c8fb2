#include "scheme/rules/where.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "scheme/rules/expression.h"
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

bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || ascii::is_digit(letter) ||
         letter == '_' || letter == '$' || static_cast<unsigned char>(letter) >= 0x80;
}

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }

Expression wrap(Syntax kind, Expression part) {
  Expression result{.kind = kind};
  result.parts.push_back(std::move(part));
  return result;
}

// Recursive descent, with PostgreSQL's precedence. `rest_` never starts with a space.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) { advance(0); }

  Expression whole() {
    Expression result = disjunction();
    if (!rest_.empty()) fail("expected a comparison, IN, IS NULL, AND, OR or the end");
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
    Expression left = primary();
    if (!left.is_operand()) return left;
    if (const std::optional<Relation> relation = take_relation()) {
      Expression result = wrap(Syntax::Compare, std::move(left));
      result.relation = *relation;
      result.parts.push_back(operand());
      return result;
    }
    if (take_word("is")) {
      const bool negated = take_word("not");
      if (!take_word("null")) fail("expected NULL");
      Expression result = wrap(Syntax::IsNull, std::move(left));
      return negated ? wrap(Syntax::Not, std::move(result)) : result;
    }
    if (take_word("not")) {
      if (!take_word("in")) fail("expected IN");
      return wrap(Syntax::Not, list(std::move(left)));
    }
    return take_word("in") ? list(std::move(left)) : left;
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
    Expression result = primary();
    if (result.is_operand()) return result;
    rest_ = start;
    fail("expected a column or a literal");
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
    if (std::find(kReservedWords.begin(), kReservedWords.end(), word) != kReservedWords.end()) {
      fail(fmt::format("expected a column or a literal; for a column of this name, write \"{}\" in quotes", word));
    }
    advance(word.size());
    return word;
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

  std::string next_word() const {
    const auto* end = std::find_if_not(rest_.begin(), rest_.end(), is_word_letter);
    return ascii::lower(rest_.substr(0, end - rest_.begin()));
  }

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
