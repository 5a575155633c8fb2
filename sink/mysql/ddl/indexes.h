#pragma once

#include <cstdint>
#include <vector>

#include "sink/mysql/ddl/column_types.h"

namespace fanlog::mysql_sink {

// Divides the bytes that one index may have among its columns. Those that want least get all that they want. Returns
// nothing if the columns cannot be in one index.
std::vector<uint32_t> share_index_bytes(const std::vector<const TypedColumn*>& columns);

// Gives `table`, which has its columns and key, the view's indexes as far as the server can build them. It takes
// AUTO_INCREMENT from a column that cannot have it. `native` is null if the source is of another family.
void add_indexes(TableSpec& table, const TableView& view, const std::vector<TypedColumn>& columns,
                 const mysql::NativeTable* native, const Flavour& flavour);

}  // namespace fanlog::mysql_sink
