#pragma once

#include <string>
#include <vector>

#include "sink/target/target.h"

// `fanlog check` foretells a sink's first load by running the sink's own DDL in a transaction that it rolls back. A
// target that the sink has joined is only looked at, because its tables may be large and in use.
namespace fanlog {

// What the source would send. Both parts are empty if this host cannot learn them.
struct ExpectedLoad {
  // The tables that the sink would keep.
  Shape shape;
  std::string source_encoding;

  // The context in which a sink that joins the stream builds the shape.
  ShapeContext context() const {
    ShapeContext joining;
    for (const auto& [id, view] : shape.tables) {
      if (view->table().holds_rows) joining.loading.insert(id);
    }
    return joining;
  }
};

// A table as a target of another kind than the source would declare it.
struct Declaration {
  struct DeclaredColumn {
    ColumnId id = 0;
    std::string name;
    std::string type;
  };

  std::string name;
  std::vector<DeclaredColumn> columns;
};

struct Rehearsal {
  // Whether the sink has yet to join the stream, so that the shape was tried out.
  bool is_first_load = false;
  // Each has its remedy.
  std::vector<std::string> obstacles;
  // What the sink would leave out and go on without.
  std::vector<std::string> warnings;
  // The server would store a float's negative zero as 0.
  bool refuses_negative_zero = false;
};

}  // namespace fanlog
