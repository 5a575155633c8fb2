#include "origin/notes.h"

#include <cstdlib>

#include "support/runtime/file_system.h"
#include "support/runtime/runtime.h"

namespace fanlog {

std::string OriginNotes::read(const char* name) const {
  return runtime().disk().read_file(folder_ / name).value_or("");
}

void OriginNotes::write(const char* name, const std::string& text) const {
  if (text != read(name)) runtime().disk().replace_file(folder_ / name, text);
}

void OriginNotes::set_torn_down() const {
  write("torn-down", "yes");
  set_last_frame(std::nullopt);
  set_closed(false);
}

void OriginNotes::forget_gaps() const {
  for (const char* name : {"forked", "torn-down"}) write(name, "");
}

std::optional<FrameNumber> OriginNotes::last_frame() const {
  const std::string digits = read("last-frame");
  if (digits.empty()) return std::nullopt;
  return FrameNumber(std::strtoull(digits.c_str(), nullptr, 10));
}

void OriginNotes::set_last_frame(std::optional<FrameNumber> frame) const {
  write("last-frame", frame ? std::to_string(*frame) : "");
}

}  // namespace fanlog
