#pragma once

#include <string>
#include <string_view>

namespace fanlog::pg {

// Turns the text of a record, as in `(1,,"a b")`, into a row with a cell for each of its fields.
std::string row_of_record(std::string_view record);

}  // namespace fanlog::pg
