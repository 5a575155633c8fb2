#include "sink/state/applied_scheme.h"

#include "topology/document.h"

namespace fanlog {
namespace {

const std::string kTopologyRecord = "topology";
const std::string kDefinitionPrefix = "definition/";

}  // namespace

void AppliedScheme::read(const TargetRecords& records) {
  CatalogChange whole{.whole = true};
  for (const auto& [key, value] : records) {
    if (key == kTopologyRecord) document_ = value;
    if (key.starts_with(kDefinitionPrefix)) whole.defined.push_back(decode_definition(value));
  }
  topology_ = read_document(document_);
  catalog_.apply(whole);
  set_shape(project_anew(false));
}

const TableView* AppliedScheme::view(TableId table) const {
  const auto found = shape_.tables.find(table);
  return found == shape_.tables.end() || !found->second->problem.empty() ? nullptr : found->second.get();
}

std::vector<std::string> AppliedScheme::problems() const {
  std::vector<std::string> problems;
  for (const TableId id : troubled_) problems.push_back(shape_.tables.at(id)->problem);
  return problems;
}

Shape AppliedScheme::usable_shape() const {
  Shape usable = shape_;
  for (const TableId id : troubled_) usable.tables.erase(id);
  return usable;
}

void AppliedScheme::set_document(const std::string& document) {
  document_ = document;
  topology_ = read_document(document);
  const NodeSpec* self = topology_.find(sink_);
  if (self == nullptr || self->role != Role::Sink) {
    throw Error(Remedy("Once it is activated again, run `fanlog reload {}`", sink_),
                "topology {} has no sink {}, so the stream holds nothing for it from here on", topology_.version,
                sink_);
  }
  session_.begin().put_record(kTopologyRecord, document);
}

void AppliedScheme::change_catalog(const CatalogChange& change) {
  std::vector<std::string> candidates = change.dropped;
  if (change.whole) {
    for (const auto& [key, definition] : catalog_.definitions()) candidates.push_back(key);
  }
  catalog_.apply(change);
  for (const std::string& key : candidates) {
    if (!catalog_.definitions().contains(key)) session_.begin().put_record(kDefinitionPrefix + key, std::nullopt);
  }
  for (const Definition& definition : change.defined) {
    session_.begin().put_record(kDefinitionPrefix + definition.key, encode_definition(definition));
  }
}

Shape AppliedScheme::project_anew(bool same_rules) const {
  const NodeSpec* origin = topology_.find_origin(stream_);
  if (origin == nullptr) {
    throw Error(Remedy("Run `fanlog teardown {}`", sink_), "the target holds another stream than {}", stream_);
  }
  return project(catalog_, origin->rules, topology_.node(sink_).rules, same_rules ? &shape_ : nullptr);
}

void AppliedScheme::set_shape(Shape shape) {
  for (const TableId id : shape.tables.differing_keys(shape_.tables)) {
    troubled_.erase(id);
    if (const TableViewPtr kept = shape.tables.get(id); kept && !kept->problem.empty()) troubled_.insert(id);
  }
  shape_ = std::move(shape);
}

}  // namespace fanlog
