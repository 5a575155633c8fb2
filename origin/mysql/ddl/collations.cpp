#include "origin/mysql/ddl/collations.h"

#include "support/error.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {

std::string modern_name(std::string name) {
  if (name == "utf8" || name.starts_with("utf8_")) name.insert(4, "mb3");
  return name;
}

std::string charset_of(std::string_view collation) { return std::string(collation.substr(0, collation.find('_'))); }

bool CollationClause::accept(Cursor& at) {
  const bool is_charset = at.accept("character set") || at.accept("char set") || at.accept("charset");
  if (!is_charset && !at.accept("collate")) return false;
  at.accept("=");
  (is_charset ? charset : collation) = modern_name(at.option_value());
  return true;
}

std::string CollationClause::resolve(const std::string& inherited, const DdlContext& context) const {
  if (empty() && !inherited.empty()) return inherited;
  // MariaDB has collations that serve any Unicode character set, and may be named without it.
  const bool is_partial = collation.starts_with("uca1400_");
  if (!collation.empty() && collation != "default" && !is_partial) return collation;
  const std::string chosen = charset.empty() ? charset_of(inherited) : charset;
  const auto known = context.server.charsets.find(chosen);
  if (known == context.server.charsets.end()) throw Error("its character set is not known");
  if (is_partial) return chosen + '_' + collation;
  if (is_binary && chosen != "binary") return chosen + "_bin";
  const std::string of_session = context.server.collation_name(context.statement.utf8mb4_collation);
  return chosen == "utf8mb4" && !of_session.empty() ? of_session : known->second.default_collation;
}

KeyMatch match_of_collation(std::string_view collation) {
  if (collation.empty() || collation == "binary") return KeyMatch::Exact;
  const std::string charset = charset_of(collation);
  std::string rules(collation.substr(std::min(collation.size(), charset.size() + 1)));
  bool pads = !rules.starts_with("0900_");
  if (const size_t place = rules.find("nopad_"); place != std::string::npos) {
    rules.erase(place, std::string_view("nopad_").size());
    pads = false;
  }
  const bool is_unicode = is_among(charset, "utf8mb3 utf8mb4 ucs2 utf16 utf16le utf32");
  // The collations of single languages are left out, as some take ASCII letters for equal that others tell apart.
  if (!is_unicode && !is_among(charset, "ascii latin1"))
    return rules == "bin" && pads ? KeyMatch::AsciiUnpadded : KeyMatch::Unknown;
  if (is_among(rules, "bin 0900_bin")) return pads ? KeyMatch::Unpadded : KeyMatch::Exact;
  if (is_among(rules, "general_cs 0900_as_cs uca1400_as_cs uca1400_ai_cs")) {
    return pads ? KeyMatch::AsciiUnpadded : KeyMatch::Ascii;
  }
  if (is_among(rules, "general_ci unicode_ci unicode_520_ci 0900_ai_ci 0900_as_ci uca1400_ai_ci uca1400_as_ci") ||
      (!is_unicode && rules == "swedish_ci")) {
    return pads ? KeyMatch::AsciiCaselessUnpadded : KeyMatch::AsciiCaseless;
  }
  return KeyMatch::Unknown;
}

}  // namespace fanlog::mysql_source
