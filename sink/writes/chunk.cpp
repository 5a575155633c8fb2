#include "sink/writes/chunk.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace fanlog {
namespace {

using Use = StoredLayout::Use;

constexpr uint8_t kChunkFormat = 1;

StoredLayout stored_layout_of(const LocalChange& change, const TableView* view) {
  StoredLayout layout{.names = {.table = change.table}};
  if (view == nullptr) {
    layout.names.columns = change.columns;
    layout.names.table_name = fmt::format("table {}", change.table);
    for (const ColumnId id : change.columns) layout.names.column_names.push_back(fmt::format("column {}", id));
    layout.uses.resize(change.columns.size());
    return layout;
  }
  layout.names.table_name = view->table().name.text();
  for (const TableView::Kept& cell : view->cells) {
    layout.names.columns.push_back(cell.column->id);
    layout.names.column_names.push_back(cell.column->name);
    layout.uses.push_back(cell.mask ? Use::Masked : Use::Plain);
  }
  for (const size_t place : view->key) layout.uses[place] = Use::Key;
  layout.key = key_identity(*view);
  return layout;
}

void put_layout(std::string& out, const StoredLayout& layout) {
  put_varint(out, layout.names.table);
  put_sized(out, layout.names.table_name);
  put_sized(out, layout.key);
  put_varint(out, layout.uses.size());
  for (size_t i = 0; i < layout.uses.size(); ++i) {
    put_varint(out, layout.names.columns[i]);
    put_sized(out, layout.names.column_names[i]);
    put_varint(out, static_cast<uint8_t>(layout.uses[i]));
  }
}

StoredLayout take_layout(ByteReader& in) {
  StoredLayout layout;
  layout.names.table = TableId(in.varint());
  layout.names.table_name = in.sized();
  layout.key = in.sized();
  for (uint64_t left = in.varint(); left > 0; --left) {
    layout.names.columns.emplace_back(static_cast<uint32_t>(in.varint()));
    layout.names.column_names.emplace_back(in.sized());
    layout.uses.push_back(static_cast<Use>(in.varint()));
  }
  return layout;
}

Proposal take_head(ByteReader& in) {
  Proposal head;
  head.id.number = in.varint();
  for (uint64_t* hash : {&head.id.chain, &head.previous_chain, &head.stamp, &head.last_stamp}) {
    *hash = in.big_endian<uint64_t>();
  }
  head.time = in.signed_varint();
  head.is_joined = in.byte() != 0;
  head.is_continued = in.byte() != 0;
  return head;
}

// Narrows whole rows down to what the source is sent.
class Narrower {
 public:
  explicit Narrower(Proposal& proposal) : proposal_(proposal) {}

  void add(const StoredChange& change) {
    unpack(change.proposed_before.empty() ? change.before : change.proposed_before, before_);
    unpack(change.proposed_after.empty() ? change.after : change.proposed_after, after_);
    const bool is_update = !before_.empty() && !after_.empty();
    const std::vector<Use>& uses = change.layout->uses;
    ProposedChange sent{.operation =
                            is_update ? Operation::Update : (before_.empty() ? Operation::Insert : Operation::Delete)};
    places_.clear();
    for (size_t place = 0; place < uses.size(); ++place) {
      const bool is_sent =
          is_update ? uses[place] == Use::Key || before_.at(place) != after_.at(place) : uses[place] != Use::Masked;
      if (!is_sent) continue;
      places_.push_back(place);
      if (!before_.empty()) put_cell(sent.before, before_.at(place));
      if (!after_.empty()) put_cell(sent.after, after_.at(place));
    }
    sent.layout = index_of(*change.layout);
    proposal_.changes.push_back(std::move(sent));
  }

 private:
  uint32_t index_of(const StoredLayout& stored) {
    if (&stored == last_layout_ && places_ == last_places_) return last_index_;
    ProposedLayout layout{.table = stored.names.table, .table_name = stored.names.table_name};
    layout.columns.reserve(places_.size());
    layout.column_names.reserve(places_.size());
    for (const size_t place : places_) {
      layout.columns.push_back(stored.names.columns[place]);
      layout.column_names.push_back(stored.names.column_names[place]);
    }
    last_layout_ = &stored;
    last_places_ = places_;
    std::vector<ProposedLayout>& layouts = proposal_.layouts;
    last_index_ = static_cast<uint32_t>(std::ranges::find(layouts, layout) - layouts.begin());
    if (last_index_ == layouts.size()) layouts.push_back(std::move(layout));
    return last_index_;
  }

