#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "origin/mysql/binlog/log_event.h"

namespace fanlog::mysql_source {

// Replaces `out` with what MariaDB has compressed: the end of an event, or a value of a COMPRESSED column.
void inflate_mariadb(std::string_view compressed, std::string& out);

// Gives the events of one of MySQL's compressed transactions. Only one of them is unpacked at a time, so the size of
// the transaction does not matter. `is_last` is set for the last.
void unpack_transaction(const LogEvent& payload, const std::function<void(const LogEvent&, bool is_last)>& take);

}  // namespace fanlog::mysql_source
