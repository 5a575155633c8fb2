#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "scheme/change.h"
#include "scheme/rules/shape.h"

namespace fanlog {

// A distinct choice of one table's rows, columns and masks, and the sinks that made it.
struct Route {
  TableId table = 0;
  Audience audience;
  // The columns that its rows have a cell for.
  std::vector<ColumnId> columns;
};

// A change whose rows are too large to be packed into a copy. Each row is its parts, one after another.
struct ScatteredChange {
  Operation operation = Operation::Insert;
  std::vector<std::string_view> before;
  std::vector<std::string_view> after;
};

inline size_t total_size(const std::vector<std::string_view>& parts) {
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  return size;
}

class RouteOutput {
 public:
  virtual ~RouteOutput() = default;
  // `route` lives as long as its router, `change` only during the call.
  virtual void put(const Route& route, const Change& change) = 0;
  // By default this joins the parts, and calls `put`.
  virtual void put_scattered(const Route& route, const ScatteredChange& change);
};

// Sends each change of one table to the routes that want it. Only one thread may use it at a time.
class TableRouter {
 public:
  // The views are of the same definition. Those that do not flow get no route.
  explicit TableRouter(const std::vector<std::pair<SinkId, TableViewPtr>>& views);
  ~TableRouter();

  const std::vector<Route>& routes() const;

  // `before` and `after` have a cell for each sent column of the table, or none if the source gave no such row.
  // A cell that the source did not give is unchanged. What comes out is as `Change` describes: unchanged cells are
  // filled in from `before` where it has them, old rows are cut down to the key, and an update that crosses a filter
  // is an insert or a delete. Throws an Error if a route needs a cell that is not there.
  void route(Operation operation, const std::vector<Cell>& before, const std::vector<Cell>& after, RouteOutput& out);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fanlog
