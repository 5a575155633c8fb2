#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "scheme/rules/shape.h"
#include "scheme/writes/proposal.h"
#include "sink/target/local_writes.h"

// How a sink stores its proposals until their receipts. They have whole rows here, as the sink must be able to tell
// what a row was before a change and what it became. A *chunk* is one entry of the journal, with many small proposals
// or a piece of a large one.
namespace fanlog {

// A table's cells when a change was made.
struct StoredLayout {
  enum class Use : uint8_t { Plain = 0, Key = 1, Masked = 2 };

  ProposedLayout names;
  std::vector<Use> uses;
  // See `key_identity`.
  std::string key;
};

// It is equal for two views of a table if a key means the same row in both.
std::string key_identity(const TableView& view);
std::vector<ColumnId> cell_ids(const TableView& view);

// Turns a row with these columns into one of the view's cells. A column that it lacks gets the value of older rows. An
// empty row stays empty.
std::string translate_row(Row row, const std::vector<ColumnId>& columns, const TableView& view);

// The rows are those of a LocalChange.
struct StoredChange {
  const StoredLayout* layout = nullptr;
  bool is_derived = false;
  Row before;
  Row after;
  Row proposed_before;
  Row proposed_after;
};

struct StoredPiece {
  // It has no layouts and no changes.
  Proposal head;
  std::vector<StoredChange> changes;

  Proposal to_proposal() const;
};

class Chunk {
 public:
  // Throws an Error if the bytes are malformed.
  explicit Chunk(std::shared_ptr<const std::string> bytes);
  Chunk(const Chunk&) = delete;
  Chunk& operator=(const Chunk&) = delete;

  const std::vector<StoredPiece>& pieces() const { return pieces_; }

 private:
  std::shared_ptr<const std::string> bytes_;
  std::vector<StoredLayout> layouts_;
  std::vector<StoredPiece> pieces_;
};

class ChunkWriter {
 public:
  // The change's rows have the view's cells. The view is null if the sink no longer has the table.
  void add_change(const LocalChange& change, const TableView* view);
  // Makes a piece of the changes that were added since the last.
  void end_piece(const Proposal& head);

  size_t piece_bytes() const { return changes_.size(); }
  size_t bytes() const { return pieces_.size(); }
  std::string take();

 private:
  std::map<TableId, size_t> layout_indexes_;
  std::string layouts_;
  std::string pieces_;
  std::string changes_;
};

}  // namespace fanlog
