#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/audit/drift_ledger.h"
#include "sink/records.h"
#include "sink/target/change_writer.h"
#include "sink/target/side_writer.h"
#include "sink/target/stored_rows.h"
#include "sink/target/table_loader.h"
#include "sink/target/target.h"
#include "topology/topology.h"

namespace fanlog {

// Set from a delayed sink's join until the first of its tables go live.
constexpr const char* kFirstLoadNote = "first-load";

// A target with all that the sink notes in it: its progress, its scheme and its loads. Every change goes into one
// target transaction, which `commit` ends. After an exception it is of no more use.
class TargetState {
 public:
  TargetState(std::unique_ptr<Target> target, std::string sink, std::string stream);

  // Nothing until the sink has joined the stream.
  const std::optional<Progress>& progress() const { return progress_; }
  // Without the open transaction; all zeros if there is none.
  const Progress& committed_progress() const { return committed_progress_; }
  // Changes are missing after its progress, so the sink must join the stream again.
  bool is_lost() const;
  uint64_t applied_topology() const { return topology_.version; }
  const SinkPolicy& policy() const { return topology_.node(sink_).policy; }
  const TableViews& tables() const { return shape_.tables; }
  TargetTraits traits() const { return target_->traits(); }
  bool keeps_rows() const { return target_->stored_rows() != nullptr; }
  std::unique_ptr<ChangeWriter> new_writer() { return target_->new_writer(); }
  const Catalog& catalog() const { return catalog_; }
  const std::string& document() const { return document_; }
  const DriftLedger& drift() const { return drift_; }
  // What others keep here. Empty if there is no such note.
  std::string note(const std::string& name) const;
  // Null for a table that the sink does not keep.
  const TableView* view(TableId table) const;
  // Why rules cannot hold for some tables, which are left as they are meanwhile.
  std::vector<std::string> problems() const;
  // As in Target.
  std::vector<std::string> warnings() const { return target_->warnings(); }
  const std::map<TableId, TableLoad>& loads() const { return loads_; }
  // Whether the rows of a loading table can be asked for yet.
  bool can_load(TableId table) const { return view(table)->flows() && !target_->loader().holds_back(*view(table)); }
  // The position's frame, or an earlier one of an open transaction or that a load has yet to merge.
  FrameNumber oldest_needed_frame() const;

  // In the open transaction, which begins if need be.
  Target& target();
  void set_progress(Progress progress);
  void set_lost();
  void set_note(const std::string& name, const std::string& value);
  DriftLedger& edit_drift();
  // Throws TargetRestored if the target is no longer where the last commit left it.
  void commit();
  // All four between transactions. As in Target.
  std::unique_ptr<SideTransaction> open_side_transaction() {
    SideWriter* sides = target_->side_writer();
    return sides == nullptr ? nullptr : sides->open_side_transaction();
  }
  void commit_with(SideWork& side, Progress progress);
  std::unique_ptr<SideLoad> start_side_load(TableId table, std::span<const Row> rows);
  // `load` is the table's with the side's rows.
  void commit_with(SideLoad& side, TableId table, const TableLoad& load);
  // Makes the commits so far durable.
  void flush();
  // Between transactions. As in Target.
  std::unique_ptr<RowScan> open_scan(const TableView& view, std::function<bool()> interrupted);

  // `vouched`: the rows that it adopts need no audit.
  void join(const FullScheme& full_scheme, bool vouched = false);
  void change_scheme(const CatalogChange& change);
  void activate(const std::string& document);
  void reload(const std::vector<TableId>& tables);

  // The load, noted as changed.
  TableLoad& edit_load(TableId table);
  // Forgets the rows that came so far, and asks for all.
  void restart_load(TableId table, bool in_one_snapshot = false);
  // The tables are at the live lane's position, and follow it from now on.
  void finish_loads(const std::vector<TableId>& tables);

 private:
  void read_records();
  void set_document(const std::string& document);
  void apply_to_catalog(const CatalogChange& change);
  Shape project_anew(bool same_rules) const;
  void take_shape(Shape shape, const std::set<TableId>& needing_no_load, const std::set<TableId>& rewritten);
  void set_shape(Shape shape);
  void reshape(bool may_overwrite = false);
  void drop_load(TableId table);

  std::unique_ptr<Target> target_;
  std::string sink_;
  std::string stream_;
  bool in_transaction_ = false;
  bool unflushed_ = true;

  std::optional<Progress> progress_;
  Progress committed_progress_;
  std::optional<std::string> progress_record_;
  bool progress_changed_ = false;
  std::map<std::string, std::string> notes_;
  DriftLedger drift_;
  bool drift_changed_ = false;
  Topology topology_;
  std::string document_;
  Catalog catalog_;
  Shape shape_;
  // The tables whose views have a problem.
  std::set<TableId> troubled_;
  std::map<TableId, TableLoad> loads_;
  std::set<TableId> changed_loads_;
};

}  // namespace fanlog
