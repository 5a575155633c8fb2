#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "sink/postgres/write/layout.h"
#include "sink/target/drift.h"

namespace fanlog::pg {

// Applies changes one by one, with a prepared statement each and many statements to a round trip. Each statement
// settles a disagreement with the target by itself, so none has to wait for the result of another. That is why
// the rules by which the source wins are SQL here: sql::apply_in_order would cost a round trip for each change.
class OrderedWriter {
 public:
  // Both must outlive this object.
  OrderedWriter(Session& session, const Layout& layout) : session_(session), layout_(layout) {}

  // Takes no truncates, and in a table without a key only inserts. The changes may wait until `finish`.
  void add(std::span<const Change> changes);
  // Returns the drift since the last call.
  Drift finish();

 private:
  enum class Step { Insert, Update, Patch, Delete, MakeRoom, Move, MovePatch, Count };

  void add(const Change& change);
  void start(Step step);
  // A mask has no field.
  void append(Cell cell, const Layout::Field* field);
  void append_key(const std::vector<Cell>& cells);
  void append_row(bool masked);
  void end_statement();
  void send();
  std::string sql_of(Step step, std::vector<std::string>& parameter_types) const;

  Session& session_;
  const Layout& layout_;
  std::array<std::string, static_cast<size_t>(Step::Count)> statements_;
  std::string script_;
  // Whether the present change is so large that its values go beside their statement, as parameters.
  bool is_large_ = false;
  std::string large_statement_;
  Parameters parameters_;
  std::vector<Cell> before_;
  std::vector<Cell> after_;
  Drift drift_;
};

}  // namespace fanlog::pg
