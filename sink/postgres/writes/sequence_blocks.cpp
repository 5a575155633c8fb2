#include "sink/postgres/writes/sequence_blocks.h"

#include <algorithm>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "sink/postgres/short_hash.h"
#include "sink/postgres/writes/text_array.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr const char* kUsedSequences =
#include "sink/postgres/writes/used_sequences.sql.inc"
    ;

// Unlike ALTER SEQUENCE, this waits for nobody.
std::string run_to_end(const std::string& sequence) {
  return fmt::format(
      "select setval(seqrelid, case when seqincrement > 0 then seqmax else seqmin end) from pg_sequence "
      "where seqrelid = to_regclass({})",
      quote_text(sequence));
}

// Gives them by the keys of their definitions.
std::map<std::string, const ddl::Object*> built_sequences(const Reshaper& reshaper) {
  std::map<std::string, const ddl::Object*> sequences;
  for (const auto& [key, built] : reshaper.built()) {
    const ddl::Kind kind = built.object.kind;
    if (kind == ddl::Kind::Sequence || kind == ddl::Kind::Identity) sequences[ddl::definition_key(key)] = &built.object;
  }
  return sequences;
}

}  // namespace

SequenceBlocks::SequenceBlocks(Session& session, const std::string& sink)
    : session_(session), table_("fanlog.blocks_" + short_hash(sink)) {}

std::string SequenceBlocks::creation() const {
  return fmt::format(R"(
    create table if not exists {} (
      key text primary key, name text not null, options text not null, wants_blocks boolean not null,
      source_value int8 not null, low int8, high int8, next_low int8, next_high int8))",
                     table_);
}

void SequenceBlocks::read() {
  enum { kKey, kName, kOptions, kWantsBlocks, kSourceValue, kLow, kHigh, kNextLow, kNextHigh };
  const Result found = session_.execute("table " + table_);
  for (int row = 0; row < found.rows(); ++row) {
    const auto block_at = [&](int low, int high) {
      return found.is_null(row, low) ? std::nullopt
                                     : std::optional(Block{found.integer(row, low), found.integer(row, high)});
    };
    sequences_[found.string(row, kKey)] = {
        found.string(row, kName),         found.string(row, kOptions), found.boolean(row, kWantsBlocks),
        found.integer(row, kSourceValue), block_at(kLow, kHigh),       block_at(kNextLow, kNextHigh)};
  }
}

void SequenceBlocks::store(const std::string& key, const Sequence& sequence) {
  const auto bounds = [](const std::optional<Block>& block) {
    return block ? fmt::format("'{}', '{}'", block->low, block->high) : "null, null";
  };
  session_.defer(
      fmt::format("delete from {0} where key = {1}; insert into {0} values ({1}, {2}, {3}, {4}, '{5}', {6}, {7})",
                  table_, quote_text(key), quote_text(sequence.name), quote_text(sequence.options),
                  sequence.wants_blocks, sequence.source_value, bounds(sequence.block), bounds(sequence.next)));
}

void SequenceBlocks::confine(const Shape& shape, const Reshaper& reshaper) {
  const std::map<std::string, const ddl::Object*> built = built_sequences(reshaper);
  std::vector<std::string> keys;
  std::vector<std::string> names;
  std::vector<std::string> written;
  for (const auto& [key, object] : built) {
    keys.push_back(key);
    names.push_back(object->path());
  }
  for (const auto& [id, view] : shape.tables) {
    if (view->is_written) written.push_back(ddl::quoted_name(*view));
  }
  std::map<std::string, Sequence> former = std::exchange(sequences_, {});
  const Result used =
      session_.connection().execute(kUsedSequences, {text_array(keys), text_array(names), text_array(written)});
  for (int row = 0; row < used.rows() && !written.empty(); ++row) {
    const std::string key = used.string(row);
    const ddl::Object& object = *built.at(key);
    Sequence& sequence = sequences_[key];
    if (auto known = former.extract(key)) {
      sequence = std::move(known.mapped());
    } else {
      sequence.source_value = session_.execute("select last_value from " + object.path()).integer();
    }
    sequence.name = object.path();
    sequence.options = object.text;
    sequence.wants_blocks = used.boolean(row, 1);
    enforce(sequence);
    store(key, sequence);
  }
  for (auto& [key, sequence] : former) {
    session_.defer(fmt::format("delete from {} where key = {}", table_, quote_text(key)));
    if (const auto object = built.find(key); object != built.end()) {
      sequence.name = object->second->path();
      sequence.options = object->second->text;
    }
    // The name of a sequence that the source has dropped may be another's by now.
    if (shape.catalog.definitions().contains(key)) release(sequence);
  }
}

// An ALTER SEQUENCE of the source has given the sequence the source's bounds again, in this same transaction.
void SequenceBlocks::enforce(Sequence& sequence) {
  enum { kLow, kHigh, kCycles, kValue, kIsAtEnd };
  const Result state =
      session_.execute(fmt::format("select seqmin, seqmax, seqcycle, last_value, "
                                   "is_called and last_value = case when seqincrement > 0 then seqmax else seqmin end "
                                   "from pg_sequence, {} where seqrelid = {}::regclass",
                                   sequence.name, quote_text(sequence.name)));
  const int64_t low = state.integer(0, kLow);
  const int64_t high = state.integer(0, kHigh);
  const int64_t value = state.integer(0, kValue);
  const std::optional<Block> block = sequence.block;
  if (block && low <= block->low && block->high <= high && block->low <= value && value <= block->high) {
    if (low == block->low && high == block->high && !state.boolean(0, kCycles)) return;
    session_.execute(fmt::format("alter sequence {0} minvalue {1} maxvalue {2} start {1} no cycle", sequence.name,
                                 block->low, block->high));
    return;
  }
  sequence.block.reset();
  if (state.boolean(0, kIsAtEnd) && !state.boolean(0, kCycles)) return;
  // After ALTER SEQUENCE, setval is undone too if the transaction is.
  session_.execute(fmt::format("alter sequence {} no cycle; {}", sequence.name, run_to_end(sequence.name)));
}

