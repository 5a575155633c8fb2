#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sink/target/stored_rows.h"

namespace fanlog::sqlite {

// Opens a scan of the rows as of the last commit. The write-ahead log of the file at `path` cannot be reused until the
// scan has run or is destroyed.
std::unique_ptr<RowScan> open_table_scan(const std::string& path, const TableView& view,
                                         std::function<bool()> interrupted);

}  // namespace fanlog::sqlite
