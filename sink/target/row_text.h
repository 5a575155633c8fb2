#pragma once

#include <string>

#include "scheme/change.h"
#include "scheme/rules/shape.h"

namespace fanlog {

// A row's key for people, such as "(id, region)=(7, eu)". Without a key it is the row's first columns. Long values are
// cut.
std::string describe_key(const TableView& view, Row row);

// Names a change for people, such as "the update of public.orders (id)=(7)".
std::string describe_change(const TableView& view, const Change& change);

std::string_view to_string(Operation operation);

}  // namespace fanlog
