#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "topology/database_kind.h"

// The keys of the topology file that only a Kafka target takes.
namespace fanlog::kafka {

constexpr std::string_view kScheme = "kafka://";

struct Settings {
  bool avro = false;
  bool exactly_once = true;
  std::string topic = "{stream}.{schema}.{table}";
  // If it is empty, the rows of loads go to `topic`.
  std::string load_topic;
  std::string scheme_topic = "{stream}.scheme";
  std::string schema_registry;
  // These are passed to librdkafka.
  std::map<std::string, std::string> properties;
};

std::vector<ConnectorKey> setting_keys();

// A later setting replaces an earlier one, but properties add up. Other connectors' keys are passed over, and variables
// stay as they are.
Settings read_settings(const std::vector<Setting>& settings);

// `pattern` with each {NAME} of `values` replaced.
std::string fill_topic(std::string pattern, const std::map<std::string, std::string>& values);

}  // namespace fanlog::kafka
