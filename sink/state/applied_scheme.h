#pragma once

#include <set>
#include <string>
#include <vector>

#include "sink/state/target_session.h"
#include "topology/topology.h"

namespace fanlog {

// The topology and the source's catalog as they were at the sink's position, and the shape that follows from the two.
// This only keeps them. reshaping.h brings the target's tables into line.
class AppliedScheme {
 public:
  AppliedScheme(TargetSession& session, std::string sink, std::string stream)
      : session_(session), sink_(std::move(sink)), stream_(std::move(stream)) {}

  void read(const TargetRecords& records);

  const std::string& sink() const { return sink_; }
  const std::string& stream() const { return stream_; }
  // In a large tree, this lacks most other nodes.
  const Topology& topology() const { return topology_; }
  uint64_t topology_version() const { return topology_.version; }
  const std::string& document() const { return document_; }
  const SinkPolicy& policy() const { return topology_.node(sink_).policy; }
  const Catalog& catalog() const { return catalog_; }
  const TableViews& tables() const { return shape_.tables; }
  // Returns null for a table that the sink does not keep, or for which its rules cannot hold.
  const TableView* view(TableId table) const;
  // Says why rules cannot hold for some tables, which are left as they are meanwhile.
  std::vector<std::string> problems() const;
  // The shape without those tables.
  Shape usable_shape() const;

  // These two write to the target, and leave the shape as it is.
  void set_document(const std::string& document);
  void change_catalog(const CatalogChange& change);
  // Works out the shape for the present topology and catalog. With `same_rules`, untouched tables keep their views.
  Shape project_anew(bool same_rules) const;
  void set_shape(Shape shape);

 private:
  TargetSession& session_;
  std::string sink_;
  std::string stream_;
  Topology topology_;
  std::string document_;
  Catalog catalog_;
  Shape shape_;
  // The tables whose views have a problem.
  std::set<TableId> troubled_;
};

}  // namespace fanlog
