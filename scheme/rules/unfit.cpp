#include "scheme/rules/unfit.h"

#include <algorithm>
#include <array>

#include "scheme/value.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

constexpr std::string_view kZeroSign = "\u2400";
constexpr std::string_view kEscapeSign = "\u241b";
constexpr size_t kLongestShownValue = 60;

bool holds_text(ValueKind kind) { return kind == ValueKind::Text || kind == ValueKind::PaddedText; }

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    const auto code = static_cast<unsigned char>(letter);
    quoted += code < 0x20 || code == 0x7f ? fmt::format("\\u{:04x}", code) : std::string(1, letter);
  }
  return quoted + '"';
}

}  // namespace

bool may_be_unfit(ValueKind kind) {
  return holds_text(kind) || kind == ValueKind::Float32 || kind == ValueKind::Float64 || kind == ValueKind::Decimal ||
         kind == ValueKind::Date || kind == ValueKind::Timestamp || kind == ValueKind::UtcTimestamp;
}

bool is_unfit(ValueKind kind, std::string_view text) {
  switch (kind) {
    case ValueKind::Text:
    case ValueKind::PaddedText:
      return text.find('\0') != std::string_view::npos;
    case ValueKind::Float32:
    case ValueKind::Float64:
    case ValueKind::Decimal:
      return text == "NaN" || text == "-0" || text.ends_with("Infinity");
    case ValueKind::Date:
    case ValueKind::Timestamp:
    case ValueKind::UtcTimestamp:
      return text.find('-') != 4 || text.starts_with("0000") || text.ends_with(" BC") ||
             !value::parse_moment(kind, text);
    default:
      return false;
  }
}

std::string escape_zero_bytes(std::string_view text) {
  std::string escaped;
  escaped.reserve(text.size());
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.starts_with(kZeroSign) || text.starts_with(kEscapeSign)) escaped += kEscapeSign;
    escaped += text.front() == '\0' ? kZeroSign : text.substr(0, 1);
  }
  return escaped;
}

std::string spell_mask(const Mask& mask) {
  constexpr std::array<std::string_view, 5> kNames{"null", "", "hash", "escape", "text"};
  if (mask.kind == Mask::Kind::Value) return fmt::format("{{ value = {} }}", toml_string(mask.value));
  return toml_string(kNames.at(static_cast<size_t>(mask.kind)));
}

UnfitColumn unfit_column(const Table& table, const Column& column) {
  return {table.name.text(), column.name, column.kind, std::ranges::count(table.key, column.id) > 0};
}

std::string suggest_unfit_rule(const UnfitColumn& column, std::string_view sink) {
  const bool escapes = holds_text(column.kind) && !column.is_too_long;
  return fmt::format(
      "Under [sink.{}.table.{}], write unfit = {{ {} = {} }} to {}{}", sink, toml_string(column.table),
      toml_string(column.column), escapes ? R"("escape")" : R"("text")",
      escapes ? "have each zero byte written as U+2400" : "keep the column as text",
      column.is_in_key || column.is_too_long ? "" : R"(, or "null" or { value = "..." } to replace such values)");
}

// The remedy needs the reload, because a halted sink never reaches a later activation but looks ahead for reloads.
Remedy remedy_for_unfit(const UnfitColumn& column, std::string_view sink) {
  return Remedy("{}. Then run `fanlog activate` and `fanlog reload {} --table {}`", suggest_unfit_rule(column, sink),
                sink, column.table);
}

std::string abridged(std::string_view text) {
  if (text.size() <= kLongestShownValue) return printable(text);
  size_t end = kLongestShownValue;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80) --end;
  return printable(text.substr(0, end)) + "...";
}

}  // namespace fanlog
