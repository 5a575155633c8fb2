#pragma once

#include <string>

#include "origin/mysql/binlog/log_event.h"
#include "origin/mysql/capture/server_log.h"

namespace fanlog::mysql_source {

// Works out where in the log the events of a dump lie.
class LogCursor {
 public:
  explicit LogCursor(const Numbering& numbering) : numbering_(numbering) {}

  // Call it for each event that the server sends. Not all of the log comes by, so it goes by what the events say.
  void pass(const LogEvent& event, bool is_in_group) {
    if (event.type == EventType::Rotate) {
      const Rotation rotation = parse_rotation(event);
      file_name_ = rotation.file;
      start_ = end_ = numbering_.place_of(rotation.file, rotation.offset);
      return;
    }
    const bool is_heartbeat = event.type == EventType::Heartbeat;
    if (is_heartbeat && event.body != file_name_) return;
    if (event.end != 0) {
      // The events have only 32 bits of the offset, which a huge transaction can outgrow.
      const uint32_t distance = event.end - static_cast<uint32_t>(end_.offset);
      if (distance < kLongestStep) end_.offset += distance;
    } else if (is_in_group && !is_heartbeat) {
      // Since 11.4, MariaDB leaves the offset out of most events.
      end_.offset += event.size;
    }
    start_ = {end_.file, end_.offset - std::min<uint64_t>(end_.offset, event.size)};
  }

  const std::string& file_name() const { return file_name_; }
  // Where the last event of the log began and ended.
  BinlogPlace start() const { return start_; }
  BinlogPlace end() const { return end_; }

 private:
  // An offset that seems further ahead than this lies a little behind.
  static constexpr uint32_t kLongestStep = 0xf0000000;

  Numbering numbering_;
  std::string file_name_;
  BinlogPlace start_;
  BinlogPlace end_;
};

}  // namespace fanlog::mysql_source
