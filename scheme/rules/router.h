#pragma once

#include <functional>
#include <memory>
#include <span>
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

// Stands for the rows that a view chooses of its table. Views that choose the same rows have the same one.
using SelectionId = uint64_t;
SelectionId selection_of(const TableView& table);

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

  // A row alone does not tell whether a view with a `follow` keeps it, so `route` leaves those routes out. They get a
  // change from this call, which names in ascending order the selections that held the old row and that hold the new.
  void route_followers(Operation operation, std::span<const Cell> before, std::span<const Cell> after,
                       std::span<const SelectionId> held, std::span<const SelectionId> holding, RouteOutput& out);
  // A row that is read for such views has one more cell at its end, with the selections that hold it. `route` takes
  // that cell into account.
  static Cell pack_selections(std::span<const SelectionId> selections, std::string& bytes);

  // It is called at the end of `route`, with the unchanged cells filled in. What it does cannot be sent early.
  using Observer = std::function<void(Operation, std::span<const Cell>, std::span<const Cell>, RouteOutput&)>;
  void set_observer(Observer observer);
  bool is_observed() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fanlog
