#include "topology/document.h"

#include <algorithm>

#include "scheme/capnp_bytes.h"
#include "support/bytes.h"
#include "support/formats.h"
#include "support/text/units.h"
#include "topology/document.capnp.h"
#include "topology/limits.h"
#include "topology/names.h"

// A document is one byte of format, 64 of signature, and the packed body.
namespace fanlog {
namespace {

using Body = stored::TopologyBody;
using ParentMap = std::map<std::string, std::vector<std::string>>;
using RenameMap = std::map<std::string, std::string>;

// An origin's key signs frames too, so the signed bytes say what they are.
std::string signed_bytes(uint8_t format, std::string_view body) {
  return fmt::format("fanlog topology document, format {}\n{}", format, body);
}

struct Envelope {
  uint8_t format = 0;
  std::string_view signature;
  std::string_view body;
};

Envelope open_envelope(std::string_view document) {
  if (document.size() > kMaxDocumentBytes) {
    throw UsageError("a topology document is larger than the limit of {}", format_size(kMaxDocumentBytes));
  }
  if (document.size() <= 1 + sizeof(Signature)) {
    throw Error("a topology document of {} bytes is malformed", document.size());
  }
  ByteReader reader(document);
  const uint8_t format = reader.byte();
  if (format < kOldestTopologyFormat || format > kTopologyFormat) {
    throw Error("a topology document has format {}, and this version reads {}. Upgrade Fanlog here.", format,
                kTopologyFormat);
  }
  const std::string_view signature = reader.take(sizeof(Signature));
  return {format, signature, reader.rest()};
}

void write_parents(const ParentMap& parents, capnp::List<Body::Parents>::Builder out) {
  unsigned index = 0;
  for (const auto& [stream, names] : parents) {
    auto entry = out[index++];
    entry.setStream(as_text(stream));
    write_texts(entry.initNames(names.size()), names);
  }
}

void write_renames(const RenameMap& renames, capnp::List<Body::Rename>::Builder out) {
  unsigned index = 0;
  for (const auto& [from, to] : renames) {
    auto entry = out[index++];
    entry.setFrom(as_text(from));
    entry.setTo(as_text(to));
  }
}

void write_masks(const std::map<std::string, Mask>& masks, capnp::List<Body::Mask>::Builder out) {
  unsigned index = 0;
  for (const auto& [column, mask] : masks) {
    auto entry = out[index++];
    entry.setColumn(as_text(column));
    entry.setKind(static_cast<uint8_t>(mask.kind));
    entry.setValue(as_text(mask.value));
  }
}

void write_forms(const std::map<std::string, ColumnForm>& forms, capnp::List<Body::ColumnForm>::Builder out) {
  unsigned index = 0;
  for (const auto& [column, form] : forms) {
    auto entry = out[index++];
    entry.setColumn(as_text(column));
    entry.setForm(static_cast<uint8_t>(form));
  }
}

void write_rules(const Rules& rules, Body::Rules::Builder out) {
  write_texts(out.initTables(rules.tables.size()), rules.tables);
  write_texts(out.initExclude(rules.exclude.size()), rules.exclude);
  write_renames(rules.rename_schemas, out.initRenameSchemas(rules.rename_schemas.size()));
  out.setPrivileges(rules.privileges);
  out.setFeed(rules.feed);
  out.setColumnForm(static_cast<uint8_t>(rules.column_form));
  if (!rules.writes.empty()) write_texts(out.initWrites(rules.writes.size()), rules.writes);
  out.setCopyWins(rules.copy_wins);
  out.setReadOnly(rules.read_only);
  auto entries = out.initTableRules(rules.table_rules.size());
  unsigned index = 0;
  for (const auto& [table, rule] : rules.table_rules) {
    auto entry = entries[index++];
    entry.setTable(as_text(table));
    entry.setRename(as_text(rule.rename));
    entry.setWhere(as_text(rule.where));
    write_texts(entry.initExcludeColumns(rule.exclude_columns.size()), rule.exclude_columns);
    write_renames(rule.rename_columns, entry.initRenameColumns(rule.rename_columns.size()));
    if (!rule.column_forms.empty()) write_forms(rule.column_forms, entry.initColumnForms(rule.column_forms.size()));
    if (!rule.mask.empty()) write_masks(rule.mask, entry.initMasks(rule.mask.size()));
    if (!rule.unfit.empty()) write_masks(rule.unfit, entry.initUnfit(rule.unfit.size()));
    if (!rule.counters.empty()) write_texts(entry.initCounters(rule.counters.size()), rule.counters);
    if (rule.follow.table.empty()) continue;
    entry.setFollowTable(as_text(rule.follow.table));
    write_texts(entry.initFollowColumns(rule.follow.columns.size()), rule.follow.columns);
  }
}

void write_pause(const Pause& pause, Body::Pause::Builder out) {
  if (pause.time) out.setTime(*pause.time);
  if (!pause.position) return;
  auto position = out.initPosition();
  position.setEpoch(pause.position->epoch);
  position.setFrame(pause.position->frame);
  position.setCommit(pause.position->commit);
}

void write_keys(const std::vector<PublicKey>& keys, capnp::List<capnp::Data>::Builder out) {
  for (unsigned i = 0; i < out.size(); ++i) out.set(i, as_data(view(keys[i].bytes)));
}

void write_predecessor(Body::Predecessor::Builder out, const Predecessor& predecessor) {
  out.setName(as_text(predecessor.name));
  write_keys(predecessor.keys, out.initKeys(predecessor.keys.size()));
  out.setEndEpoch(predecessor.end_epoch);
  out.setForced(predecessor.forced);
}

void write_node(const NodeSpec& spec, Body::Node::Builder out) {
  out.setName(as_text(spec.name));
  out.setRole(static_cast<uint16_t>(spec.role));
  if (spec.address) {
    out.setHost(as_text(spec.address->host));
    out.setPort(spec.address->port);
  }
  auto spares = out.initSpareAddresses(spec.spare_addresses.size());
  for (unsigned i = 0; i < spares.size(); ++i) {
    spares[i].setHost(as_text(spec.spare_addresses[i].host));
    spares[i].setPort(spec.spare_addresses[i].port);
  }
  write_parents(spec.parents, out.initParents(spec.parents.size()));
  write_parents(spec.former_parents, out.initFormerParents(spec.former_parents.size()));
  write_rules(spec.rules, out.initRules());
  out.setOfflineOkSeconds(spec.offline_ok.count());
  out.setStallAfterSeconds(spec.stall_after.count());
  out.setMaxQueueBytes(spec.queue.max_bytes);
  out.setBlocks(spec.queue.blocks);
  out.setLinear(spec.queue.linear);
  out.setKeepSeconds(spec.queue.keep.count());
  out.setArchive(as_text(spec.queue.archive));
  out.setHaltsOnConflict(spec.policy.halts_on_conflict);
  out.setAuditEverySeconds(spec.policy.audit_every.count());
  out.setAuditRepairs(spec.policy.audit_repairs);
  out.setKeepConflictsSeconds(spec.policy.keep_conflicts.count());
  out.setMaxConflictBytes(spec.policy.max_conflict_bytes);
  out.setApplyConnections(spec.policy.apply_connections);
  out.setSeal(spec.seal);
  out.setZstd(spec.compression == Compression::Zstd);
  out.setMaxBundleDelayMilliseconds(static_cast<uint32_t>(spec.max_bundle_delay.count()));
  out.setMaxRate(spec.max_rate);
  out.setCopies(spec.copies);
  out.setDelaySeconds(spec.delay.count());
  if (spec.pause) write_pause(*spec.pause, out.initPause());
  out.setPauseOrderedAt(spec.pause_ordered_at);
  if (spec.key) out.setKey(as_data(view(spec.key->bytes)));
  write_keys(spec.former_keys, out.initFormerKeys(spec.former_keys.size()));
  write_list(out.initPredecessors(spec.predecessors.size()), spec.predecessors, write_predecessor);
}

// Names become paths on every node that adopts the document.
std::string read_name(capnp::Text::Reader in) {
  std::string name = to_string(in);
  if (!is_node_name(name)) throw Error("a topology document is malformed: {} is no node's name", shown(name));
  return name;
}

ParentMap read_parents(capnp::List<Body::Parents>::Reader in) {
  ParentMap parents;
  for (const auto entry : in) {
    std::vector<std::string>& names = parents[read_name(entry.getStream())];
    for (const auto name : entry.getNames()) names.push_back(read_name(name));
  }
  return parents;
}

RenameMap read_renames(capnp::List<Body::Rename>::Reader in) {
  RenameMap renames;
  for (const auto entry : in) renames[to_string(entry.getFrom())] = to_string(entry.getTo());
  return renames;
}

std::map<std::string, Mask> read_masks(capnp::List<Body::Mask>::Reader in, bool is_for_unfit = false) {
  std::map<std::string, Mask> masks;
  for (const auto entry : in) {
    const auto kind = static_cast<Mask::Kind>(entry.getKind());
    if (is_for_unfit ? kind > Mask::Kind::Text || kind == Mask::Kind::Hashed : kind > Mask::Kind::Hashed) {
      throw Error("a topology document has the unknown kind of mask {}. Upgrade Fanlog here.", entry.getKind());
    }
    masks[to_string(entry.getColumn())] = {kind, to_string(entry.getValue()), is_for_unfit};
  }
  return masks;
}

ColumnForm read_form(uint8_t number) {
  if (number >= kColumnFormNames.size()) {
    throw Error("a topology document has the unknown form of a column {}. Upgrade Fanlog here.", number);
  }
  return static_cast<ColumnForm>(number);
}

Rules read_rules(Body::Rules::Reader in) {
  Rules rules{.tables = read_texts(in.getTables()),
              .exclude = read_texts(in.getExclude()),
              .rename_schemas = read_renames(in.getRenameSchemas()),
              .privileges = in.getPrivileges(),
              .feed = in.getFeed(),
              .writes = read_texts(in.getWrites()),
              .copy_wins = in.getCopyWins(),
              .read_only = in.getReadOnly()};
  for (const auto entry : in.getTableRules()) {
    rules.table_rules[to_string(entry.getTable())] = {
        .rename = to_string(entry.getRename()),
        .where = to_string(entry.getWhere()),
        .exclude_columns = read_texts(entry.getExcludeColumns()),
        .rename_columns = read_renames(entry.getRenameColumns()),
        .mask = read_masks(entry.getMasks()),
        .follow = {to_string(entry.getFollowTable()), read_texts(entry.getFollowColumns())}};
    rules.table_rules[to_string(entry.getTable())].unfit = read_masks(entry.getUnfit(), true);
    rules.table_rules[to_string(entry.getTable())].counters = read_texts(entry.getCounters());
    for (const auto chosen : entry.getColumnForms()) {
      rules.table_rules[to_string(entry.getTable())].column_forms[to_string(chosen.getColumn())] =
          read_form(chosen.getForm());
    }
  }
  rules.column_form = read_form(in.getColumnForm());
  return rules;
}

std::optional<PublicKey> read_key(capnp::Data::Reader in) {
  if (in.size() == 0) return std::nullopt;
  return PublicKey{to_bytes32(view(in))};
}

Pause read_pause(Body::Pause::Reader in) {
  if (in.isTime()) return {.time = in.getTime()};
  if (!in.isPosition()) return {};
  const auto position = in.getPosition();
  return {.position = Position{Epoch(position.getEpoch()), FrameNumber(position.getFrame()), position.getCommit()}};
}

std::vector<PublicKey> read_keys(capnp::List<capnp::Data>::Reader in) {
  return read_list(in, [](capnp::Data::Reader key) { return PublicKey{to_bytes32(view(key))}; });
}

Predecessor read_predecessor(Body::Predecessor::Reader in) {
  return {read_name(in.getName()), read_keys(in.getKeys()), Epoch(in.getEndEpoch()), in.getForced()};
}

NodeSpec read_node(Body::Node::Reader in) {
  if (in.getRole() > static_cast<uint16_t>(Role::Sink)) {
    throw Error("a topology document has the unknown role {}. Upgrade Fanlog here.", in.getRole());
  }
  NodeSpec spec{.name = read_name(in.getName()),
                .role = static_cast<Role>(in.getRole()),
                .parents = read_parents(in.getParents()),
                .former_parents = read_parents(in.getFormerParents()),
                .rules = read_rules(in.getRules()),
                .offline_ok = std::chrono::seconds(in.getOfflineOkSeconds()),
                .stall_after = std::chrono::seconds(in.getStallAfterSeconds()),
                .queue = {in.getMaxQueueBytes(), in.getBlocks(), in.getLinear(),
                          std::chrono::seconds(in.getKeepSeconds()), to_string(in.getArchive())},
                .policy = {in.getHaltsOnConflict(), std::chrono::seconds(in.getAuditEverySeconds()),
                           in.getAuditRepairs(), std::chrono::seconds(in.getKeepConflictsSeconds()),
                           in.getMaxConflictBytes(), in.getApplyConnections()},
                .seal = in.getSeal(),
                .compression = in.getZstd() ? Compression::Zstd : Compression::Lz4,
                .max_bundle_delay = std::chrono::milliseconds(in.getMaxBundleDelayMilliseconds()),
                .max_rate = in.getMaxRate(),
                .copies = in.getCopies(),
                .delay = std::chrono::seconds(in.getDelaySeconds()),
                .key = read_key(in.getKey())};
  if (std::string host = to_string(in.getHost()); !host.empty()) spec.address = Address{std::move(host), in.getPort()};
  for (const auto spare : in.getSpareAddresses()) {
    spec.spare_addresses.push_back({to_string(spare.getHost()), spare.getPort()});
  }
  if (in.hasPause()) spec.pause = read_pause(in.getPause());
  spec.pause_ordered_at = in.getPauseOrderedAt();
  spec.former_keys = read_keys(in.getFormerKeys());
  spec.predecessors = read_list(in.getPredecessors(), read_predecessor);
  return spec;
}

bool signed_by_an_origin(const Topology& known, std::string_view message, std::string_view signature) {
  const auto verifies = [&](const PublicKey& key) { return key.verifies(message, signature); };
  return std::any_of(known.nodes.begin(), known.nodes.end(), [&](const auto& entry) {
    const NodeSpec& spec = entry.second;
    return spec.role == Role::Origin && ((spec.key && verifies(*spec.key)) ||
                                         std::any_of(spec.former_keys.begin(), spec.former_keys.end(), verifies));
  });
}

std::string body_of(const Topology& topology) {
  require_within_limits(topology);
  return write_message<Body>([&](Body::Builder out) {
    out.setVersion(topology.version);
    if (topology.operator_key) out.setOperatorKey(as_data(view(topology.operator_key->bytes)));
    auto nodes = out.initNodes(topology.nodes.size());
    unsigned index = 0;
    for (const auto& entry : topology.nodes) write_node(entry.second, nodes[index++]);
    // Only half of the limit is allowed, because a message also holds the padding and pointers between its segments.
    if (out.totalSize().wordCount * sizeof(capnp::word) > kMaxDocumentBytes / 2) {
      throw UsageError("the topology with all its rules is larger than {}. Use patterns, or split the file.",
                       format_size(kMaxDocumentBytes / 2));
    }
  });
}

}  // namespace

uint8_t document_format(const Topology& topology) {
  for (const auto& [name, node] : topology.nodes) {
    if (node.rules.column_form != ColumnForm::Exact) return kTopologyFormat;
    if (!node.rules.writes.empty() || node.rules.read_only) return kTopologyFormat;
    for (const auto& [table, rule] : node.rules.table_rules) {
      if (!rule.mask.empty() || !rule.follow.table.empty() || !rule.column_forms.empty()) return kTopologyFormat;
      if (!rule.unfit.empty()) return kTopologyFormat;
    }
  }
  return kOldestTopologyFormat;
}

void require_signable(const Topology& topology) { body_of(topology); }

std::string sign_topology(const Topology& topology, const SecretKey& key) {
  const std::string body = body_of(topology);
  const uint8_t format = document_format(topology);
  return static_cast<char>(format) + std::string(view(key.sign(signed_bytes(format, body)))) + body;
}

std::string unsigned_document(const Topology& topology) {
  return static_cast<char>(document_format(topology)) + std::string(sizeof(Signature), '\0') + body_of(topology);
}

Topology read_document(std::string_view document) {
  return read_message<Body>(open_envelope(document).body, kMaxDocumentBytes, [](Body::Reader in) {
    Topology topology{.version = in.getVersion(), .operator_key = read_key(in.getOperatorKey())};
    for (const auto node : in.getNodes()) {
      const NodeSpec spec = read_node(node);
      topology.nodes[spec.name] = spec;
      if (topology.nodes.size() > kMaxNodes) break;
    }
    require_within_limits(topology);
    return topology;
  });
}

bool is_authentic(std::string_view document, const Topology& known) {
  try {
    const Envelope envelope = open_envelope(document);
    const std::string message = signed_bytes(envelope.format, envelope.body);
    if (known.operator_key && known.operator_key->verifies(message, envelope.signature)) return true;
    return signed_by_an_origin(known, message, envelope.signature) && read_document(document).version == 1;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace fanlog
