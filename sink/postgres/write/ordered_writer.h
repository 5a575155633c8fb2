#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "sink/postgres/write/layout.h"
#include "sink/sql/conflicts/lost_rows.h"
#include "sink/target/drift.h"

namespace fanlog::pg {

class WholeRowParser;

// Applies changes one by one, with a prepared statement each and many statements to a round trip. Each statement
// settles a disagreement with the target by itself, so none has to wait for the result of another. That is why
// the rules by which the source wins are SQL here: sql::apply_in_order would cost a round trip for each change.
class OrderedWriter {
 public:
  // All three must outlive this object.
  OrderedWriter(Session& session, const Layout& layout, sql::LostRows& lost)
      : session_(session), layout_(layout), lost_(lost) {}

  // Takes no truncates, and in a table without a key only inserts. The changes may wait until `finish`, and their rows
  // must last until then.
  void add(std::span<const Change> changes);
  // Returns the drift since the last call.
  Drift finish();

 private:
  enum class Step { Insert, Update, Patch, Delete, MakeRoom, Move, MovePatch, Count };

  struct Statement {
    Step step;
    // The row that its change writes.
    Row row;
  };

  void add(const Change& change);
  void start(Step step);
  // A mask has no field.
  void append(Cell cell, const Layout::Field* field);
  void append_key(const std::vector<Cell>& cells);
  void append_row(bool masked);
  void end_statement();
  void send();
  void take_result(const Statement& statement, const Result& result, WholeRowParser& parser);
  std::string sql_of(Step step, std::vector<std::string>& parameter_types) const;

  Session& session_;
  const Layout& layout_;
  sql::LostRows& lost_;
  std::array<std::string, static_cast<size_t>(Step::Count)> statements_;
  std::string script_;
  // One for each statement of the script.
  std::vector<Statement> unsent_;
  // These two describe the statement that is being written.
  Step step_ = Step::Insert;
  Row row_;
  // Whether the present change is so large that its values go beside their statement, as parameters.
  bool is_large_ = false;
  std::string large_statement_;
  Parameters parameters_;
  std::vector<Cell> before_;
  std::vector<Cell> after_;
  Drift drift_;
};

}  // namespace fanlog::pg
