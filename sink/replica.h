#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/batch/target.h"
#include "sink/records.h"
#include "topology/topology.h"

namespace fanlog {

// A target with all that the sink notes in it: its progress, its scheme and its loads. Every change goes into one
// target transaction, which `commit` ends. After an exception it is of no more use.
class Replica {
 public:
  Replica(std::unique_ptr<Target> target, std::string sink, std::string stream);

  // Nothing until the sink has joined the stream.
  const std::optional<Progress>& progress() const { return progress_; }
  uint64_t scheme_version() const { return topology_.version; }
  // Null for a table that the sink does not keep.
  const TableView* view(TableId table) const;
  // Why rules cannot hold for some tables, which are left as they are meanwhile.
  const std::vector<std::string>& problems() const { return problems_; }
  const std::map<TableId, TableLoad>& loads() const { return loads_; }
  // The position's frame, or an earlier one that a load has yet to merge.
  FrameNumber oldest_needed_frame() const;

  // In the open transaction, which begins if need be.
  Target& target();
  void set_progress(Progress progress);
  void commit();
  // Makes the commits so far durable.
  void flush();

  void join(const Restatement& restatement);
  void change_scheme(const CatalogChange& change);
  void activate(const std::string& document);
  void reload(const std::vector<TableId>& tables);

  // The load, noted as changed.
  TableLoad& edit_load(TableId table);
  // Forgets the rows that came so far, and asks for all.
  void restart_load(TableId table, bool in_one_piece = false);
  // The tables are at the live lane's position, and follow it from now on.
  void finish_loads(const std::vector<TableId>& tables);

 private:
  void read_records();
  void set_document(const std::string& document);
  void apply_to_catalog(const CatalogChange& change);
  Shape project_anew(bool same_rules) const;
  void adopt(Shape shape, const std::set<TableId>& born, const std::set<TableId>& rewritten);
  void note_problems();
  void reshape(bool may_overwrite = false);
  void drop_load(TableId table);

  std::unique_ptr<Target> target_;
  std::string sink_;
  std::string stream_;
  bool in_transaction_ = false;
  bool unflushed_ = true;

  std::optional<Progress> progress_;
  bool progress_changed_ = false;
  Topology topology_;
  Catalog catalog_;
  Shape shape_;
  std::vector<std::string> problems_;
  std::map<TableId, TableLoad> loads_;
  std::set<TableId> changed_loads_;
};

}  // namespace fanlog
