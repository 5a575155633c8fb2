#include "sink/postgres/side_loader.h"

#include <future>

#include "sink/postgres/admission.h"
#include "sink/postgres/cell_text.h"
#include "sink/postgres/records.h"
#include "sink/postgres/side_transaction.h"
#include "support/log.h"
#include "support/text.h"

namespace fanlog::pg {

struct SideLoader::Line {
  explicit Line(const TargetOptions& options)
      : connection(connect_sink(options)), session(connection), records(session, options.sink) {}

  Connection connection;
  Session session;
  Records records;
};

class SideLoader::Running final : public SideLoad {
 public:
  Running(SideLoader& loader, std::shared_ptr<Line> line, const Destination& destination, std::span<const Row> rows)
      : loader_(loader), line_(std::move(line)) {
    copied_ = std::async(std::launch::async, [this, destination, rows] {
      line_->session.begin();
      // The lock may be that of a side load that is to commit after this one.
      line_->session.defer(kImpatience);
      lock_side_transaction(line_->session.connection(), loader_.options_.sink);
      load_into(line_->session, destination, rows);
    });
  }

  bool await() override {
    try {
      copied_.get();
      return true;
    } catch (const Error& trouble) {
      loader_.give_up(trouble);
      return false;
    }
  }

  void put_record(const std::string& key, const std::string& value) override { line_->records.put(key, value); }

  void commit(const std::string& key, const std::string& before, const std::string& after) override {
    loader_.on_commit_();
    try {
      line_->records.replace(key, before, after);
      line_->session.commit();
    } catch (const SqlError& refusal) {
      if (Records::is_failed_replace(refusal)) throw TargetRestored();
      throw Unavailable("cannot commit loaded rows: {}", refusal.what());
    }
    loader_.idle_.push_back(std::move(line_));
  }

 private:
  SideLoader& loader_;
  std::shared_ptr<Line> line_;
  // Last, as its destructor waits for the thread.
  std::future<void> copied_;
};

std::unique_ptr<SideLoad> SideLoader::start(const Destination& destination, std::span<const Row> rows) {
  if (has_failed_) return nullptr;
  try {
    if (idle_.empty()) idle_.push_back(std::make_shared<Line>(options_));
  } catch (const Error& trouble) {
    give_up(trouble);
    return nullptr;
  }
  auto running = std::make_unique<Running>(*this, std::move(idle_.back()), destination, rows);
  idle_.pop_back();
  return running;
}

void SideLoader::give_up(const Error& trouble) {
  log::info("the load goes on over one connection: {}", trouble.what());
  has_failed_ = true;
  idle_.clear();
}

void SideLoader::disconnect() {
  idle_.clear();
  has_failed_ = false;
}

void load_into(Session& session, Destination destination, std::span<const Row> rows) {
  for (std::string& column : destination.columns) column = quote_name(column);
  copy_rows(session, destination.table, destination.columns, rows);
}

}  // namespace fanlog::pg
