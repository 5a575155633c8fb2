#pragma once

#include <fmt/format.h>

#include <string_view>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/records.h"
#include "sink/target/database_target.h"

namespace fanlog {

// Runs `work`, and says in any refusal what was being done, and to which table if there is one.
template <typename Work>
auto doing(std::string_view what, const TableView* view, const Work& work) {
  try {
    return work();
  } catch (pg::SqlError& error) {
    if (pg::Records::is_failed_replace(error)) throw TargetRestored();
    error.add_context(
        fmt::format("cannot {}{} on the target", what, view == nullptr ? "" : " table " + view->name.text()));
    if (ddl::may_pass(error)) throw Unavailable("{}", error.what());
    throw;
  }
}

}  // namespace fanlog
