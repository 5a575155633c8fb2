#include "sink/feed/envelope/message.h"

#include <algorithm>

#include "scheme/binlog_position.h"
#include "support/error.h"
#include "support/runtime/pacing.h"

namespace fanlog::envelope {
namespace {

const Cells* unpacked(const Layout& layout, Row row, Cells& cells) {
  unpack(row, cells);
  if (cells.size() != layout.fields.size()) throw Error("a row of {} has the wrong width", layout.name.text());
  return &cells;
}

std::optional<int64_t> lsn_of(SourceKind kind, const SourcePosition& position) {
  if (kind != SourceKind::Postgres) return std::nullopt;
  return static_cast<int64_t>(ByteReader(position.bytes).big_endian<uint64_t>());
}

}  // namespace

const std::string_view kVersion = FANLOG_VERSION;

std::string_view connector_name(SourceKind kind) {
  if (is_mysql_family(kind)) return kind == SourceKind::Mysql ? "mysql" : "mariadb";
  return kind == SourceKind::Postgres ? "postgresql" : "fanlog";
}

void Composer::begin() { position_ = {}; }

void Composer::put_change(Channel& channel, const Layout& layout, const Position& position, const Commit& commit,
                          const Change& change) {
  if (position != position_) {
    position_ = position;
    source_.position.clear();
    fmt::format_to(std::back_inserter(source_.position), "{:x}/{}/{}", position.epoch, position.frame, position.commit);
    source_.is_change = true;
    source_.index = 0;
    source_.transaction = static_cast<int64_t>(commit.transaction);
    source_.lsn = lsn_of(layout.source, commit.source_position);
    if (is_mysql_family(layout.source)) {
      const BinlogCommit logged = binlog_commit_of(commit.source_position).value_or(BinlogCommit());
      source_.server_id = logged.server_id;
      source_.gtid = logged.gtid;
      source_.file = logged.file_name;
      source_.offset = static_cast<int64_t>(logged.place.offset);
    }
    source_.committed_at = commit.time;
    source_.sent_at = microseconds_since_1970();
  }
  const auto put = [&](Op op, const Cells* before, const Cells* after, const Cells* other_key = nullptr) {
    channel.put({op, &source_, before, after, other_key});
    ++source_.index;
  };
  switch (change.operation) {
    case Operation::Insert:
      return put(Op::Create, nullptr, unpacked(layout, change.after, after_));
    case Operation::Delete:
      return put(Op::Delete, unpacked(layout, change.before, before_), nullptr);
    case Operation::Truncate:
      return put(Op::Truncate, nullptr, nullptr);
    case Operation::Update:
      break;
  }
  const Cells* before = change.before.empty() ? nullptr : unpacked(layout, change.before, before_);
  unpacked(layout, change.after, after_);
  const auto differs = [&](size_t index) { return before_[index] != after_[index]; };
  if (before == nullptr || std::none_of(layout.key.begin(), layout.key.end(), differs)) {
    return put(Op::Update, before, &after_);
  }
  put(Op::Delete, before, nullptr, &after_);
  // If the new row has unchanged cells, only the row of the old key has their values. The create message then carries
  // the old row, so that a reader can look them up.
  const bool is_whole = std::none_of(after_.begin(), after_.end(), [](Cell cell) { return cell.is_unchanged(); });
  put(Op::Create, is_whole ? nullptr : before, &after_, before);
}

void Composer::put_rows(Channel& channel, const Layout& layout, std::span<const Row> rows) {
  const Source source = own_source({});
  for (const Row row : rows) channel.put({Op::Read, &source, nullptr, unpacked(layout, row, after_)});
}

Source Composer::own_source(const Position& position) {
  const int64_t now = microseconds_since_1970();
  return {.position = position.epoch == 0 ? "" : to_string(position), .committed_at = now, .sent_at = now};
}

}  // namespace fanlog::envelope
