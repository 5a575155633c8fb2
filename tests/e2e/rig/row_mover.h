#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "tests/harness/session.h"

// Four tables in a schema of their own, each with a foreign key to the one before, and sessions that move their rows.
// All have the columns id, code, zone, parent, parent_zone, other, amount, stamp and body. A shop's `parent` is the
// number of its owner, and `stamp` is the number of the statement that last wrote the row.
namespace fanlog::test {

constexpr std::array<const char*, 4> kShopTables = {"shop", "sale", "line", "note"};
constexpr size_t kShopOwners = 8;

// How a table points to the one before it.
struct ParentKey {
  enum class To : uint8_t { Id, Code, IdAndZone };

  To to = To::Id;
  std::string actions;
  // Whether `other` has a foreign key to the same table, so that `follow` has to name its columns.
  bool has_rival = false;

  const char* referenced() const { return to == To::Code ? "code" : "id"; }
};

class RowMover {
 public:
  // The seed chooses the kinds of keys. Nothing is created yet.
  RowMover(const Database& source, uint32_t seed);

  void create_tables();
  void fill_tables();
  // One session takes one step, and may leave its transaction open. It gives up a statement that would wait for
  // another.
  void step();
  void come_to_rest();

  const std::string& schema() const { return schema_; }
  std::string table(size_t level) const { return schema_ + '.' + kShopTables.at(level); }
  const ParentKey& key(size_t level) const { return keys_.at(level); }

  size_t below(size_t bound) { return random_() % bound; }
  void note(const std::string& event) { script_ += "-- " + event + '\n'; }
  const std::string& script() const { return script_; }
  // The statements whose transactions have committed.
  size_t committed() const { return committed_; }

 private:
  struct Writer {
    Session session;
    bool in_transaction = false;
    size_t statements = 0;
  };

  std::string definition(size_t level) const;
  std::string any_id(size_t level);
  std::string any_parent(size_t level);
  std::string any_body();
  std::string new_rows(size_t level, const std::string& parent, size_t count);
  std::string make_statement();
  std::string change_keys(size_t level, const std::string& stamp);
  bool run(size_t writer, const std::string& sql);
  void end(size_t writer, bool commits);

  std::mt19937 random_;
  std::string schema_;
  std::array<ParentKey, kShopTables.size()> keys_;
  bool partitions_sales_ = false;
  bool notes_have_key_ = true;
  std::vector<Writer> writers_;
  size_t stamp_ = 0;
  size_t committed_ = 0;
  std::string script_;
};

}  // namespace fanlog::test
