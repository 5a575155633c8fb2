#include "scheme/frames/format.h"

#include <cstdlib>
#include <string>

#include "support/error.h"

namespace fanlog {
namespace {

constexpr const char* kFormatVariable = "FANLOG_FRAME_FORMAT";

FrameFormat format_in_environment() {
  const char* value = std::getenv(kFormatVariable);  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  if (value == nullptr || *value == '\0') return kNewestFrameFormat;
  for (FrameFormat format = kOldestFrameFormat; format <= kNewestFrameFormat; ++format) {
    if (value == std::to_string(format)) return format;
  }
  throw UsageError(Remedy("Set it to a number from {} to {}, or unset it", kOldestFrameFormat, kNewestFrameFormat),
                   "{} is \"{}\", which is no frame format", kFormatVariable, value);
}

}  // namespace

FrameFormat readable_frame_format() {
  static const FrameFormat format = format_in_environment();
  return format;
}

void require_readable(FrameFormat format) {
  if (format < kOldestFrameFormat || format > kNewestFrameFormat) {
    throw Error(Remedy("Upgrade it"), "a frame has format {}, and this program reads formats up to {}", format,
                kNewestFrameFormat);
  }
  if (format > readable_frame_format()) {
    throw Error(Remedy("Start it without that variable"),
                "a frame has format {}, and {} holds this program to format {}", format, kFormatVariable,
                readable_frame_format());
  }
}

}  // namespace fanlog
