#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace fanlog {

struct Setting;

// The keys of a sink whose target is Kafka or JSON Lines.
struct FeedSettings {
  bool avro = false;
  bool exactly_once = true;
  std::string topic = "{stream}.{schema}.{table}";
  // Empty: load rows go to `topic`.
  std::string load_topic;
  std::string scheme_topic = "{stream}.scheme";
  std::string schema_registry;
  // For librdkafka.
  std::map<std::string, std::string> kafka;
  uint64_t rotate_at = uint64_t{64} << 20U;
};

// `pattern` with each {NAME} of `values` replaced.
std::string fill_topic(std::string pattern, const std::map<std::string, std::string>& values);

std::string read_topic(const Setting& setting, bool of_table);
std::string read_registry(const Setting& setting);
// Adds to the properties, so that a sink's own keep the others of [defaults].
void read_kafka_properties(const Setting& setting, FeedSettings& feed);

// Refuses a sink's key that means nothing for its kind of target.
void check_fits_target(const Setting& setting, std::string_view target);

}  // namespace fanlog
