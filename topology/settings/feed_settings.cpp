#include "topology/settings/feed_settings.h"

#include <algorithm>
#include <cctype>

#include "topology/settings/database.h"
#include "topology/settings/setting.h"

namespace fanlog {
namespace {

// TOML reads a bare `sasl.username` as a section within a section.
void read_properties(const Setting& setting, const std::string& name, std::map<std::string, std::string>& properties) {
  if (setting.type == Setting::Type::List || setting.type == Setting::Type::Other) {
    setting.refuse("a Kafka property is a text, a whole number, true or false. Put its value in quotes.");
  }
  if (setting.type != Setting::Type::Section) properties[name] = setting.text;
  for (const Setting& inner : setting.items) read_properties(inner, name + '.' + inner.key, properties);
}

bool is_one_of(const std::string& key, std::initializer_list<std::string_view> keys) {
  return std::find(keys.begin(), keys.end(), key) != keys.end();
}

}  // namespace

std::string fill_topic(std::string pattern, const std::map<std::string, std::string>& values) {
  for (const auto& [name, value] : values) {
    const std::string mark = '{' + name + '}';
    for (size_t at = pattern.find(mark); at != std::string::npos; at = pattern.find(mark, at + value.size())) {
      pattern.replace(at, mark.size(), value);
    }
  }
  return pattern;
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

void read_kafka_properties(const Setting& setting, FeedSettings& feed) {
  for (const Setting& property : setting.as_section("[sink.NAME.kafka]"))
    read_properties(property, property.key, feed.kafka);
}

void check_fits_target(const Setting& setting, std::string_view target) {
  const std::string& key = setting.key;
  if (!target.starts_with(kKafkaScheme) &&
      is_one_of(key, {"format", "delivery", "topic", "load_topic", "scheme_topic", "schema_registry", "kafka"})) {
    setting.refuse("`{}` is for a Kafka target. Remove it, or write target = \"kafka://host:9092\".", key);
  }
  if (!target.starts_with(kJsonlScheme) && key == "rotate_at") {
    setting.refuse("`{}` is for a JSON Lines target. Remove it, or write target = \"jsonl:folder\".", key);
  }
  if (is_feed(target) && is_one_of(key, {"on_conflict", "audit_every", "audit_repair", "privileges"})) {
    setting.refuse("`{}` is for a database, and this target keeps no rows. Remove it.", key);
  }
}

}  // namespace fanlog
