#include "origin/mysql/values/selected.h"

#include "origin/mysql/values/print.h"
#include "scheme/float_text.h"
#include "scheme/value.h"
#include "support/mysql/printed.h"

namespace fanlog::mysql_source {
namespace {

double selected_number(std::string_view text) {
  const std::optional<double> number = value::parse_number<double>(text);
  if (!number) throw UnreadableValue("a floating-point value is not a number");
  return *number;
}

}  // namespace

// The servers print a FLOAT with six digits, and either type with its declared scale. A product is a plain DOUBLE,
// which they print in full. Unlike a sum, it keeps the sign of a zero.
std::string select_expression(Form form, std::string_view quoted_name) {
  if (form == Form::Float || form == Form::Double) return fmt::format("{} * 1e0", quoted_name);
  if (form == Form::Inet4 || form == Form::Inet6) return fmt::format("unhex(hex({}))", quoted_name);
  return std::string(quoted_name);
}

std::string_view format_selected(Form form, Charset* charset, std::string_view selected, std::string& buffer) {
  buffer.clear();
  switch (form) {
    case Form::Integer:
    case Form::Decimal:
      return mysql::without_leading_zeros(selected);
    case Form::Date:
    case Form::Json:
    case Form::Uuid:
      return selected;
    case Form::Time:
    case Form::DateTime:
      return mysql::without_blank_fraction(selected);
    case Form::Timestamp:
      return buffer.append(mysql::without_blank_fraction(selected)).append("+00");
    case Form::Float:
      buffer = value::float32_text(static_cast<float>(selected_number(selected)));
      break;
    case Form::Double:
      append_number(buffer, selected_number(selected));
      break;
    case Form::Text:
      if (charset->is_verbatim(selected)) return selected;
      charset->append_utf8(buffer, selected);
      break;
    case Form::Bytes:
      append_bytes(buffer, selected);
      break;
    case Form::Inet4:
    case Form::Inet6:
      append_address(buffer, form, selected);
      break;
  }
  return buffer;
}

}  // namespace fanlog::mysql_source
