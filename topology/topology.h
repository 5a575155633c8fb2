#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/frames/compression.h"
#include "scheme/ids.h"
#include "scheme/rules/rules.h"
#include "support/crypto.h"

namespace fanlog {

enum class Role : uint16_t { Origin = 0, Relay = 1, Sink = 2 };
std::string_view to_string(Role role);

struct Address {
  std::string host;
  uint16_t port = 0;

  // "host:port" or "[v6]:port"
  std::string text() const;
  // The reverse of `text`. Nothing if the host or the port is missing or malformed.
  static std::optional<Address> parse(std::string_view text);
  bool operator==(const Address&) const = default;
};

// What a node keeps of each stream, and what it does when it has no more room.
struct QueuePolicy {
  // The limit for all of the node's queues together. With 0, only the disk is a limit.
  uint64_t max_bytes = 0;
  // Stop taking frames when full, instead of giving up on the child furthest behind.
  bool blocks = false;
  // Keep frames for `keep` also when every child has them.
  bool linear = false;
  std::chrono::seconds keep{0};
  // Where linear segments go after `keep`, as the file spells it. If it is empty, they are deleted.
  std::string archive;

  bool operator==(const QueuePolicy&) const = default;
};

// How a sink keeps its target equal to the source.
struct SinkPolicy {
  // Halt where the target's rows disagree with a change, instead of letting the source win.
  bool halts_on_conflict = false;
  // With 0, it audits only when the operator asks.
  std::chrono::seconds audit_every{0};
  bool audit_repairs = false;
  // For how long, and up to what size, the target keeps the rows that the sink has overwritten or deleted.
  std::chrono::seconds keep_conflicts = std::chrono::days(30);
  uint64_t max_conflict_bytes = uint64_t{64} << 20U;
  // Over how many connections a backlog may be applied. With 0, the sink chooses by its host's cores.
  uint32_t apply_connections = 0;

  bool operator==(const SinkPolicy&) const = default;
};

// The operator's order that a sink stop applying: at once, or before the first commit at or after a time or position.
struct Pause {
  // Microseconds since 1970, by the source's clock.
  std::optional<int64_t> time;
  std::optional<Position> position;

  // The time or the position; empty if it has neither.
  std::string point() const;
  bool operator==(const Pause&) const = default;
};

// A node that was the stream's origin before a promotion.
struct Predecessor {
  std::string name;
  // Its keys are good for the frames of epochs before `end_epoch`, with which the next origin began.
  std::vector<PublicKey> keys;
  Epoch end_epoch = 0;
  // It did not hand over, so its database may hold commits that the stream lacks.
  bool forced = false;

  bool operator==(const Predecessor&) const = default;
};

// What every node may know of a node. It holds no secret.
struct NodeSpec {
  static constexpr std::chrono::seconds kDefaultStallAfter{15};

  std::string name;
  Role role = Role::Relay;
  std::optional<Address> address;
  // Where it may be instead. They are tried in turn after `address`.
  std::vector<Address> spare_addresses;
  // Its parents for each stream, in order of preference. An origin has its own stream with no parent, and a sink has
  // one stream.
  std::map<std::string, std::vector<std::string>> parents;
  // Its parents in earlier versions, for each stream. They serve the node until it has caught up with a present one.
  std::map<std::string, std::vector<std::string>> former_parents;
  Rules rules;
  std::chrono::seconds offline_ok{0};
  // How long the node may be behind and make no progress before it counts as stalled.
  std::chrono::seconds stall_after = kDefaultStallAfter;
  QueuePolicy queue;
  SinkPolicy policy;
  // An origin encrypts each section so that only its own sinks can read the rows.
  bool seal = false;
  Compression compression = Compression::Lz4;
  // How long an origin may gather changes that concern only some of its sinks.
  std::chrono::milliseconds max_bundle_delay{1000};
  // The bytes a second that a parent may send this node, of each stream. With 0, there is no limit.
  uint64_t max_rate = 0;
  // How many nodes, an origin included, must have synced a frame before that origin tells its source.
  uint32_t copies = 1;
  // How old a commit must be before a sink applies it.
  std::chrono::seconds delay{0};
  // Only a sink has a pause. It is in no file, and each version takes it over from the last.
  std::optional<Pause> pause;
  // When it was last paused or resumed, in microseconds since 1970. Versions can fork while hosts are cut off, so a
  // sink goes by the latest order that it has seen, and not by the latest version.
  int64_t pause_ordered_at = 0;
  // Missing if the host that made this topology had no such file.
  std::optional<PublicKey> key;
  // An origin's earlier keys, which signed frames that may still be queued.
  std::vector<PublicKey> former_keys;
  // The nodes that were the origin before this one, the newest first.
  std::vector<Predecessor> predecessors;

  // The one stream of an origin or a sink. A stream keeps the name of its first origin.
  const std::string& stream() const { return parents.begin()->first; }
  // The epoch with which a promoted origin began, else 0.
  Epoch promoted_at() const { return predecessors.empty() ? Epoch() : predecessors.front().end_epoch; }

  std::vector<Address> addresses() const;
  bool operator==(const NodeSpec&) const = default;
};

struct Topology {
  // 0 as read from a file, 1 as an origin first runs it, and one more with each activation.
  uint64_t version = 0;
  std::map<std::string, NodeSpec> nodes;
  std::optional<PublicKey> operator_key;

  // Null if there is none.
  const NodeSpec* find(const std::string& name) const;
  // Throws a UsageError with a suggestion if there is none.
  const NodeSpec& node(const std::string& name) const;
  // The nodes that list `name` as a parent for `stream`.
  std::vector<std::string> children(const std::string& name, const std::string& stream) const;
  // `name` if it is a sink, and all sinks that `stream` can reach through it. Former parents do not count.
  Audience sinks_beneath(const std::string& name, const std::string& stream) const;
  // `name` and all nodes that `stream` can reach through it, each after a parent of its own.
  std::vector<std::string> subtree(const std::string& name, const std::string& stream) const;
  std::vector<std::string> sinks_of(const std::string& stream) const;
  // The nodes whose queues count towards the origin's `copies`, and which therefore get whole frames: relays and sinks
  // that no rule keeps rows from, fewer than `copies` links away, and with no other kind of node for a parent.
  std::vector<std::string> keepers_of(const std::string& stream) const;
  std::vector<std::string> streams() const;
  // The names of nodes, which differ from those of their streams after a promotion.
  std::vector<std::string> origins() const;
  // Null if there is no such stream.
  const NodeSpec* find_origin(const std::string& stream) const;
  // Throws an Error if there is none.
  const NodeSpec& origin_of(const std::string& stream) const;
  // The nodes that names or patterns such as 'shop*' choose. Throws a UsageError if one chooses nothing.
  std::vector<std::string> select(const std::vector<std::string>& patterns) const;
};

}  // namespace fanlog
