#include <algorithm>

#include "origin/mysql/ddl/tokens.h"
#include "support/error.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

bool is_name_letter(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return code >= 0x80 || ascii::is_digit(letter) || ((code | 0x20U) >= 'a' && (code | 0x20U) <= 'z') || letter == '_' ||
         letter == '$';
}

bool consists_of(std::string_view text, std::string_view letters) {
  return text.find_first_not_of(letters) == std::string_view::npos;
}

void append_escaped(std::string& text, char letter) {
  constexpr std::string_view kEscapes = "0bnrtZ";
  constexpr std::string_view kMeanings("\0\b\n\r\t\x1a", kEscapes.size());
  // These two keep their backslash, for the sake of LIKE.
  if (letter == '%' || letter == '_') text += '\\';
  const size_t place = kEscapes.find(letter);
  text += place == std::string_view::npos ? letter : kMeanings[place];
}

class Lexer {
 public:
  explicit Lexer(const Statement& statement) : statement_(statement), rest_(statement.text) {}

  std::vector<Token> run() {
    while (!rest_.empty()) {
      if (skip_blank()) {
        follows_space_ = true;
      } else {
        read_token();
        follows_space_ = false;
      }
    }
    while (!tokens_.empty() && tokens_.back().keyword == ";") tokens_.pop_back();
    return std::move(tokens_);
  }

 private:
  using Kind = Token::Kind;

  bool skip_blank() {
    if (ascii::is_space(rest_.front())) {
      rest_.remove_prefix(1);
    } else if (rest_.front() == '#' ||
               (rest_.starts_with("--") && (rest_.size() == 2 || static_cast<unsigned char>(rest_[2]) <= ' '))) {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    } else if (is_in_version_comment_ && ascii::skip(rest_, "*/")) {
      is_in_version_comment_ = false;
    } else if (ascii::skip(rest_, "/*")) {
      enter_comment();
    } else {
      return false;
    }
    return true;
  }

  void enter_comment() {
    const bool is_for_mariadb = statement_.is_mariadb && ascii::skip(rest_, "M!");
    const bool is_versioned = is_for_mariadb || ascii::skip(rest_, '!');
    if (is_versioned && is_run_by_server(is_for_mariadb)) {
      is_in_version_comment_ = true;
      return;
    }
    // A version comment that the server passes over may hold one ordinary comment at a time.
    for (bool is_nested = false;;) {
      if (rest_.empty()) throw Error("a comment does not end");
      if (ascii::skip(rest_, "*/")) {
        if (!std::exchange(is_nested, false)) return;
      } else if (is_versioned && !is_nested && ascii::skip(rest_, "/*")) {
        is_nested = true;
      } else {
        rest_.remove_prefix(1);
      }
    }
  }

  // Takes the version at the start of a comment, if there is one.
  bool is_run_by_server(bool is_for_mariadb) {
    std::string_view after = rest_;
    int32_t version = 0;
    if (!ascii::take_number(after, 5, statement_.is_mariadb ? 6 : 5, version)) return true;
    if (!statement_.is_mariadb && after.size() > 1 && ascii::is_digit(after[0]) && ascii::is_space(after[1])) {
      after = rest_;
      ascii::take_number(after, 6, 6, version);
    }
    rest_ = after;
    // MariaDB passes over what is meant for the versions of MySQL that came after the two parted.
    if (statement_.is_mariadb && !is_for_mariadb && version >= 50700 && version <= 99999) return false;
    return static_cast<uint32_t>(version) <= statement_.server_version;
  }

  void add(Kind kind, std::string text) {
    std::string keyword = kind == Kind::Word || kind == Kind::Symbol ? ascii::lower(text) : "";
    tokens_.push_back({kind, std::move(text), std::move(keyword), follows_space_});
  }

  void read_token() {
    const char first = rest_.front();
    if (first == '`' || (first == '"' && (statement_.sql_mode & sql_mode::kAnsiQuotes) != 0)) {
      add(Kind::QuotedName, take_quoted(false));
    } else if (first == '\'' || first == '"') {
      add(Kind::String, take_quoted((statement_.sql_mode & sql_mode::kNoBackslashEscapes) == 0));
    } else if (const size_t size = size_of_number(); size > 0) {
      add(Kind::Number, take(size));
    } else if (is_name_letter(first)) {
      read_word();
    } else {
      add(Kind::Symbol, take(1));
    }
  }

  std::string take(size_t size) {
    std::string text(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return text;
  }

  std::string take_quoted(bool has_escapes) {
    const char quote = rest_.front();
    std::string text;
    for (size_t i = 1; i < rest_.size(); ++i) {
      const bool has_next = i + 1 < rest_.size();
      if (rest_[i] == '\\' && has_escapes && has_next) {
        append_escaped(text, rest_[++i]);
      } else if (rest_[i] != quote) {
        text += rest_[i];
      } else if (has_next && rest_[i + 1] == quote) {
        text += rest_[++i];
      } else {
        rest_.remove_prefix(i + 1);
        return text;
      }
    }
    throw Error("a quote does not end");
  }

  // A name may begin with digits, and after the dot of a qualified name it may be all digits. Both give 0.
  size_t size_of_number() const {
    if (!follows_space_ && !tokens_.empty()) {
      if (tokens_.back().keyword == "." || (rest_.front() == '.' && tokens_.back().is_name())) return 0;
    }
    std::string_view after = rest_;
    size_t digits = ascii::take_digits(after).size();
    bool is_integer = true;
    if (ascii::skip(after, '.')) {
      digits += ascii::take_digits(after).size();
      is_integer = false;
    }
    if (digits == 0) return 0;
    if (std::string_view exponent = after; ascii::skip(exponent, 'e') || ascii::skip(exponent, 'E')) {
      if (!ascii::skip(exponent, '-')) ascii::skip(exponent, '+');
      if (!ascii::take_digits(exponent).empty()) return rest_.size() - exponent.size();
    }
    return is_integer && !after.empty() && is_name_letter(after.front()) ? 0 : rest_.size() - after.size();
  }

  void read_word() {
    constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";
    std::string word = take(std::ranges::find_if_not(rest_, is_name_letter) - rest_.begin());
    const std::string_view digits = std::string_view(word).substr(std::min<size_t>(2, word.size()));
    if (rest_.starts_with('\'') && is_among(word, "x X b B")) {
      add(is_among(word, "x X") ? Kind::Hex : Kind::Bits, take_quoted(false));
      if (!consists_of(tokens_.back().text, tokens_.back().kind == Kind::Hex ? kHexDigits : "01")) {
        throw Error("a binary literal has a wrong digit");
      }
    } else if (word.starts_with("0x") && !digits.empty() && consists_of(digits, kHexDigits)) {
      add(Kind::Hex, std::string(digits));
    } else if (word.starts_with("0b") && !digits.empty() && consists_of(digits, "01")) {
      add(Kind::Bits, std::string(digits));
    } else {
      add(Kind::Word, std::move(word));
    }
  }

  const Statement& statement_;
  std::string_view rest_;
  std::vector<Token> tokens_;
  bool follows_space_ = false;
  bool is_in_version_comment_ = false;
};

}  // namespace

std::vector<Token> tokenize(const Statement& statement) { return Lexer(statement).run(); }

}  // namespace fanlog::mysql_source
