#pragma once

#include <cstdint>
#include <string_view>

#include "support/error.h"
#include "support/formats.h"

namespace fanlog::sql {

// Refuses a target whose `records` another release wrote in a format that this one would misread.
inline void require_known_format(std::string_view records, int64_t format, int64_t newest = kTargetFormat) {
  if (format >= kTargetFormat && format <= newest) return;
  throw Error(Remedy("Upgrade Fanlog"), "{} have format {}, and this release reads format {}", records, format, newest);
}

}  // namespace fanlog::sql
