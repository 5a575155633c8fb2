#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fanlog::fuzz {

struct Parser {
  std::string name;
  // It may throw an Error, and nothing else.
  void (*parse)(std::string_view bytes);
  // Inputs that it accepts.
  std::vector<std::string> seeds;
};

// The parsers of one fuzzing program. An input's first byte chooses among them.
using Target = std::vector<Parser>;

Target ddl_target();
Target frames_target();
Target link_target();
Target topology_target();
Target where_target();
Target source_target();
Target binlog_target();

}  // namespace fanlog::fuzz
