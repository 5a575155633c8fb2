#pragma once

#include <memory>

#include "sink/target/stored_rows.h"
#include "sink/writes/held_table.h"

namespace fanlog {

// Returns a scan that gives `versions` in place of the rows that have their keys. An audit compares with that, so that
// writes which are under way are no difference.
std::unique_ptr<RowScan> scan_with_versions(std::unique_ptr<RowScan> scan, const TableView& view, RowVersions versions);

}  // namespace fanlog
