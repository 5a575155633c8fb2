#include <algorithm>

#include "origin/mysql/ddl/tokens.h"
#include "scheme/value.h"
#include "support/error.h"
#include "support/mysql/quote.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

std::string_view take_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(words.size(), word.size() + 1));
  return word;
}

}  // namespace

bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (take_word(words) == word) return true;
  }
  return false;
}

const Token& Cursor::peek(size_t ahead) const {
  static const Token end;
  return ahead < rest_.size() ? rest_[ahead] : end;
}

const Token& Cursor::take() {
  if (done()) refuse();
  const Token& token = rest_.front();
  rest_ = rest_.subspan(1);
  return token;
}

bool Cursor::is_at_any(std::string_view keywords) const { return is_among(peek().keyword, keywords); }

bool Cursor::accept(std::string_view keywords) {
  size_t count = 0;
  while (!keywords.empty()) {
    if (peek(count++).keyword != take_word(keywords)) return false;
  }
  rest_ = rest_.subspan(count);
  return true;
}

bool Cursor::accept_any(std::string_view keywords) {
  if (!is_at_any(keywords)) return false;
  take();
  return true;
}

void Cursor::expect(std::string_view keywords) {
  if (!accept(keywords)) refuse();
}

void Cursor::expect_end() const {
  if (!done()) refuse();
}

std::string Cursor::name() {
  if (!peek().is_name()) refuse();
  return take().text;
}

std::string Cursor::option_value() { return ascii::lower(peek().kind == Token::Kind::String ? take().text : name()); }

uint32_t Cursor::number() {
  const std::optional<uint32_t> parsed = value::parse_number<uint32_t>(peek().text);
  if (peek().kind != Token::Kind::Number || !parsed) refuse();
  take();
  return *parsed;
}

Cursor Cursor::group() {
  expect("(");
  const std::span<const Token> inside = rest_;
  for (size_t depth = 1; depth > 0;) {
    const std::string& keyword = take().keyword;
    if (keyword == "(") ++depth;
    if (keyword == ")") --depth;
  }
  return Cursor(inside.first(inside.size() - rest_.size() - 1));
}

void Cursor::skip() {
  if (is_at("(")) {
    group();
  } else {
    take();
  }
}

Cursor Cursor::take_until(std::string_view keywords) {
  const std::span<const Token> all = rest_;
  while (!done() && !is_at(keywords)) skip();
  return Cursor(all.first(all.size() - rest_.size()));
}

bool Cursor::has(std::string_view keywords) const {
  Cursor search = *this;
  search.take_until(keywords);
  return !search.done();
}

std::vector<Cursor> Cursor::split() {
  std::vector<Cursor> parts;
  for (; !done(); accept(",")) parts.push_back(take_until(","));
  return parts;
}

std::string Cursor::sql() const {
  std::string text;
  for (const Token& token : rest_) {
    if (token.follows_space && !text.empty()) text += ' ';
    if (token.kind == Token::Kind::QuotedName) {
      text += mysql::quote_name(token.text);
    } else if (token.kind == Token::Kind::String) {
      text += mysql::quote_text(token.text);
    } else {
      text += (token.kind == Token::Kind::Hex ? "0x" : token.kind == Token::Kind::Bits ? "0b" : "") + token.text;
    }
  }
  return text;
}

// Messages reach logs and every node's status, so they never repeat a literal, which may be a password.
void Cursor::refuse() const {
  if (done()) throw Error("the statement ends too early");
  throw Error("the statement is not understood at {}", peek().keyword.empty() ? "a quote or a number" : peek().text);
}

}  // namespace fanlog::mysql_source
