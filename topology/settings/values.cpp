#include "topology/settings/values.h"

#include "support/text/units.h"
#include "topology/names.h"

namespace fanlog {

std::chrono::seconds read_duration(const Setting& setting) {
  const std::string& text = setting.as_text(R"("12h")");
  if (text.ends_with('M') && parse_duration(text)) {
    setting.refuse(R"({} may be minutes or months. Write minutes as "6m", and months as days: "180d".)", shown(text));
  }
  if (const auto duration = parse_duration(text)) return std::chrono::ceil<std::chrono::seconds>(*duration);
  setting.refuse(R"({} is not a duration. Write a number and its unit, such as "90s", "1h30m" or "7d".)", shown(text));
}

uint64_t read_size(const Setting& setting) {
  const std::string& text = setting.type == Setting::Type::Integer ? setting.text : setting.as_text(R"("10GiB")");
  const uint64_t size = parse_size(text).value_or(0);
  if (size != 0 && size < 4096 && text.find_first_not_of("0123456789. ") == std::string::npos) {
    setting.refuse(R"({0} has no unit, and would be {0} bytes. Write "{0}MB" or "{0}GB".)", text);
  }
  if (size != 0) return size;
  setting.refuse(R"({} is not a size above zero. Write one such as "500MB" or "10GiB".)", shown(text));
}

// It insists on a capital B, because "Mb/s" is as often meant as bits as it is as bytes.
uint64_t read_rate(const Setting& setting) {
  const std::string& text = setting.as_text(R"("2MB/s")");
  const uint64_t rate = text.ends_with("B/s") ? parse_size(text.substr(0, text.size() - 2)).value_or(0) : 0;
  if (rate >= 1000) return rate;
  setting.refuse(R"({} is not a rate of at least 1kB/s. Write bytes a second, such as "500kB/s" or "2MiB/s".)",
                 shown(text));
}

bool read_choice(const Setting& setting, const std::string& usual, const std::string& other) {
  const std::string& text = setting.as_text(shown(usual));
  if (text != usual && text != other) {
    setting.refuse("`{}` cannot be {}. {}", setting.key, shown(text), suggestion(text, {usual, other}));
  }
  return text == other;
}

}  // namespace fanlog
