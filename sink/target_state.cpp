#include "sink/target_state.h"

#include "sink/load/reload_rules.h"
#include "support/crypto.h"
#include "support/error.h"
#include "support/formats.h"
#include "support/log.h"
#include "topology/document.h"

namespace fanlog {
namespace {

const std::string kFormatRecord = "format";
const std::string kFormat = std::to_string(kTargetFormat);
const std::string kProgressRecord = "progress";
const std::string kTopologyRecord = "topology";
const std::string kDefinitionPrefix = "definition/";
const std::string kLoadPrefix = "load/";
const std::string kNotePrefix = "note/";
const std::string kLostNote = "lost";
const std::string kDriftNote = "drift";

bool takes_rows(const TableView& view) { return view.table().holds_rows && view.problem.empty(); }

}  // namespace

TargetState::TargetState(std::unique_ptr<Target> target, std::string sink, std::string stream)
    : target_(std::move(target)), sink_(std::move(sink)), stream_(std::move(stream)) {
  read_records();
  if (progress_) set_shape(project_anew(false));
  if (!progress_ || !target_->awaits_reshape()) return;
  reshape();
  commit();
}

void TargetState::read_records() {
  std::map<std::string, std::string> records = target_->records();
  if (!records.contains(kProgressRecord)) return;
  if (records[kFormatRecord] != kFormat) throw Error("a later version of Fanlog wrote this target: run that version");
  progress_record_ = records[kProgressRecord];
  progress_ = committed_progress_ = decode_progress(*progress_record_);
  document_ = records[kTopologyRecord];
  topology_ = read_document(document_);
  CatalogChange whole{.whole = true};
  for (const auto& [key, value] : records) {
    if (key.starts_with(kDefinitionPrefix)) whole.defined.push_back(decode_definition(value));
    if (key.starts_with(kLoadPrefix)) loads_[TableId(std::stoull(key.substr(kLoadPrefix.size())))] = decode_load(value);
    if (key.starts_with(kNotePrefix)) notes_[key.substr(kNotePrefix.size())] = value;
  }
  catalog_.apply(whole);
  drift_ = DriftLedger::decode(note(kDriftNote));
}

std::string TargetState::note(const std::string& name) const {
  const auto found = notes_.find(name);
  return found == notes_.end() ? "" : found->second;
}

void TargetState::set_note(const std::string& name, const std::string& value) {
  if (value == std::exchange(notes_[name], value)) return;
  target().put_record(kNotePrefix + name, value.empty() ? std::nullopt : std::optional(value));
}

bool TargetState::is_lost() const { return !note(kLostNote).empty(); }

void TargetState::set_lost() { set_note(kLostNote, "yes"); }

DriftLedger& TargetState::edit_drift() {
  drift_changed_ = true;
  return drift_;
}

std::unique_ptr<RowScan> TargetState::open_scan(const TableView& view, std::function<bool()> interrupted) {
  FANLOG_ASSERT(!in_transaction_);
  return target_->stored_rows()->open_scan(view, std::move(interrupted));
}

const TableView* TargetState::view(TableId table) const {
  const auto found = shape_.tables.find(table);
  return found == shape_.tables.end() || !found->second->problem.empty() ? nullptr : found->second.get();
}

FrameNumber TargetState::oldest_needed_frame() const {
  FrameNumber needed = progress_.value_or(Progress()).oldest_open;
  for (const auto& [table, load] : loads_) needed = std::min(needed, load.merge_from ? load.keep_from : needed);
  return needed;
}

Target& TargetState::target() {
  if (!std::exchange(in_transaction_, true)) target_->begin();
  return *target_;
}

void TargetState::set_progress(Progress progress) {
  progress_ = std::move(progress);
  progress_changed_ = true;
}

void TargetState::commit() {
  if (std::exchange(drift_changed_, false)) set_note(kDriftNote, drift_.encode());
  for (const TableId table : std::exchange(changed_loads_, {})) {
    std::optional<std::string> record;
    if (const auto found = loads_.find(table); found != loads_.end()) {
      if (!found->second.merge_from) {
        found->second.merge_from = progress_->position.frame;
        found->second.keep_from = progress_->oldest_open;
      }
      if (!found->second.group) found->second.group = progress_->position.frame;
      record = encode_load(found->second);
    }
    target().put_record(kLoadPrefix + std::to_string(table), record);
  }
  if (!std::exchange(progress_changed_, false) && !in_transaction_) return;
  if (progress_) {
    progress_->stamp = random_id();
    const std::string record = encode_progress(*progress_);
    target().replace_record(kProgressRecord, std::exchange(progress_record_, record), record);
  }
  in_transaction_ = false;
  target_->commit();
  committed_progress_ = progress_.value_or(Progress());
  unflushed_ = true;
}

void TargetState::commit_with(SideWork& side, Progress progress) {
  FANLOG_ASSERT(!in_transaction_);
  progress.stamp = random_id();
  const std::string record = encode_progress(progress);
  side.commit(kProgressRecord, std::exchange(progress_record_, record).value(), record);
  progress_ = committed_progress_ = std::move(progress);
  unflushed_ = true;
}

std::unique_ptr<SideLoad> TargetState::start_side_load(TableId table, std::span<const Row> rows) {
  FANLOG_ASSERT(!in_transaction_);
  SideWriter* sides = target_->side_writer();
  return sides == nullptr ? nullptr : sides->start_side_load(*view(table), rows);
}

void TargetState::commit_with(SideLoad& side, TableId table, const TableLoad& load) {
  FANLOG_ASSERT(!progress_changed_);
  side.put_record(kLoadPrefix + std::to_string(table), encode_load(load));
  commit_with(side, *progress_);
  loads_.at(table) = load;
}

void TargetState::flush() {
  FANLOG_ASSERT(!in_transaction_);
  if (std::exchange(unflushed_, false)) target_->flush();
}

void TargetState::set_document(const std::string& document) {
  document_ = document;
  topology_ = read_document(document);
  const NodeSpec* self = topology_.find(sink_);
  if (self == nullptr || self->role != Role::Sink) {
    throw Error(
        "scheme version {0} has no sink {1}, so the stream holds nothing for it from here on. Once it is "
        "activated again, run `fanlog reload {1}`",
        topology_.version, sink_);
  }
  target().put_record(kTopologyRecord, document);
}

void TargetState::apply_to_catalog(const CatalogChange& change) {
  std::vector<std::string> candidates = change.dropped;
  if (change.whole) {
    for (const auto& [key, definition] : catalog_.definitions()) candidates.push_back(key);
  }
  catalog_.apply(change);
  for (const std::string& key : candidates) {
    if (!catalog_.definitions().contains(key)) target().put_record(kDefinitionPrefix + key, std::nullopt);
  }
  for (const Definition& definition : change.defined) {
    target().put_record(kDefinitionPrefix + definition.key, encode_definition(definition));
  }
}

Shape TargetState::project_anew(bool same_rules) const {
  const NodeSpec* origin = topology_.find_origin(stream_);
  if (origin == nullptr)
    throw Error("the target holds another stream than {}: run `fanlog teardown {}`", stream_, sink_);
  return project(catalog_, origin->rules, topology_.node(sink_).rules, same_rules ? &shape_ : nullptr);
}

void TargetState::join(const FullScheme& full_scheme, bool vouched) {
  target().put_record(kFormatRecord, kFormat);
  set_document(full_scheme.document);
  apply_to_catalog(full_scheme.catalog);
  set_note(kLostNote, "");
  edit_drift().tables.clear();
  set_shape({});
  Shape shape = project_anew(false);
  std::set<TableId> adopted;
  for (const auto& [id, kept] : shape.tables) {
    if (full_scheme.adoption == 0 || !kept->flows() || loads_.contains(id)) continue;
    adopted.insert(id);
    if (!vouched) drift_.tables[id] = 0;
  }
  for (auto& [id, load] : loads_) load.group.reset();
  take_shape(std::move(shape), adopted, {});
  reshape(full_scheme.is_reload);
  log::info("joined the stream {} at scheme version {}, with {} tables to load{}", stream_, topology_.version,
            loads_.size(), adopted.empty() || vouched ? "" : fmt::format(" and {} to audit", adopted.size()));
}

void TargetState::change_scheme(const CatalogChange& change) {
  apply_to_catalog(change);
  take_shape(project_anew(true), {change.born.begin(), change.born.end()},
             {change.rewritten.begin(), change.rewritten.end()});
  reshape();
}

void TargetState::activate(const std::string& document) {
  set_document(document);
  take_shape(project_anew(false), {}, {});
  reshape();
  log::info("reached scheme version {}", topology_.version);
}

void TargetState::reload(const std::vector<TableId>& tables) {
  for (const TableId table : tables) {
    if (const TableView* kept = view(table); kept != nullptr && takes_rows(*kept)) restart_load(table);
  }
  reshape();
}

void TargetState::take_shape(Shape shape, const std::set<TableId>& needing_no_load,
                             const std::set<TableId>& rewritten) {
  std::set<TableId> concerned = rewritten;
  for (const TableId id : shape.tables.differing_keys(shape_.tables)) concerned.insert(id);
  for (const TableId id : concerned) {
    const TableViewPtr after = shape.tables.get(id);
    if (!after || !takes_rows(*after)) continue;
    const auto found = shape_.tables.find(id);
    const TableView* before = found == shape_.tables.end() ? nullptr : found->second.get();
    bool stale = rewritten.contains(id);
    if (before == nullptr) {
      stale |= !needing_no_load.contains(id) || !after->flows();
    } else if (before != after.get()) {
      stale |= misses_rows(*before, *after) || (loads_.contains(id) && !has_same_cells(*before, *after));
    }
    if (stale) restart_load(id);
  }
  set_shape(std::move(shape));
  std::vector<TableId> gone;
  for (const auto& [id, load] : loads_) {
    if (view(id) == nullptr) gone.push_back(id);
  }
  for (const TableId id : gone) drop_load(id);
}

void TargetState::set_shape(Shape shape) {
  for (const TableId id : shape.tables.differing_keys(shape_.tables)) {
    troubled_.erase(id);
    if (const TableViewPtr kept = shape.tables.get(id); kept && !kept->problem.empty()) troubled_.insert(id);
  }
  shape_ = std::move(shape);
}

std::vector<std::string> TargetState::problems() const {
  std::vector<std::string> problems;
  for (const TableId id : troubled_) problems.push_back(shape_.tables.at(id)->problem);
  return problems;
}

void TargetState::reshape(bool may_overwrite) {
  Shape usable = shape_;
  for (const TableId id : troubled_) usable.tables.erase(id);
  ShapeContext context{.may_overwrite = may_overwrite, .position = progress_.value_or(Progress()).position};
  for (const auto& [id, load] : loads_) context.loading.insert(id);
  for (const TableId id : target().reshape(usable, context)) {
    if (const TableView* kept = view(id); kept != nullptr && takes_rows(*kept)) restart_load(id);
  }
}

TableLoad& TargetState::edit_load(TableId table) {
  changed_loads_.insert(table);
  return loads_.at(table);
}

void TargetState::restart_load(TableId table, bool in_one_snapshot) {
  TableLoad& load = loads_[table];
  load = {.attempt = random_id(), .in_one_snapshot = in_one_snapshot, .group = load.group};
  changed_loads_.insert(table);
}

void TargetState::drop_load(TableId table) {
  loads_.erase(table);
  changed_loads_.insert(table);
}

void TargetState::finish_loads(const std::vector<TableId>& tables) {
  for (const TableId table : tables) {
    target().loader().finish_load(*view(table));
    drop_load(table);
    if (drift_.of(table)) edit_drift().tables.erase(table);
  }
  // A table that cannot load must not keep the others from their delay.
  set_note(kFirstLoadNote, "");
  reshape();
}

}  // namespace fanlog
