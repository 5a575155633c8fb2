#include "sink/apply/skipped_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sink/target/row_text.h"
#include "support/runtime/runtime.h"

namespace fanlog {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kWrittenAtOnce = size_t{64} << 10U;

// Unchanged cells are left out.
Json as_json(const TableView& view, Row row, bool is_there) {
  if (!is_there) return nullptr;
  Json object = Json::object();
  ByteReader reader(row);
  for (const TableView::Kept& kept : view.cells) {
    const Cell cell = take_cell(reader);
    if (!cell.is_unchanged()) object[kept.column->name] = cell.is_null() ? Json() : Json(cell.bytes);
  }
  return object;
}

}  // namespace

SkippedFile::SkippedFile(const std::filesystem::path& node_folder, const Position& position) {
  std::string name = to_string(position) + ".jsonl";
  std::replace(name.begin(), name.end(), '/', '-');
  path_ = node_folder / "skipped" / name;
  runtime().disk().make_folder(path_.parent_path());
  file_ = runtime().disk().create(path_);
}

void SkippedFile::add(const TableView& view, const Change& change) {
  const bool has_after = change.operation == Operation::Insert || change.operation == Operation::Update;
  const Json record{{"schema", view.table().name.schema},
                    {"table", view.table().name.name},
                    {"operation", to_string(change.operation)},
                    {"before", as_json(view, change.before, !change.before.empty())},
                    {"after", as_json(view, change.after, has_after)}};
  buffer_ += record.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  if (buffer_.size() >= kWrittenAtOnce) write_buffer();
}

void SkippedFile::finish() {
  write_buffer();
  file_->sync();
  runtime().disk().sync_folder(path_.parent_path());
}

void SkippedFile::write_buffer() {
  file_->write(written_, buffer_);
  written_ += buffer_.size();
  buffer_.clear();
}

}  // namespace fanlog
