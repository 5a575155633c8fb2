#pragma once

#include "scheme/rules/shape.h"
#include "support/error.h"

namespace fanlog::sqlite {

// Runs `work`, and has an Error other than Unavailable name the table.
template <typename Work>
auto on_table(const TableView& view, const Work& work) {
  try {
    return work();
  } catch (const Unavailable&) {
    throw;
  } catch (const Error& error) {
    throw Error("table {}: {}", view.table().name.text(), error.what());
  }
}

}  // namespace fanlog::sqlite
