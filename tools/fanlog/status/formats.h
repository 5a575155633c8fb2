#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/fanlog/status/rows.h"

// Which frame format each stream is written in, and which nodes keep it from the newest.
namespace fanlog {

struct StreamFormat {
  std::string stream;
  // It is missing if the origin does not answer.
  std::optional<FrameFormat> written;
  // The nodes that read only an older format than this program.
  std::vector<std::string> older;
  // The nodes that are unreachable, and have not said which they read.
  std::vector<std::string> silent;
  // The nodes that answer, but only through a node of 0.1.0, which drops that part of their reports.
  std::vector<std::string> hidden;
};

// The newest format that the node of `row` reads, if that is known. `above` is its parent's row, or null.
std::optional<FrameFormat> format_read_by(const StatusRow& row, const StatusRow* above);

std::vector<StreamFormat> formats_of(const TreeStatus& status);

// A note for the operator. It is empty unless nodes hold back the stream of an origin that answers.
std::string describe(const StreamFormat& format);

}  // namespace fanlog
