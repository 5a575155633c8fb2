#pragma once

#include <atomic>

#include "origin/postgres/ddl_capture.h"
#include "origin/postgres/watch/catalog_journal.h"
#include "topology/file.h"

namespace fanlog::pg_source {

// What capture, the catalog's scans and loads must agree on about the source's DDL. Any thread may use it.
struct DdlTracking {
  // The origin's `ddl` in the topology file.
  const DdlCapture setting;
  // Whether the origin goes without event triggers. That is known once it captures.
  std::atomic<bool> polls = false;
  CatalogJournal journal;
};

}  // namespace fanlog::pg_source
