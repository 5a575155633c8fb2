#pragma once

#include "scheme/rules/shape.h"
#include "support/error.h"

namespace fanlog::sql {

// Runs `work`, and puts the table's name before any error but Unavailable, which is not the table's fault.
template <typename Work>
auto on_table(const TableView& view, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    if (error.kind() != ErrorKind::Unavailable) error.add_context("table " + view.table().name.text());
    throw;
  }
}

}  // namespace fanlog::sql
