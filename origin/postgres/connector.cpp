#include "origin/postgres/connector.h"

#include "origin/postgres/admin/survey.h"
#include "origin/postgres/ddl_capture.h"
#include "origin/postgres/postgres_source.h"
#include "origin/postgres/writes/write_tables.h"
#include "support/postgres/locale.h"
#include "support/postgres/url.h"

namespace fanlog {
namespace {

class PostgresSourceConnector final : public SourceConnector {
 public:
  PostgresSourceConnector()
      : SourceConnector({.name = "PostgreSQL",
                         .example = "postgresql://user@host/database",
                         .is_writable = true,
                         .keys = {pg_source::ddl_key()}}) {}

  bool recognises(std::string_view url) const override { return pg::is_connection_string(url); }
  void check_url(std::string_view url) const override { pg::check_connection_string(url); }
  std::string exclusive_claim(const std::string& node) const override {
    return "the slot " + pg_source::slot_name(node);
  }

  std::unique_ptr<Source> open(const SourceOptions& options) const override { return pg_source::open_source(options); }

  SourceFindings check(const SourceOptions& options, const Topology& topology) const override {
    return pg_source::check_source(options, topology);
  }

  std::optional<DatabaseLocale> locale(const SourceOptions& options) const override {
    return pg::read_locale(options.url);
  }

  std::string setup_script(const SourceOptions& options) const override { return pg_source::setup_script(options); }

  std::unique_ptr<SourceSurvey> survey(const SourceOptions& options) const override {
    return pg_source::open_survey(options);
  }

  std::string tear_down(const SourceOptions& options) const override {
    pg_source::tear_down(options);
    const std::string rest = pg_source::teardown_script(options);
    if (!rest.empty()) return rest;
    pg::Connection source(options.url);
    const uint64_t refused = pg_source::WriteTables(source, pg_source::slot_name(options.name)).total_refused();
    if (refused == 0)
      return fmt::format("Removed the slot of {} and all else that it put into its source.\n", options.name);
    return fmt::format(
        "Removed the slot of {} and all else that it put into its source, but for {} refused writes. "
        "To remove those too, run there: DROP TABLE fanlog.conflict_piece, fanlog.conflict;\n",
        options.name, refused);
  }

  RefusedWritePage read_refused_writes(const SourceOptions& options, const std::vector<std::string>& sinks,
                                       uint64_t after) const override {
    const std::string slot = pg_source::slot_name(options.name);
    pg::Connection source(options.url, {.application_name = slot});
    return pg_source::WriteTables(source, slot).read_refused_page(sinks, after);
  }

  std::string last_commit_text(const SourcePosition& position) const override {
    return pg_source::last_commit_text(position);
  }
};

}  // namespace

const SourceConnector& postgres_source_connector() {
  static const PostgresSourceConnector connector;
  return connector;
}

}  // namespace fanlog
