#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "origin/mysql/binlog/statement.h"

namespace fanlog::mysql_source {

// The bits of `sql_mode` that change what DDL means.
namespace sql_mode {
constexpr uint64_t kRealAsFloat = 1;
constexpr uint64_t kAnsiQuotes = 1U << 2U;
constexpr uint64_t kOracle = 1U << 9U;
constexpr uint64_t kMaxDb = 1U << 12U;
constexpr uint64_t kNoBackslashEscapes = 1U << 20U;
constexpr uint64_t kStrictTransTables = 1U << 21U;
constexpr uint64_t kStrictAllTables = 1U << 22U;
constexpr uint64_t kNoZeroInDate = 1U << 23U;
constexpr uint64_t kNoZeroDate = 1U << 24U;
constexpr uint64_t kAllowInvalidDates = 1U << 25U;
constexpr uint64_t kPadCharToFullLength = 1U << 31U;
// Only MariaDB gives the bit this meaning.
constexpr uint64_t kEmptyStringIsNull = uint64_t{1} << 32U;
}  // namespace sql_mode

struct Token {
  enum class Kind : uint8_t { End, Word, QuotedName, String, Number, Hex, Bits, Symbol };

  Kind kind = Kind::End;
  // Quotes and escapes are resolved. Hex and Bits have only their digits.
  std::string text;
  // A Word in lower case, or a Symbol. It is empty for the other kinds, which therefore match no keyword.
  std::string keyword;
  bool follows_space = false;

  bool is_name() const { return kind == Kind::Word || kind == Kind::QuotedName; }
};

// Leaves out the comments, but for the contents of the version comments that the statement's server ran. Throws an
// Error if a quote or a comment does not end.
std::vector<Token> tokenize(const Statement& statement);

// A place in some tokens, which must outlive it. `keywords` are in lower case with single spaces between, and may be
// symbols. Whatever does not find what it demands throws an Error.
class Cursor {
 public:
  explicit Cursor(std::span<const Token> tokens) : rest_(tokens) {}

  bool done() const { return rest_.empty(); }
  std::span<const Token> rest() const { return rest_; }
  // Beyond the last token it gives one of the kind End.
  const Token& peek(size_t ahead = 0) const;
  const Token& take();

  bool is_at(std::string_view keywords) const { return Cursor(*this).accept(keywords); }
  // Whether the next token is any one of `keywords`.
  bool is_at_any(std::string_view keywords) const;
  bool accept(std::string_view keywords);
  bool accept_any(std::string_view keywords);
  void expect(std::string_view keywords);
  void expect_end() const;

  std::string name();
  // The name of a character set, a collation or an engine, which may be a string too, in lower case.
  std::string option_value();
  uint32_t number();
  // Takes a pair of brackets, and returns what is between them.
  Cursor group();
  // Takes one token, or a pair of brackets with its contents.
  void skip();
  // Takes and returns all that comes before the first `keywords` outside brackets, or all there is.
  Cursor take_until(std::string_view keywords);
  // Whether `keywords` come anywhere outside brackets.
  bool has(std::string_view keywords) const;
  // Takes all, and parts it at the commas outside brackets.
  std::vector<Cursor> split();

  // The remaining tokens as SQL with backticks around quoted names, and with backslashes as escapes.
  std::string sql() const;
  [[noreturn]] void refuse() const;

 private:
  std::span<const Token> rest_;
};

// Whether `word` is one of `words`, which have single spaces between.
bool is_among(std::string_view word, std::string_view words);

}  // namespace fanlog::mysql_source
