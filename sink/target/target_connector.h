#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sink/target/conflicts.h"
#include "sink/target/rehearsal.h"
#include "sink/target/target.h"
#include "support/database_locale.h"
#include "topology/file.h"

namespace fanlog {

// All that the program needs of one kind of target. Each connector's folder has one, in connector.cpp, and
// tools/fanlog/node/connectors.cpp lists them. `sink` names a sink of this kind in `file`. Any call throws a UsageError
// if a variable in that sink's settings is not set.
class TargetConnector : public DatabaseKind {
 public:
  using Opener = std::function<std::unique_ptr<Target>(const TargetOptions&)>;
  using DatabaseKind::DatabaseKind;

  // A process keeps one opener for all the times that it opens the sink's target. It does not refer to `file`.
  virtual Opener opener(const TopologyFile& file, const std::string& sink) const = 0;

  // These serve `fanlog check`, and change nothing. Obstacles keep the sink from working, and each has its remedy.
  virtual std::vector<std::string> obstacles(const TopologyFile& file, const std::string& sink) const = 0;
  virtual std::vector<std::string> advice(const TopologyFile& /*file*/, const std::string& /*sink*/) const {
    return {};
  }
  // Call it only if there are no obstacles.
  virtual Rehearsal rehearse(const TopologyFile& /*file*/, const std::string& /*sink*/,
                             const ExpectedLoad& /*load*/) const {
    return {};
  }
  // Returns the columns in which the source may have values that this kind of target refuses, in the form that
  // SourceSurvey::find_unfit takes.
  virtual std::map<ColumnId, size_t> narrow_columns(const TableView& /*view*/) const { return {}; }
  // Returns nothing if the target computes nothing under a locale.
  virtual std::optional<DatabaseLocale> locale(const TopologyFile& /*file*/, const std::string& /*sink*/) const {
    return {};
  }
  // A warning if the target's locale is not the source's, else empty.
  virtual std::string compare_locales(const DatabaseLocale& /*source*/, const DatabaseLocale& /*target*/) const {
    return {};
  }
  // Returns the script that an administrator runs so that the sink needs no administrator's privileges. It returns
  // nothing if this kind of target has no privileges.
  virtual std::optional<std::string> setup_script(const TopologyFile& /*file*/, const std::string& /*sink*/) const {
    return {};
  }

  // Serves `fanlog plan`, and does not touch the target. It returns nothing if the table keeps the view's names and the
  // source's types.
  virtual std::optional<Declaration> declare(const TopologyFile& /*file*/, const std::string& /*sink*/,
                                             const TableView& /*view*/) const {
    return {};
  }

  // Returns the conflicts that follow the number `after`. It changes nothing, and works while the sink runs.
  virtual ConflictPage read_conflicts(const TargetOptions& /*options*/, uint64_t /*after*/) const { return {}; }

  // Whether the target holds anything of the sink's own. A target that cannot tell says yes, and its `tear_down` must
  // then harm no other sink.
  virtual bool knows(const TopologyFile& /*file*/, const std::string& /*sink*/) const { return true; }
  // Whether the sink has left objects unbuilt that would be in the way of its writes. Opening the target with
  // `is_leaving` builds them, and must come before `tear_down`.
  virtual bool withholds_objects(const TopologyFile& /*file*/, const std::string& /*sink*/) const { return false; }
  // Removes the sink's own records, and leaves the user's data.
  virtual void tear_down(const TopologyFile& file, const std::string& sink) const = 0;

 protected:
  static TargetOptions options_of(const TopologyFile& file, const std::string& sink) {
    return {.url = file.database_of(sink), .sink = sink};
  }
};

}  // namespace fanlog
