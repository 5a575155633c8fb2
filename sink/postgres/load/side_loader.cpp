#include "sink/postgres/load/side_loader.h"

#include <future>

#include "sink/postgres/write/row_encoding.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::pg {

class SideLoader::Running final : public SideLoad {
 public:
  Running(SideLoader& loader, std::unique_ptr<SideConnection> side, std::function<void(Session&)> copy)
      : loader_(loader), side_(std::move(side)) {
    copied_ = std::async(std::launch::async, [this, write = std::move(copy)] {
      side_->begin();
      write(side_->session());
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

  void put_record(const std::string& key, const std::string& value) override { side_->records().put(key, value); }

  void commit(const std::string& key, const std::string& before, const std::string& after) override {
    loader_.on_commit_();
    side_->commit(key, before, after);
    loader_.idle_.push_back(std::move(side_));
  }

 private:
  SideLoader& loader_;
  std::unique_ptr<SideConnection> side_;
  // This member comes last, as its destructor waits for the thread.
  std::future<void> copied_;
};

std::unique_ptr<SideLoad> SideLoader::start(std::function<void(Session&)> copy) {
  if (has_failed_) return nullptr;
  try {
    if (idle_.empty()) idle_.push_back(std::make_unique<SideConnection>(options_));
  } catch (const Error& trouble) {
    give_up(trouble);
    return nullptr;
  }
  auto running = std::make_unique<Running>(*this, std::move(idle_.back()), std::move(copy));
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
