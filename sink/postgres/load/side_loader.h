#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "sink/postgres/write/layout.h"
#include "sink/postgres/write/side_transaction.h"
#include "sink/target/side_writer.h"
#include "sink/target/target.h"

namespace fanlog::pg {

// Starts side loads, and keeps their connections from one to the next.
class SideLoader {
 public:
  // `on_commit` is called before each one's commit.
  SideLoader(TargetOptions options, std::function<void()> on_commit)
      : options_(std::move(options)), on_commit_(std::move(on_commit)) {}

  // `copy` writes the rows, on the side load's thread. This returns null once the server has refused a connection or a
  // side load has failed, until `disconnect`.
  std::unique_ptr<SideLoad> start(std::function<void(Session&)> copy);
  void disconnect();

 private:
  class Running;

  void give_up(const Error& trouble);

  TargetOptions options_;
  std::function<void()> on_commit_;
  std::vector<std::unique_ptr<SideConnection>> idle_;
  bool has_failed_ = false;
};

// Adds `rows` to the table.
void load_into(Session& session, Destination destination, std::span<const Row> rows);

}  // namespace fanlog::pg
