#include "sink/sqlite/json_arrays.h"

#include <fmt/core.h>

#include "support/text/ascii.h"

// A JSON library would read each number into a double, and lose the digits that have to come back.
namespace fanlog::sqlite {
namespace {

void put_json_string(std::string_view text, std::string& json) {
  json += '"';
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') json += '\\';
    if (static_cast<unsigned char>(letter) < ' ') {
      json += fmt::format("\\u{:04x}", static_cast<int>(letter));
    } else {
      json += letter;
    }
  }
  json += '"';
}

// Reads up to and with the closing quote. Only JSON has `\u00XX`, as an array escapes nothing but quotes and
// backslashes.
bool take_string(std::string_view& text, std::string& content) {
  content.clear();
  while (!text.empty() && !text.starts_with('"')) {
    char letter = 0;
    if (ascii::skip(text, "\\u00")) {
      if (text.size() < 2 || !ascii::decode_hex(text.substr(0, 2), &letter)) return false;
      text.remove_prefix(2);
    } else {
      if (ascii::skip(text, '\\') && text.empty()) return false;
      letter = text.front();
      text.remove_prefix(1);
    }
    content += letter;
  }
  return ascii::skip(text, '"');
}

std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

bool needs_quotes(std::string_view element) {
  return element.empty() || element.find_first_of(" \t\n\r\v\f,{}\"\\") != std::string_view::npos ||
         (element.size() == 4 && ascii::lower(element) == "null");
}

// NaN and the infinities do not end in a digit, and become strings.
void put_json_element(std::string_view element, ValueKind kind, std::string& json) {
  const bool is_number = kind == ValueKind::Integer || kind == ValueKind::Float32 || kind == ValueKind::Float64 ||
                         kind == ValueKind::Decimal;
  if (is_number && ascii::is_digit(element.back())) {
    json += element;
  } else if (kind == ValueKind::Boolean && (element == "t" || element == "f")) {
    json += element == "t" ? "true" : "false";
  } else {
    put_json_string(element, json);
  }
}

// Returns false for an array with bounds, and for any text that would not come back as it is.
bool put_json_array(std::string_view text, ValueKind kind, std::string& json) {
  if (!text.starts_with('{')) return false;
  std::string quoted;
  while (!text.empty()) {
    if (const size_t mark = std::string_view("{},").find(text.front()); mark != std::string_view::npos) {
      json += std::string_view("[],")[mark];
      text.remove_prefix(1);
    } else if (ascii::skip(text, '"')) {
      if (!take_string(text, quoted) || !needs_quotes(quoted)) return false;
      put_json_string(quoted, json);
    } else if (const std::string_view element = take_until(text, ",}"); element == "NULL") {
      json += "null";
    } else {
      if (needs_quotes(element)) return false;
      put_json_element(element, kind, json);
    }
  }
  return true;
}

void put_array_element(std::string_view element, std::string& text) {
  if (!needs_quotes(element)) {
    text += element;
    return;
  }
  text += '"';
  for (const char letter : element) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
  }
  text += '"';
}

}  // namespace

void write_array_as_json(std::string_view text, ValueKind element, std::string& json) {
  json.clear();
  json.reserve(text.size());
  if (put_json_array(text, element, json)) return;
  json.clear();
  put_json_string(text, json);
}

std::optional<std::string> array_of_json(std::string_view json, ValueKind element) {
  std::string text;
  if (ascii::skip(json, '"')) return take_string(json, text) ? std::optional(std::move(text)) : std::nullopt;
  std::string quoted;
  while (!json.empty()) {
    if (const size_t mark = std::string_view("[],").find(json.front()); mark != std::string_view::npos) {
      text += std::string_view("{},")[mark];
      json.remove_prefix(1);
    } else if (ascii::skip(json, '"')) {
      if (!take_string(json, quoted)) return std::nullopt;
      put_array_element(quoted, text);
    } else if (const std::string_view word = take_until(json, ",]"); word == "null") {
      text += "NULL";
    } else {
      text += element == ValueKind::Boolean ? word.substr(0, 1) : word;
    }
  }
  return text;
}

}  // namespace fanlog::sqlite
