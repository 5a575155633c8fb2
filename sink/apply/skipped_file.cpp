#include "sink/apply/skipped_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sink/apply/row_text.h"
#include "support/error.h"

namespace fanlog {
namespace {

using Json = nlohmann::ordered_json;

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

void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const bool synced = descriptor >= 0 && fsync(descriptor) == 0;
  if (descriptor >= 0) close(descriptor);
  if (!synced) throw_errno("cannot sync " + folder.string());
}

}  // namespace

SkippedFile::SkippedFile(const std::filesystem::path& node_folder, const Position& position) {
  std::string name = to_string(position) + ".jsonl";
  std::replace(name.begin(), name.end(), '/', '-');
  path_ = node_folder / "skipped" / name;
  std::error_code ignored;
  std::filesystem::create_directory(path_.parent_path(), node_folder, ignored);
  const int descriptor = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (descriptor >= 0) file_.reset(fdopen(descriptor, "w"));
  if (!file_) throw_errno("cannot create " + path_.string());
}

void SkippedFile::add(const TableView& view, const Change& change) {
  const bool has_after = change.operation == Operation::Insert || change.operation == Operation::Update;
  const Json record{{"schema", view.table().name.schema},
                    {"table", view.table().name.name},
                    {"operation", to_string(change.operation)},
                    {"before", as_json(view, change.before, !change.before.empty())},
                    {"after", as_json(view, change.after, has_after)}};
  const std::string line = record.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  if (std::fwrite(line.data(), 1, line.size(), file_.get()) != line.size())
    throw_errno("cannot write " + path_.string());
}

void SkippedFile::finish() {
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) throw_errno("cannot write " + path_.string());
  sync_folder(path_.parent_path());
  sync_folder(path_.parent_path().parent_path());
}

}  // namespace fanlog
