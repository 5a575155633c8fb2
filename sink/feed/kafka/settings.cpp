#include "sink/feed/kafka/settings.h"

#include <algorithm>
#include <cctype>

#include "topology/settings/values.h"

namespace fanlog::kafka {
namespace {

// TOML reads a bare `sasl.username` as a section within a section.
void read_properties(const Setting& setting, const std::string& name, std::map<std::string, std::string>& properties) {
  if (setting.type == Setting::Type::List || setting.type == Setting::Type::Other) {
    setting.refuse("a Kafka property is a text, a whole number, true or false. Put its value in quotes.");
  }
  if (setting.type != Setting::Type::Section) properties[name] = setting.text;
  for (const Setting& inner : setting.items) read_properties(inner, name + '.' + inner.key, properties);
}

std::string read_topic(const Setting& setting, bool of_table) {
  const std::string& pattern = setting.as_text(of_table ? R"("{stream}.{schema}.{table}")" : R"("{stream}.scheme")");
  std::string rest = fill_topic(pattern, {{"stream", "x"}, {"sink", "x"}});
  if (of_table) rest = fill_topic(rest, {{"schema", "x"}, {"table", "x"}});
  const auto fits = [](unsigned char one) { return std::isalnum(one) != 0 || one == '.' || one == '_' || one == '-'; };
  if (!std::all_of(rest.begin(), rest.end(), fits)) {
    setting.refuse("`{}` may hold only letters, digits, dots, _, - and {}. Remove the rest.", setting.key,
                   of_table ? "{stream}, {sink}, {schema} and {table}" : "{stream} and {sink}");
  }
  if (of_table && pattern.find("{table}") == std::string::npos) {
    setting.refuse("`{}` needs {{table}}, as each table has a topic of its own. Add it.", setting.key);
  }
  return pattern;
}

std::string read_registry(const Setting& setting) {
  const std::string& url = setting.as_text(R"("http://host:8081")");
  if (!url.starts_with("http://") && !url.starts_with("https://") && !url.starts_with("${")) {
    setting.refuse(
        "`schema_registry` is an HTTP URL. Write \"http://host:8081\" or \"https://user:${{PASSWORD}}@host\".");
  }
  return url;
}

void read_setting(const Setting& setting, Settings& settings) {
  const std::string& key = setting.key;
  if (key == "format") settings.avro = read_choice(setting, "json", "avro");
  if (key == "delivery") settings.exactly_once = !read_choice(setting, "exactly-once", "at-least-once");
  if (key == "topic") settings.topic = read_topic(setting, true);
  if (key == "load_topic") settings.load_topic = read_topic(setting, true);
  if (key == "scheme_topic") settings.scheme_topic = read_topic(setting, false);
  if (key == "schema_registry") settings.schema_registry = read_registry(setting);
  if (key != "kafka") return;
  for (const Setting& property : setting.as_section("[sink.NAME.kafka]")) {
    read_properties(property, property.key, settings.properties);
  }
}

}  // namespace

std::vector<ConnectorKey> setting_keys() {
  const auto check = [](const Setting& setting) {
    Settings unused;
    read_setting(setting, unused);
  };
  return {{"format", check},
          {"delivery", check},
          {"topic", check},
          {"load_topic", check},
          {"scheme_topic", check},
          {"schema_registry", check},
          {.name = "kafka", .check = check, .merges = true}};
}

Settings read_settings(const std::vector<Setting>& settings) {
  Settings read;
  for (const Setting& setting : settings) read_setting(setting, read);
  return read;
}

std::string fill_topic(std::string pattern, const std::map<std::string, std::string>& values) {
  for (const auto& [name, value] : values) {
    const std::string mark = '{' + name + '}';
    for (size_t at = pattern.find(mark); at != std::string::npos; at = pattern.find(mark, at + value.size())) {
      pattern.replace(at, mark.size(), value);
    }
  }
  return pattern;
}

}  // namespace fanlog::kafka