  Proposal& proposal_;
  std::vector<Cell> before_;
  std::vector<Cell> after_;
  std::vector<size_t> places_;
  const StoredLayout* last_layout_ = nullptr;
  std::vector<size_t> last_places_;
  uint32_t last_index_ = 0;
};

}  // namespace

std::string key_identity(const TableView& view) {
  std::string identity;
  for (const size_t place : view.key) {
    put_varint(identity, view.cells[place].column->id);
    put_varint(identity, static_cast<uint64_t>(view.cells[place].column->kind));
  }
  return identity;
}

std::vector<ColumnId> cell_ids(const TableView& view) {
  std::vector<ColumnId> ids;
  ids.reserve(view.cells.size());
  for (const TableView::Kept& cell : view.cells) ids.push_back(cell.column->id);
  return ids;
}

std::string translate_row(Row row, const std::vector<ColumnId>& columns, const TableView& view) {
  if (row.empty()) return {};
  std::vector<Cell> cells;
  unpack(row, cells);
  std::string translated;
  for (const TableView::Kept& kept : view.cells) {
    const auto found = std::find(columns.begin(), columns.end(), kept.column->id);
    const std::optional<std::string>& missing = kept.column->missing_value;
    if (found != columns.end()) {
      put_cell(translated, cells.at(static_cast<size_t>(found - columns.begin())));
    } else {
      put_cell(translated, missing ? Cell::value(*missing) : Cell::null());
    }
  }
  return translated;
}

Proposal StoredPiece::to_proposal() const {
  Proposal proposal = head;
  proposal.changes.reserve(changes.size());
  Narrower narrower(proposal);
  for (const StoredChange& change : changes) {
    if (!change.is_derived) narrower.add(change);
  }
  return proposal;
}

Chunk::Chunk(std::shared_ptr<const std::string> bytes) : bytes_(std::move(bytes)) {
  ByteReader in(*bytes_);
  if (in.byte() != kChunkFormat) throw Error("a later version of Fanlog stored this target's writes: run that version");
  for (ByteReader layouts(in.sized()); !layouts.done();) layouts_.push_back(take_layout(layouts));
  while (!in.done()) {
    StoredPiece& piece = pieces_.emplace_back(StoredPiece{take_head(in)});
    for (ByteReader changes(in.sized()); !changes.done();) {
      const uint64_t layout = changes.varint();
      if (layout >= layouts_.size()) throw Error("a write that is stored in the target is damaged");
      piece.changes.push_back(
          {&layouts_[layout], changes.byte() != 0, changes.sized(), changes.sized(), changes.sized(), changes.sized()});
    }
  }
}

void ChunkWriter::add_change(const LocalChange& change, const TableView* view) {
  const auto [known, is_new] = layout_indexes_.try_emplace(change.table, layout_indexes_.size());
  if (is_new) put_layout(layouts_, stored_layout_of(change, view));
  put_varint(changes_, known->second);
  put_varint(changes_, change.is_derived ? 1 : 0);
  for (const std::string* row : {&change.before, &change.after, &change.proposed_before, &change.proposed_after}) {
    put_sized(changes_, *row);
  }
}

void ChunkWriter::end_piece(const Proposal& head) {
  put_varint(pieces_, head.id.number);
  for (const uint64_t hash : {head.id.chain, head.previous_chain, head.stamp, head.last_stamp}) {
    put_big_endian(pieces_, hash);
  }
  put_signed_varint(pieces_, head.time);
  put_varint(pieces_, head.is_joined ? 1 : 0);
  put_varint(pieces_, head.is_continued ? 1 : 0);
  put_sized(pieces_, changes_);
  changes_.clear();
}

std::string ChunkWriter::take() {
  std::string bytes(1, static_cast<char>(kChunkFormat));
  put_sized(bytes, layouts_);
  bytes += pieces_;
  *this = {};
  return bytes;
}

}  // namespace fanlog
