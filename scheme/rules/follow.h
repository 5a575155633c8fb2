#pragma once

#include <map>
#include <vector>

#include "scheme/rules/filter.h"
#include "scheme/rules/shape.h"

// Ties each `follow` rule to a foreign key. This only says which rows a view means. origin/follow/ finds them.
namespace fanlog {

// The foreign key that a view follows. Its fields point into the definitions of the views that hold them.
struct ParentLink {
  struct Parent {
    TableViewPtr view;
    // The columns that `key` points to. Two keys are equal if their fields have the same sort keys.
    std::vector<Field> key;
  };

  // The table that the foreign key names.
  TableId parent = 0;
  std::vector<Field> key;
  // The kept tables that hold the parent's rows: itself, or its partitions. They may not flow yet.
  std::vector<Parent> parents;
};

// The last step of `project`. A view keeps the pointer that it has in `previous` if it chooses the same rows.
void link_tables(Shape& shape, const Rules& sink, const Shape* previous);

// What `with_filter` is for `where`: given the shape of the sink's rules `without_filters`, returns its own views of
// the tables that follow or are followed.
std::map<TableId, TableViewPtr> linked_views(const Shape& unfiltered, const Rules& sink);

}  // namespace fanlog