void SequenceBlocks::release(const Sequence& sequence) {
  const Block used =
      sequence.next.value_or(sequence.block.value_or(Block{sequence.source_value, sequence.source_value}));
  session_.execute(
      fmt::format("alter sequence if exists {} {} restart; "
                  "select setval(seqrelid, greatest(seqmin, least(seqmax, case when seqincrement > 0 then '{}' else "
                  "'{}'::int8 end))) "
                  "from pg_sequence where seqrelid = to_regclass({})",
                  sequence.name, sequence.options, std::max(sequence.source_value, used.high),
                  std::min(sequence.source_value, used.low), quote_text(sequence.name)));
}

void SequenceBlocks::release_all() {
  if (sequences_.empty()) return;
  for (const auto& [key, sequence] : std::exchange(sequences_, {})) release(sequence);
  session_.execute("delete from " + table_);
}

std::vector<SequenceValue> SequenceBlocks::divert(std::vector<SequenceValue> values) {
  std::erase_if(values, [&](const SequenceValue& value) {
    const auto confined = sequences_.find(value.key);
    if (confined == sequences_.end()) return false;
    confined->second.source_value = value.value;
    store(value.key, confined->second);
    return true;
  });
  return values;
}

// The next block is due at half of the present one, so the copy always has that much in hand when it is cut off.
std::vector<std::string> SequenceBlocks::wanted() {
  std::vector<std::string> keys;
  std::vector<std::string> names;
  for (auto& [key, sequence] : sequences_) {
    if (!sequence.wants_blocks) continue;
    if (sequence.next) {
      session_.begin();
      switch_block(key, sequence);
      session_.commit();
    }
    keys.push_back(key);
    names.push_back(sequence.name);
  }
  if (keys.empty()) return {};
  const Result found = session_.connection().execute_prepared(R"(
    select n, left_over < (seqmax::numeric - seqmin) / 2, left_over < abs(seqincrement),
           seqtypid = 'int8'::regtype
    from unnest($1::text[]) with ordinality as confined (name, n) join pg_sequence on seqrelid = to_regclass(name),
         abs(case when seqincrement > 0 then seqmax else seqmin end - pg_sequence_last_value(seqrelid)::numeric)
           as left_over)",
                                                              {text_array(names)});
  std::vector<std::string> due;
  for (int row = 0; row < found.rows(); ++row) {
    const std::string& key = keys.at(static_cast<size_t>(found.integer(row) - 1));
    Sequence& sequence = sequences_.at(key);
    sequence.is_used_up = found.boolean(row, 2);
    sequence.is_wide = found.boolean(row, 3);
    if (!sequence.next && (!sequence.block || sequence.is_used_up || found.boolean(row, 1))) due.push_back(key);
  }
  return due;
}

// Half of a bigint's block lasts over five days at 100 keys a second. An integer has room for 2,000 of its smaller
// ones.
uint64_t SequenceBlocks::size_for(const std::string& key) const {
  return sequences_.at(key).is_wide ? 100'000'000 : 1'000'000;
}

void SequenceBlocks::add(const std::string& key, int64_t first, int64_t last) {
  const auto found = sequences_.find(key);
  // A sequence's bounds must differ.
  if (found == sequences_.end() || first == last) return;
  Sequence& sequence = found->second;
  const Block block{std::min(first, last), std::max(first, last)};
  if (sequence.block && sequence.block->low == block.low) return;
  sequence.next = block;
  switch_block(key, sequence);
}

// Applications queue behind ALTER SEQUENCE, so it gives up soon, and `wanted` tries again.
void SequenceBlocks::switch_block(const std::string& key, Sequence& sequence) {
  session_.set_savepoint("block");
  const Result before =
      session_.execute(fmt::format("select current_setting('lock_timeout'), set_config('lock_timeout', '100ms', true), "
                                   "(select seqincrement < 0 from pg_sequence where seqrelid = to_regclass({}))",
                                   quote_text(sequence.name)));
  try {
    const Block next = *sequence.next;
    session_.execute(fmt::format("alter sequence {} minvalue {} maxvalue {} start {} restart no cycle", sequence.name,
                                 next.low, next.high, before.boolean(0, 2) ? next.high : next.low));
    session_.release_savepoint("block");
    session_.defer("set local lock_timeout = " + quote_text(before.text()));
    sequence.block = std::exchange(sequence.next, std::nullopt);
    sequence.is_used_up = false;
  } catch (const SqlError& refusal) {
    session_.roll_back_savepoint("block");
    if (!ddl::may_pass(refusal)) {
      log::warning("the sequence {} cannot use its new block: {}", sequence.name, refusal.what());
      sequence.next.reset();
    }
  }
  store(key, sequence);
}

void SequenceBlocks::forget() {
  for (auto& [key, sequence] : sequences_) {
    sequence.block.reset();
    sequence.next.reset();
    session_.execute(run_to_end(sequence.name));
    store(key, sequence);
  }
}

std::vector<std::string> SequenceBlocks::warnings() const {
  std::vector<std::string> texts;
  for (const auto& [key, sequence] : sequences_) {
    if (!sequence.wants_blocks || !sequence.is_used_up) continue;
    texts.push_back(fmt::format("the sequence {} has no value left, so inserts that need one fail until {}",
                                sequence.name,
                                sequence.next ? "the open transactions that have used it end"
                                              : "the origin has reserved another block for this sink"));
  }
  return texts;
}

}  // namespace fanlog::pg
