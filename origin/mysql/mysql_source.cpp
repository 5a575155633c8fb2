#include "origin/mysql/mysql_source.h"

#include "origin/mysql/capture/capture_session.h"
#include "origin/mysql/capture/hosts.h"
#include "origin/mysql/capture/stream_position.h"
#include "origin/mysql/snapshot/read_session.h"
#include "origin/notes.h"

namespace fanlog::mysql_source {
namespace {

class MysqlSource final : public Source {
 public:
  explicit MysqlSource(const SourceOptions& options) : server_(options), catalog_(make_catalog_keeper(server_)) {}

  SourceTraits traits() const override {
    return {.dialect = server_.dialect(),
            .reservation_name = "position in the binary log",
            .change_text = catalog_change_text(),
            .mask_native = catalog_masker()};
  }
  std::string position_text(const SourcePosition& position) const override { return last_commit_text(position); }
  std::string old_rows_action(const Table& table) const override {
    return fmt::format("takes the old rows of {} from the binary log", table.name.text());
  }

  std::unique_ptr<CaptureSession> connect_for_capture(const OriginContext& origin, std::stop_token stop) override {
    return open_capture_session(origin, server_, *catalog_, stop);
  }
  std::unique_ptr<SourceWatch> watch(const OriginContext& origin, std::stop_token stop) override {
    return catalog_->watch(origin, std::move(stop));
  }
  std::unique_ptr<ReadSession> connect_for_reading(const OriginContext& origin, ReadPurpose purpose,
                                                   std::stop_token stop) override {
    return open_read_session(origin, server_, *catalog_, side_turn_, purpose, std::move(stop));
  }

  uint64_t moves() const override { return server_.moves(); }

 private:
  SourceServer server_;
  const std::unique_ptr<CatalogKeeper> catalog_;
  // The table that is read over several connections holds this.
  std::mutex side_turn_;
};

}  // namespace

std::unique_ptr<Source> open_source(const SourceOptions& options) { return std::make_unique<MysqlSource>(options); }

void tear_down(const SourceOptions& options) {
  const HostConnection source = choose_host(options, 0, {});
  if (!try_lock_origin(*source.connection, options.name)) throw Error("{} is running: stop it first", options.name);
  if (std::filesystem::exists(options.folder)) OriginNotes(options.folder).set_torn_down();
}

std::string last_commit_text(const SourcePosition& position) {
  return position.empty() ? "" : StreamPosition::read(position).passed.text();
}

}  // namespace fanlog::mysql_source
