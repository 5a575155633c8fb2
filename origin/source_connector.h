#pragma once

#include <memory>
#include <optional>
#include <string>

#include "origin/source.h"
#include "origin/source_options.h"
#include "origin/source_survey.h"
#include "scheme/writes/refused_write.h"
#include "support/database_locale.h"
#include "topology/database_kind.h"

namespace fanlog {

// All that the program needs of one kind of source. Each connector's folder has one, in connector.cpp, and
// tools/fanlog/node/connectors.cpp lists them.
class SourceConnector : public DatabaseKind {
 public:
  using DatabaseKind::DatabaseKind;

  // The schema that `fanlog init` writes into its examples. The URL may still hold ${NAME}.
  virtual std::string sample_schema(std::string_view /*url*/) const { return "public"; }

  // It does not connect yet.
  virtual std::unique_ptr<Source> open(const SourceOptions& options) const = 0;

  // These serve `fanlog check`, and change nothing. They throw Unavailable if the source cannot be reached.
  virtual SourceFindings check(const SourceOptions& options, const Topology& topology) const = 0;
  // Empty if targets need not share a locale with the source.
  virtual std::optional<DatabaseLocale> locale(const SourceOptions& options) const = 0;
  // What an administrator runs so that the origin needs no privileges of that rank.
  virtual std::string setup_script(const SourceOptions& options) const = 0;

  // Serves `fanlog plan`. It throws Unavailable if the source cannot be reached.
  virtual std::unique_ptr<SourceSurvey> survey(const SourceOptions& options) const = 0;

  // Removes what the origin put into the source. Returns the text to print: what was removed, or else a script with
  // which an administrator removes the rest.
  virtual std::string tear_down(const SourceOptions& options) const = 0;

  // Reads about a megabyte of the writes that the source has refused of `sinks`, whose ids follow `after`.
  virtual RefusedWritePage read_refused_writes(const SourceOptions& /*options*/,
                                               const std::vector<std::string>& /*sinks*/, uint64_t /*after*/) const {
    return {};
  }

  // Where the last commit before a frame's position ended, as the source's own tools spell it.
  virtual std::string last_commit_text(const SourcePosition& position) const = 0;
};

}  // namespace fanlog
