#include "origin/mysql/capture/group_reader.h"

#include "origin/mysql/binlog/compression.h"
#include "origin/mysql/capture/unfollowable.h"
#include "origin/stream/live_writer.h"
#include "support/log.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

// These say nothing of tables. Those that prepare a statement in statement format are followed by that statement.
bool is_inert(EventType type) {
  using enum EventType;
  switch (type) {
    case Stop:
    case Rotate:
    case Heartbeat:
    case PreviousGtids:
    case GtidList:
    case Checkpoint:
    case StartEncryption:
    case Ignorable:
    case RowsQuery:
    case AnnotateRows:
    case TransactionContext:
    case ViewChange:
    case IntVar:
    case Rand:
    case UserVar:
    case BeginLoadQuery:
    case AppendBlock:
    case DeleteFile:
      return true;
    default:
      return false;
  }
}

[[noreturn]] void refuse_event(const LogEvent& event) {
  switch (event.type) {
    case EventType::Incident:
      throw Unfollowable("an incident, by which the server says that it could not log some changes");
    case EventType::AnonymousGtid:
      throw Unfollowable(Remedy("Keep gtid_mode = ON"), "a transaction without a GTID");
    case EventType::ExecuteLoadQuery:
      throw Unfollowable(Remedy("Have every session keep binlog_format = ROW"),
                         "a change in statement format (LOAD DATA ...), which does not say which rows it changed");
    default:
      throw Unfollowable(Remedy("A later release of Fanlog may know it"), "an event of the unknown type {}",
                         static_cast<int>(event.type));
  }
}

}  // namespace

GroupReader::GroupReader(Parts parts, const StreamPosition& start)
    : parts_(std::move(parts)),
      live_(parts_.live),
      cursor_(start.numbering),
      progress_(start, parts_.tracker),
      writer_(parts_.live, parts_.catalog, parts_.charsets) {}

void GroupReader::read(const LogEvent& event, const LogFormat& format) {
  format_ = format;
  cursor_.pass(event, is_in_group());
  dispatch(event);
  if (group_) return;
  if (cursor_.end() > position().place) live_.lane().advance(progress_.move_to(cursor_.end()));
  parts_.tracker.set_committed(position().place);
  reach_markers();
}

void GroupReader::dispatch(const LogEvent& event) {
  if (is_inert(event.type)) return;
  if (event.type == EventType::FormatDescription) return begin_file(event);
  if (starts_group(event.type)) return begin_group(event);
  if (!group_) {
    // An event that the operator has skipped comes by again, as it has no GTID.
    if (cursor_.end() <= position().place || (event.flags & LogEvent::kIgnorable) != 0) return;
    if (event.type == EventType::Query || event.type == EventType::TableMap)
      throw Unfollowable("a change without a GTID");
    refuse_event(event);
  }
  if (event.type != EventType::TransactionPayload) return read_in_group(event);
  unpack_transaction(event, [&](const LogEvent& inner, bool is_last) {
    if (!is_inert(inner.type)) read_in_group(inner);
    if (is_last) return;
    if (!group_) throw Error("a compressed transaction goes on after its commit");
    parts_.pace();
  });
}

void GroupReader::read_in_group(const LogEvent& event) {
  if (event.type == EventType::TableMap || operation_of(event.type)) return write(event);
  if (event.type == EventType::Xid) return commit_group();
  if (event.type == EventType::Query || event.type == EventType::CompressedQuery) return read_statement(event);
  if (event.type == EventType::XaPrepare) return prepare_xa(event);
  if ((event.flags & LogEvent::kIgnorable) == 0 && !group_->is_repeat) refuse_event(event);
}

// A file ends within a group only if the server crashed there, and the server has then rolled the transaction back.
void GroupReader::begin_file(const LogEvent& event) {
  constexpr uint64_t kStartOfFile = 4;
  if (group_) {
    if (!group_->is_repeat) live_.abort();
    writer_.end_transaction();
    group_.reset();
  }
  progress_.note_file(Landmark::of(event, {cursor_.end().file, kStartOfFile}));
}

void GroupReader::begin_group(const LogEvent& event) {
  if (group_ && !group_->is_repeat) throw Error("a transaction has no end, at {}", describe_place());
  if (group_) end_group();
  const BinlogPlace place = cursor_.start();
  Group& group = group_.emplace(Group{parse_group_start(event), Landmark::of(event, place)});
  group.is_repeat = progress_.is_repeat(group.start.gtid, place);
  if (group.start.prepares_xa) hold();
  if (group.is_repeat) return;
  gtid_text_.clear();
  group.start.gtid.append_to(gtid_text_);
  commit_.transaction = transaction_at(place);
  commit_.time = group.start.time;
  write_position({place, cursor_.file_name(), event.server_id, gtid_text_}, commit_.source_position);
  live_.lane().begin(commit_);
}

