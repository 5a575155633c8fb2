#include "origin/postgres/source_server.h"

#include <cinttypes>
#include <cstdio>
#include <optional>
#include <sstream>

#include "support/log.h"
#include "support/postgres/hosts.h"
#include "support/text/text.h"

// A lineage is a server's timelines with where each ended, such as "1:0/3000158 2:". That of a promoted standby begins
// with that of its primary.
namespace fanlog::pg_source {
namespace {

constexpr int kFirstWithFailoverSlots = 170000;

// Returns 0 if the text does not begin with a position.
Lsn parse_lsn(const std::string& text) {
  uint32_t high = 0;
  uint32_t low = 0;
  return std::sscanf(text.c_str(), "%" SCNx32 "/%" SCNx32, &high, &low) == 2 ? Lsn(uint64_t{high} << 32U | low) : Lsn();
}

std::string timeline_of(const std::string& lineage) {
  const std::string last = lineage.substr(lineage.rfind(' ') + 1);
  return last.substr(0, last.find(':'));
}

// A server may have lost its history file. It is then taken to be `known` if the timeline is the same.
std::string lineage_of(pg::Connection& walsender, const std::string& known) {
  const std::string timeline = walsender.execute("IDENTIFY_SYSTEM").string(0, 1);
  std::string lineage;
  try {
    std::istringstream history(timeline == "1" ? "" : walsender.execute("TIMELINE_HISTORY " + timeline).string(0, 1));
    for (std::string line; std::getline(history, line);) {
      std::istringstream words(line);
      uint32_t earlier = 0;
      if (std::string end; words >> earlier >> end) lineage += fmt::format("{}:{} ", earlier, end);
    }
  } catch (const pg::SqlError& refusal) {
    log::debug("the source gives no history of its timeline: {}", refusal.what());
    if (timeline_of(known) == timeline) return known;
  }
  return lineage + timeline + ":";
}

// A slot that was made before the source was upgraded does not follow a failover yet.
void make_failover_slot(pg::Connection& source, pg::Connection& walsender, const std::string& slot) {
  if (!has_failover_slots(source)) return;
  if (source.execute("select from pg_replication_slots where slot_name = $1 and not failover", {slot}).rows() > 0) {
    walsender.execute(fmt::format("ALTER_REPLICATION_SLOT {} (FAILOVER true)", quote_name(slot)));
  }
}

// Adds short TCP timeouts if there is another host to fail over to. Keepalives alone would not do: capture queries the
// source twice a second, and the kernel would retransmit that to a dead host for 15 minutes.
std::vector<std::string> impatient(std::vector<std::string> hosts) {
  if (hosts.size() == 1) return hosts;
  for (std::string& host : hosts) host.insert(0, "tcp_user_timeout=10000 keepalives_idle=5 keepalives_interval=2 ");
  return hosts;
}

}  // namespace

SourceServer::SourceServer(const std::string& url, std::string slot, const std::filesystem::path& folder)
    : hosts_(impatient(pg::split_hosts(url))), slot_(std::move(slot)), notes_(folder) {}

pg::Connection SourceServer::open(size_t host, bool replication, const std::stop_token& stop) const {
  return pg::Connection(hosts_[host], {slot_, replication, [stop] { return stop.stop_requested(); }});
}

pg::Connection SourceServer::connect(const std::stop_token& stop) const {
  pg::Connection connection = open(chosen_, false, stop);
  // The origin may itself be the standby that a synchronous commit waits for.
  connection.execute("set synchronous_commit = local; set jit = off");
  return connection;
}

pg::Connection SourceServer::connect_with_timeouts(const std::stop_token& stop) const {
  pg::Connection connection = connect(stop);
  connection.execute("set tcp_user_timeout = '20s'; set idle_in_transaction_session_timeout = '20s'");
  return connection;
}

pg::Connection SourceServer::connect_walsender(const std::stop_token& stop) const { return open(chosen_, true, stop); }

void SourceServer::choose(const std::stop_token& stop) {
  if (hosts_.size() == 1) return;
  const std::string known = notes_.is_torn_down() ? "" : notes_.lineage();
  std::vector<std::string> failures;
  std::optional<size_t> best;
  for (size_t i = 0; i < hosts_.size(); ++i) {
    const size_t host = (chosen_ + i) % hosts_.size();
    try {
      pg::Connection walsender = open(host, true, stop);
      const bool continues = lineage_of(walsender, known).starts_with(known);
      if (continues || !best) best = host;
      if (continues) break;
    } catch (const Unavailable& failure) {
      failures.emplace_back(failure.what());
    }
  }
  if (!best) throw Unavailable("none of its hosts is a primary: {}", join(failures, "; "));
  if (chosen_.exchange(*best) != *best) ++moves_;
}

std::string SourceServer::lost_in_failover(const std::string& known, const std::string& present, Lsn position) const {
  const Lsn parting = parse_lsn(present.substr(known.size()));
  const Lsn sent = std::max(position, parse_lsn(notes_.loaded_to()));
  if (sent <= parting) return "";
  return fmt::format(
      "the source failed over to timeline {} at {}, and lacks the changes up to {} that were already sent. The sinks "
      "may hold commits that it has lost",
      timeline_of(present), lsn_text(parting), lsn_text(sent));
}

std::string SourceServer::find_gap(pg::Connection& source, const std::string& present, Lsn position,
                                   const ForkHandler& on_fork) const {
  const std::string known = notes_.lineage();
  if (!present.starts_with(known)) {
    return fmt::format(
        "the source is on timeline {}, which does not continue the stream's timeline {}: it is a former primary or was "
        "restored. If the present primary comes back, the origin goes on by itself. This one has another history",
        timeline_of(present), timeline_of(known));
  }
  const bool failed_over = !known.empty() && present != known;
  if (std::string lost = failed_over ? lost_in_failover(known, present, position) : ""; !lost.empty()) return lost;
  std::string gap = gap_in_source(source, slot_, position, notes_, on_fork);
  if (gap.empty() || !failed_over) return gap;
  return fmt::format("the source failed over to timeline {}, and {}", timeline_of(present), gap);
}

std::string SourceServer::foresee_gap(pg::Connection& source, pg::Connection& walsender, Lsn position) const {
  return find_gap(source, lineage_of(walsender, notes_.lineage()), position, [](const std::string&) {});
}

std::string SourceServer::follow(pg::Connection& source, Lsn position, const std::stop_token& stop) {
  pg::Connection walsender = connect_walsender(stop);
  const std::string known = notes_.lineage();
  const std::string present = lineage_of(walsender, known);
  const auto note_fork = [this](const std::string& evidence) { notes_.set_fork(evidence); };
  if (std::string gap = find_gap(source, present, position, note_fork); !gap.empty()) return gap;
  make_failover_slot(source, walsender, slot_);
  if (present != known) notes_.set_lineage(present);
  if (!known.empty() && present != known) {
    ++moves_;
    log::info("the source has failed over; going on from its timeline {}", timeline_of(present));
  }
  return "";
}

void SourceServer::forget_history() const {
  notes_.set_lineage("");
  notes_.set_loaded_to("");
}

void SourceServer::note_read(const pg::Connection& source, Lsn position) {
  if (hosts_.size() == 1 && !has_failover_slots(source)) return;
  const std::lock_guard lock(read_mutex_);
  if (position > parse_lsn(notes_.loaded_to())) notes_.set_loaded_to(lsn_text(position));
}

void emit_marker(pg::Connection& source, MarkerId id) {
  source.execute("select pg_logical_emit_message(true, $1, $2::text)", {kMarkerPrefix, std::to_string(id)});
}

bool has_failover_slots(const pg::Connection& source) { return source.server_version() >= kFirstWithFailoverSlots; }

std::string awaited_standbys(pg::Connection& source) {
  if (!has_failover_slots(source)) return "";
  const pg::Result missing = source.execute(R"(
    select string_agg(name, ', ')
    from regexp_split_to_table(lower(current_setting('synchronized_standby_slots')), '[\s,"]+') name
    where name <> '' and not exists (select from pg_replication_slots where slot_name = name and active))");
  if (missing.is_null(0, 0)) return "";
  return fmt::format(
      "the source sends no changes until a standby uses the slot {}. Start that standby, or take it out of "
      "synchronized_standby_slots",
      missing.text());
}

std::vector<std::string> advice_on_failover(pg::Connection& source, const std::string& url) {
  if (pg::split_hosts(url).size() == 1) return {};
  if (!has_failover_slots(source)) {
    return {"before PostgreSQL 17 a slot does not follow a failover, so every sink loads again after one"};
  }
  if (!source.execute("show synchronized_standby_slots").text().empty()) return {};
  return {
      "the origin may get changes before the standby does, and would then stop after a failover. Name the standby's "
      "slot: ALTER SYSTEM SET synchronized_standby_slots = 'SLOT'; SELECT pg_reload_conf();"};
}

}  // namespace fanlog::pg_source
