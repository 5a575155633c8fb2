#include "sink/postgres/ddl/plan/rewrite_names.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

struct Token {
  enum class Type { Name, Keyword, String, Other };

  Type type = Type::Other;
  std::string_view text;
  // The spaces that follow it.
  std::string_view gap;
};

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

size_t quoted_length(std::string_view sql) {
  for (size_t at = 1; at < sql.size(); ++at) {
    if (sql[at] != sql[0]) continue;
    if (at + 1 == sql.size() || sql[at + 1] != sql[0]) return at + 1;
    ++at;
  }
  return sql.size();
}

size_t word_end(std::string_view sql, size_t at) {
  while (at < sql.size() && is_word(sql[at])) ++at;
  return at;
}

Token first_token(std::string_view sql) {
  if (sql[0] == '"') return {Token::Type::Name, sql.substr(0, quoted_length(sql))};
  if (sql[0] == '\'') return {Token::Type::String, sql.substr(0, quoted_length(sql))};
  if (sql.starts_with("::")) return {Token::Type::Other, sql.substr(0, 2)};
  if (const size_t end = word_end(sql, 1); sql[0] == '$' && sql.substr(end).starts_with('$')) {
    const std::string_view tag = sql.substr(0, end + 1);
    const size_t close = sql.find(tag, tag.size());
    return {Token::Type::Other, close == std::string_view::npos ? sql : sql.substr(0, close + tag.size())};
  }
  if (!is_word(sql[0])) return {Token::Type::Other, sql.substr(0, 1)};
  const std::string_view word = sql.substr(0, word_end(sql, 0));
  if (std::isdigit(static_cast<unsigned char>(word[0])) != 0 || word == "true" || word == "false") {
    return {Token::Type::Other, word};
  }
  return {std::isupper(static_cast<unsigned char>(word[0])) != 0 ? Token::Type::Keyword : Token::Type::Name, word};
}

std::vector<Token> tokens_of(std::string_view sql) {
  std::vector<Token> tokens;
  while (!sql.empty()) {
    Token token = first_token(sql);
    sql.remove_prefix(token.text.size());
    token.gap = sql.substr(0, sql.find_first_not_of(" \n"));
    sql.remove_prefix(token.gap.size());
    tokens.push_back(token);
  }
  return tokens;
}

std::string unquote(std::string_view text) {
  if (text.size() < 2 || (text[0] != '"' && text[0] != '\'')) return std::string(text);
  std::string plain;
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    plain += text[at];
    if (text[at] == text[0]) ++at;
  }
  return plain;
}

class NameRewriter {
 public:
  NameRewriter(std::string_view sql, const NameChanges& names) : tokens_(tokens_of(sql)), names_(names) {}

  std::string run() {
    std::string out;
    for (at_ = 0; at_ < tokens_.size(); ++at_) {
      if (near(0).text == "REFERENCES") in_references_ = true;
      if (near(0).text == ")") in_references_ = false;
      out += next_token();
      out += near(0).gap;
    }
    return out;
  }

 private:
  const Token& near(int distance) const {
    static const Token none;
    const size_t index = at_ + static_cast<size_t>(distance);
    return index < tokens_.size() ? tokens_[index] : none;
  }

  // Tells a column's name from that of a function, a type, a collation, an operator class, an option or a field.
  bool is_column() const {
    const Token& before = near(-1);
    const std::string_view after = near(1).text;
    constexpr std::string_view kLeadsOthers[] = {".", "::", ")", "USING", "COLLATE"};
    if (before.type == Token::Type::Name || std::count(std::begin(kLeadsOthers), std::end(kLeadsOthers), before.text)) {
      return false;
    }
    if (after == "." || after == "(" || (near(-2).text == "EXTRACT" && before.text == "(")) return false;
    return after != "=" || !(near(0).gap.empty() || (near(1).gap.empty() && near(2).text == ">"));
  }

  std::string next_token() {
    const Token& token = near(0);
    if (token.type == Token::Type::String && near(1).text == "::" &&
        (near(2).text == "regclass" || near(2).text == "regtype" || near(2).text == "regconfig" ||
         near(2).text == "regdictionary")) {
      return quote_text(rewrite_names(unquote(token.text), {.paths = names_.paths}));
    }
    if (token.type != Token::Type::Name) return std::string(token.text);
    if (near(-1).text != "." && near(1).text == "." && near(2).type == Token::Type::Name) {
      const auto found = names_.paths.find({unquote(token.text), unquote(near(2).text)});
      if (found != names_.paths.end()) {
        at_ += 2;
        return quote_name(found->second.first, found->second.second);
      }
    }
    const auto& columns = in_references_ ? names_.referenced_columns : names_.columns;
    const auto found = columns.find(unquote(token.text));
    return found != columns.end() && is_column() ? quote_name(found->second) : std::string(token.text);
  }

  std::vector<Token> tokens_;
  const NameChanges& names_;
  size_t at_ = 0;
  bool in_references_ = false;
};

}  // namespace

std::string rewrite_names(std::string_view sql, const NameChanges& names) {
  if (names.paths.empty() && names.columns.empty() && names.referenced_columns.empty()) return std::string(sql);
  return NameRewriter(sql, names).run();
}

}  // namespace fanlog::ddl
