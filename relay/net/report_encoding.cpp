#include "relay/net/report_encoding.h"

#include "relay/net/wire_lists.h"

namespace fanlog::link {
namespace {

namespace wire = fanlog::wire::link;

void put_trouble(wire::Report::Trouble::Builder out, const Trouble& trouble) {
  out.setActivity(static_cast<uint8_t>(trouble.activity));
  out.setSubject(as_text(trouble.subject));
  out.setSeverity(static_cast<uint8_t>(trouble.severity));
  out.setCause(as_text(trouble.cause));
  out.setRemedy(as_text(trouble.remedy));
  out.setSeconds(static_cast<float>(trouble.seconds));
}

Trouble get_trouble(wire::Report::Trouble::Reader in) {
  return {static_cast<Activity>(in.getActivity()),
          to_string(in.getSubject()),
          static_cast<Severity>(in.getSeverity()),
          to_string(in.getCause()),
          to_string(in.getRemedy()),
          in.getSeconds()};
}

void put_freshness(wire::Report::Freshness::Builder out, const Freshness& freshness) {
  if (freshness.queue_age) out.setQueueAge(static_cast<float>(*freshness.queue_age));
  if (freshness.copy_age) out.setCopyAge(static_cast<float>(*freshness.copy_age));
  out.setQueueQuietSeconds(static_cast<float>(freshness.queue_quiet_seconds));
  out.setCopyQuietSeconds(static_cast<float>(freshness.copy_quiet_seconds));
  out.setReportAge(static_cast<float>(freshness.report_age));
}

// Gives nothing for a time that is negative, is no number, or would overflow a clock.
std::optional<double> get_age(float seconds) {
  constexpr float kLongest = 1e9;
  return seconds >= 0 && seconds <= kLongest ? std::optional<double>(seconds) : std::nullopt;
}

Freshness get_freshness(wire::Report::Freshness::Reader in) {
  return {get_age(in.getQueueAge()), get_age(in.getCopyAge()), get_age(in.getQueueQuietSeconds()).value_or(0),
          get_age(in.getCopyQuietSeconds()).value_or(0), get_age(in.getReportAge()).value_or(0)};
}

void put_activity(wire::Report::ApplyActivity::Builder out, const ApplyActivity& activity) {
  write_list(out.initTables(count(activity.tables)), activity.tables, [](auto item, const TableWork& work) {
    item.setTable(as_text(work.table));
    item.setChanges(work.changes);
    item.setApplyMicroseconds(static_cast<uint64_t>(work.apply_seconds * 1e6));
    item.setChangesPerSecond(static_cast<float>(work.changes_per_second));
    item.setBusy(static_cast<float>(work.busy));
  });
  if (activity.step.empty()) return;
  out.setStep(as_text(activity.step));
  out.setTable(as_text(activity.table));
  out.setSeconds(static_cast<float>(activity.seconds));
  if (!activity.lock_wait) return;
  const LockWait& wait = *activity.lock_wait;
  out.setLock(as_text(wait.lock));
  out.setLockSeconds(static_cast<float>(wait.seconds));
  write_list(out.initHolders(count(wait.holders)), wait.holders, [](auto item, const LockHolder& holder) {
    item.setPid(holder.pid);
    item.setRole(as_text(holder.role));
    item.setApplication(as_text(holder.application));
    item.setTransactionSeconds(static_cast<float>(holder.transaction_seconds.value_or(-1)));
  });
}

LockHolder get_holder(wire::Report::LockHolder::Reader in) {
  LockHolder holder{in.getPid(), to_string(in.getRole()), to_string(in.getApplication())};
  if (in.getTransactionSeconds() >= 0) holder.transaction_seconds = in.getTransactionSeconds();
  return holder;
}

ApplyActivity get_activity(wire::Report::ApplyActivity::Reader in) {
  ApplyActivity activity{to_string(in.getStep()), to_string(in.getTable()), in.getSeconds()};
  if (in.hasLock()) {
    activity.lock_wait = LockWait{to_string(in.getLock()), in.getLockSeconds(), get_each(in.getHolders(), get_holder)};
  }
  activity.tables = get_each(in.getTables(), [](auto item) {
    return TableWork{to_string(item.getTable()), item.getChanges(),
                     static_cast<double>(item.getApplyMicroseconds()) / 1e6, item.getChangesPerSecond(),
                     item.getBusy()};
  });
  return activity;
}

void put_writes(wire::Report::Writes::Builder out, const WriteReport& writes) {
  out.setNewest(writes.newest);
  out.setSettled(writes.settled);
  out.setOldestSeconds(static_cast<float>(writes.oldest_seconds));
  out.setLookedFrom(writes.looked_from);
  write_list(out.initBlockRequests(count(writes.block_requests)), writes.block_requests,
             [](auto item, const BlockRequest& request) {
               item.setSequence(as_text(request.sequence));
               item.setAttempt(request.attempt);
               item.setCount(request.count);
             });
  write_list(out.initRefused(count(writes.refused)), writes.refused, [](auto item, const auto& entry) {
    item.setSink(as_text(entry.first));
    item.setCount(entry.second);
  });
}

WriteReport get_writes(wire::Report::Writes::Reader in) {
  WriteReport writes{in.getNewest(), in.getSettled(), get_age(in.getOldestSeconds()).value_or(0),
                     FrameNumber(in.getLookedFrom())};
  writes.block_requests = get_each(in.getBlockRequests(), [](auto item) {
    return BlockRequest{to_string(item.getSequence()), item.getAttempt(), item.getCount()};
  });
  const auto refused =
      get_each(in.getRefused(), [](auto item) { return std::pair(to_string(item.getSink()), item.getCount()); });
  writes.refused.insert(refused.begin(), refused.end());
  return writes;
}

void put_role(wire::Report::Builder out, const RoleReport& role) {
  out.setState(static_cast<uint16_t>(role.state));
  out.setError(as_text(role.error));
  out.setAppliedTopology(role.applied_topology);
  out.setEpoch(role.epoch);
  out.setPosition(role.position);
  out.setTotalBytes(role.total_bytes);
  out.setTotalChanges(role.total_changes);
  out.setCommitTime(role.commit_time);
  out.setLagSeconds(role.lag_seconds);
  out.setSourceBacklogBytes(role.source_backlog_bytes);
  out.setJoinRequest(role.join_request);
  write_list(out.initLoadRequests(count(role.load_requests)), role.load_requests,
             [](auto item, const LoadRequest& request) {
               item.setTable(request.table);
               item.setAttempt(request.attempt);
               item.setResumeToken(as_data(request.resume_token));
               item.setInOneSnapshot(request.in_one_snapshot);
               item.setTakesBinary(request.takes_binary);
             });
  write_list(out.initLanes(count(role.lanes)), role.lanes, [](auto item, const LaneProgress& lane) {
    item.setId(lane.lane);
    item.setApplied(lane.applied);
  });
  out.setTablesLoading(role.tables_loading);
  out.setRowsLoaded(role.rows_loaded);
  out.setRowsExpected(role.rows_expected);
  if (!role.loading_names.empty()) write_texts(out.initLoadingNames(count(role.loading_names)), role.loading_names);
  out.setCommit(role.commit);
  write_texts(out.initWarnings(count(role.warnings)), role.warnings);
  out.setConflicts(role.conflicts);
  write_texts(out.initOutOfSync(count(role.out_of_sync)), role.out_of_sync);
  out.setAudit(as_data(role.audit));
  out.setHoldsCommits(role.copy_wait.holds_commits);
  out.setCopyWaitSeconds(role.copy_wait.seconds);
  write_texts(out.initCopyWaitNodes(count(role.copy_wait.nodes)), role.copy_wait.nodes);
  out.setObeyedVersion(role.obeyed_version);
  out.setAuditedAt(role.audited_at);
  out.setAuditDueBy(role.audit_due_by);
  write_list(out.initLoads(count(role.loads)), role.loads, [](auto item, const TableProgress& load) {
    item.setTable(load.table);
    item.setRowsLoaded(load.rows_loaded);
    item.setRowsExpected(load.rows_expected);
  });
  if (role.apply != ApplyActivity()) put_activity(out.initApply(), role.apply);
  if (role.writes != WriteReport()) put_writes(out.initWrites(), role.writes);
  if (role.retained_log) {
    auto log = out.initRetainedLog();
    log.setBytes(role.retained_log->bytes);
    log.setIsLimited(role.retained_log->room_bytes.has_value());
    log.setRoomBytes(role.retained_log->room_bytes.value_or(0));
  }
}

RoleReport get_role(wire::Report::Reader in) {
  RoleReport role;
  role.state = static_cast<NodeState>(in.getState());
  role.error = to_string(in.getError());
  role.applied_topology = in.getAppliedTopology();
  role.epoch = Epoch(in.getEpoch());
  role.position = FrameNumber(in.getPosition());
  role.total_bytes = in.getTotalBytes();
  role.total_changes = in.getTotalChanges();
  role.commit_time = in.getCommitTime();
  role.lag_seconds = in.getLagSeconds();
  role.source_backlog_bytes = in.getSourceBacklogBytes();
  role.join_request = in.getJoinRequest();
  role.load_requests = get_each(in.getLoadRequests(), [](auto item) {
    return LoadRequest{TableId(item.getTable()), item.getAttempt(), to_string(item.getResumeToken()),
                       item.getInOneSnapshot(), item.getTakesBinary()};
  });
  role.lanes = get_each(in.getLanes(), [](auto item) {
    return LaneProgress{LaneId(item.getId()), FrameNumber(item.getApplied())};
  });
  role.tables_loading = in.getTablesLoading();
  role.rows_loaded = in.getRowsLoaded();
  role.rows_expected = in.getRowsExpected();
  role.loading_names = get_texts(in.getLoadingNames());
  role.commit = in.getCommit();
  role.warnings = get_texts(in.getWarnings());
  role.conflicts = in.getConflicts();
  role.out_of_sync = get_texts(in.getOutOfSync());
  role.audit = to_string(in.getAudit());
  role.copy_wait = {in.getHoldsCommits(), in.getCopyWaitSeconds(), get_texts(in.getCopyWaitNodes())};
  role.obeyed_version = in.getObeyedVersion();
  role.apply = get_activity(in.getApply());
  role.writes = get_writes(in.getWrites());
  role.audited_at = in.getAuditedAt();
  role.audit_due_by = in.getAuditDueBy();
  role.loads = get_each(in.getLoads(), [](auto item) {
    return TableProgress{TableId(item.getTable()), item.getRowsLoaded(), item.getRowsExpected()};
  });
  if (in.hasRetainedLog()) {
    const auto log = in.getRetainedLog();
    role.retained_log = {log.getBytes(), log.getIsLimited() ? std::optional(log.getRoomBytes()) : std::nullopt};
  }
  return role;
}

}  // namespace

void put_report(wire::Report::Builder out, const NodeReport& report) {
  out.setName(as_text(report.name));
  out.setStream(as_text(report.stream));
  out.setParent(as_text(report.parent));
  out.setTopologyVersion(report.topology_version);
  out.setReceived(report.received);
  out.setReceivedEpoch(report.received_epoch);
  out.setQueueBytes(report.queue_bytes);
  out.setChangesPerSecond(report.changes_per_second);
  out.setSilentSeconds(report.silent_seconds);
  out.setHasStandby(report.has_standby);
  out.setReceivedCommitTime(report.received_commit_time);
  out.setWaitingSeconds(report.waiting_seconds);
  out.setQueueLimitBytes(report.queue_limit_bytes);
  out.setReceivedPerSecond(report.received_per_second);
  out.setFrameFormat(report.frame_format);
  out.setCommonFormat(report.common_format);
  out.setExtension(as_data(report.extension));
  write_list(out.initTroubles(count(report.troubles)), report.troubles, put_trouble);
  if (report.freshness) put_freshness(out.initFreshness(), *report.freshness);
  put_role(out, report.role);
}

NodeReport get_report(wire::Report::Reader in) {
  return {.name = to_string(in.getName()),
          .stream = to_string(in.getStream()),
          .parent = to_string(in.getParent()),
          .topology_version = in.getTopologyVersion(),
          .role = get_role(in),
          .received = FrameNumber(in.getReceived()),
          .received_epoch = Epoch(in.getReceivedEpoch()),
          .queue_bytes = in.getQueueBytes(),
          .changes_per_second = in.getChangesPerSecond(),
          .silent_seconds = in.getSilentSeconds(),
          .has_standby = in.getHasStandby(),
          .received_commit_time = in.getReceivedCommitTime(),
          .waiting_seconds = in.getWaitingSeconds(),
          .queue_limit_bytes = in.getQueueLimitBytes(),
          .received_per_second = in.getReceivedPerSecond(),
          .frame_format = in.getFrameFormat(),
          .common_format = in.getCommonFormat(),
          .extension = to_string(in.getExtension()),
          .troubles = get_each(in.getTroubles(), get_trouble),
          .freshness = in.hasFreshness() ? std::optional(get_freshness(in.getFreshness())) : std::nullopt};
}

}  // namespace fanlog::link
