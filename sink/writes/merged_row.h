#pragma once

#include <string>

#include "scheme/rules/shape.h"

namespace fanlog {

// The source's version of a row, with pending changes on top. It is what the source will have if it accepts them:
// counters add up, and any other cell that they changed has the local value.
struct MergedRow {
  // Puts the next pending change on top. Its rows have the view's cells, and one is empty if there was none.
  void add(const TableView& view, Row before, Row after, bool is_derived);

  // It is empty if there is none.
  std::string row;
  // The source has the row, and the changes neither insert nor delete it.
  bool is_only_updated = true;
  // A change of the source's has given way to a local one.
  bool hides_change = false;
  // That was of a number which a trigger sets on both sides. The source will refuse nothing over it.
  bool hides_count = false;
};

}  // namespace fanlog
