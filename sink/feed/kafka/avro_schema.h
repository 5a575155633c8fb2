#pragma once

#include <string>

#include "sink/feed/envelope/layout.h"

// A table's Avro schemas as JSON. The encoder fills their fields and branches by number.
namespace fanlog::kafka {

std::string key_schema(const std::string& stream, const envelope::Layout& layout);
// Every column may be null and has that default, so that added and dropped columns are compatible both ways.
std::string value_schema(const std::string& stream, const envelope::Layout& layout);

// The key of a truncate. It is registered under its own name, as it is no version of a table's key.
inline const std::string kNoKeySubject = "fanlog.NoKey";
inline const std::string kNoKeySchema = R"({"type":"record","name":"NoKey","namespace":"fanlog","fields":[]})";

}  // namespace fanlog::kafka
