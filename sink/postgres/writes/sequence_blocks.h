#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheme/rules/shape.h"
#include "sink/postgres/ddl/reshaper.h"
#include "sink/postgres/session.h"

// Keeps a writable copy's sequences from giving values that the source or another copy gives too.
//
// A sequence of a written table gets the bounds of a block that the source has reserved. PostgreSQL itself then raises
// an error at the block's end, whether or not the sink runs. Until it has a block, the sequence is *closed*: it stands
// at its end. So does a sequence that no table uses, as nothing tells what its values are for.
namespace fanlog::pg {

class SequenceBlocks {
 public:
  // `session` must outlive this object.
  SequenceBlocks(Session& session, const std::string& sink);

  const std::string& table() const { return table_; }
  // The statement that creates the table if it is missing.
  std::string creation() const;
  // Call it first, if the table exists.
  void read();

  // Call it when the target has `shape`. Sequences that need no confining any more go on where the source's stand.
  void confine(const Shape& shape, const Reshaper& reshaper);
  void release_all();
  // Notes the source's values of the confined sequences, and returns the others.
  std::vector<SequenceValue> divert(std::vector<SequenceValue> values);

  // These four have the contracts of LocalWrites.
  std::vector<std::string> wanted();
  uint64_t size_for(const std::string& key) const;
  void add(const std::string& key, int64_t first, int64_t last);
  void forget();

  // Names the written tables' sequences that had no value left at the last look.
  std::vector<std::string> warnings() const;

 private:
  struct Block {
    int64_t low = 0;
    int64_t high = 0;
  };

  struct Sequence {
    // The name is quoted. The options are those of ALTER SEQUENCE that give it the source's definition.
    std::string name;
    std::string options;
    bool wants_blocks = false;
    // This is the source's last value.
    int64_t source_value = 0;
    std::optional<Block> block;
    // A block waits here while transactions that have drawn a value keep the sequence locked.
    std::optional<Block> next;
    // These two are as `wanted` last found them.
    bool is_used_up = false;
    bool is_wide = false;
  };

  void enforce(Sequence& sequence);
  void switch_block(const std::string& key, Sequence& sequence);
  void release(const Sequence& sequence);
  void store(const std::string& key, const Sequence& sequence);

  Session& session_;
  std::string table_;
  // The keys are those of the definitions.
  std::map<std::string, Sequence> sequences_;
};

}  // namespace fanlog::pg