// The servers write these statements themselves, and always in the same words.
void GroupReader::read_statement(const LogEvent& event) {
  const Statement statement = parse_statement(event, format_);
  std::string_view text = statement.text;
  GroupStart& start = group_->start;
  if (text == "BEGIN") {
    start.is_transaction = true;
  } else if (text == "COMMIT") {
    commit_group();
  } else if (text == "ROLLBACK") {
    undo_group();
  } else if (ascii::skip(text, "SAVEPOINT ")) {
    hold().set_savepoint(text);
  } else if (ascii::skip(text, "ROLLBACK TO ")) {
    if (!hold().roll_back_to(text) && !group_->is_repeat) throw Unfollowable("a rollback to a savepoint that it lacks");
  } else if (text.starts_with("XA START ")) {
    start.is_transaction = true;
    hold();
  } else if (ascii::skip(text, "XA COMMIT ")) {
    decide_xa(text, true);
  } else if (ascii::skip(text, "XA ROLLBACK ")) {
    decide_xa(text, false);
  } else if (!text.starts_with("XA END ")) {
    if (!start.is_void) write(event);
    if (!start.is_transaction) commit_group();
  }
}

void GroupReader::prepare_xa(const LogEvent& event) {
  XaPrepare prepare = parse_xa_prepare(event);
  if (!prepare.is_one_phase) {
    if (!group_->held) throw Error("an XA transaction is prepared that has not begun, at {}", describe_place());
    if (!group_->is_repeat)
      parts_.tracker.xa_history().note(XaHistory::Step::Prepare, prepare.xid, group_->landmark.place);
    progress_.keep_prepared(std::move(prepare.xid), std::move(group_->held), group_->landmark.place,
                            group_->start.time);
  }
  commit_group();
}

void GroupReader::decide_xa(std::string_view xid, bool commits) {
  const std::unique_ptr<HeldEvents> events = progress_.take_prepared(ascii::lower(xid));
  if (commits && !group_->is_repeat) {
    parts_.tracker.xa_history().note(XaHistory::Step::Commit, ascii::lower(xid), group_->landmark.place);
    if (events) {
      replay(*events);
    } else {
      log::warning("every table loads again, as an XA transaction from before the stream's start has committed at {}",
                   describe_place());
      writer_.reload_all();
    }
  }
  commit_group();
}

HeldEvents& GroupReader::hold() {
  if (!group_->held) group_->held = std::make_unique<HeldEvents>(parts_.folder);
  return *group_->held;
}

void GroupReader::write(const LogEvent& event) {
  if (group_->held) {
    group_->held->append(event);
  } else if (!group_->is_repeat) {
    writer_.write(event, format_, group_->landmark.place);
  }
}

void GroupReader::replay(HeldEvents& events) {
  events.replay([&](const LogEvent& event) {
    writer_.write(event, format_, group_->landmark.place);
    parts_.pace();
  });
}

void GroupReader::commit_group() {
  if (!group_->is_repeat) {
    if (group_->held) replay(*group_->held);
    writer_.end_transaction();
  }
  end_group();
}

// A transaction that has done what cannot be undone, such as making a temporary table, is logged even if it is rolled
// back. Its changes of tables without transactions are in groups of their own.
void GroupReader::undo_group() {
  if (!group_->is_repeat) {
    live_.abort();
    writer_.end_transaction();
    live_.lane().begin(commit_);
  }
  end_group();
}

void GroupReader::end_group() {
  const GroupStart& start = group_->start;
  if (group_->is_repeat) {
    progress_.pass_repeat(start.gtid);
  } else {
    live_.commit(progress_.pass_group(start.gtid, group_->landmark, cursor_.end(), start.time));
  }
  group_.reset();
}

// An empty commit stands for the marker, as `follow` places its reads and its own changes by that.
void GroupReader::reach_markers() {
  if (group_) return;
  while (const std::optional<MarkerId> marker = parts_.tracker.take_marker(position().place)) {
    const SourcePosition& here = progress_.step();
    live_.lane().begin(
        {.transaction = transaction_at(position().place), .time = progress_.time(), .source_position = here});
    live_.commit(here);
    parts_.markers.reach(*marker, live_);
  }
}

std::string GroupReader::describe_place() const {
  if (!group_) return fmt::format("{}:{}", cursor_.file_name(), cursor_.start().offset);
  return fmt::format("{}:{} (GTID {})", cursor_.file_name(), group_->landmark.place.offset, group_->start.gtid.text());
}

void GroupReader::skip() {
  live_.lane().begin({.source_position = live_.lane().source_position()});
  live_.put_event(live_.scheme().mark_all_stale());
  group_ ? end_group() : live_.commit(progress_.move_to(cursor_.end()));
}

}  // namespace fanlog::mysql_source
