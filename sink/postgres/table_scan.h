#pragma once

#include <memory>

#include "sink/target/stored_rows.h"
#include "sink/target/target.h"

namespace fanlog::pg {

// Opens a scan of the rows as of the last commit. It holds a snapshot from now on, and a lock on the table only while
// it runs.
std::unique_ptr<RowScan> open_table_scan(const TargetOptions& options, const TableView& view);

}  // namespace fanlog::pg
