#include "sink/records.h"

#include "scheme/capnp_bytes.h"
#include "sink/records.capnp.h"

namespace fanlog {

Progress Progress::after(const Frame& frame) {
  const FrameHeader& header = frame.header();
  return {.position = {header.epoch, header.number + 1},
          .previous = frame.hash(),
          .source_position = header.source_position,
          .commit_time = header.commit_time,
          .total_bytes = header.total_bytes,
          .total_changes = header.total_changes,
          .oldest_open = header.oldest_open};
}

std::string encode_progress(const Progress& progress) {
  return write_message<wire::Progress>([&](wire::Progress::Builder out) {
    out.setEpoch(progress.position.epoch);
    out.setFrame(progress.position.frame);
    out.setCommit(progress.position.commit);
    out.setPrevious(as_data(view(progress.previous)));
    out.setSourcePosition(as_data(progress.source_position));
    out.setCommitTime(progress.commit_time);
    out.setTotalBytes(progress.total_bytes);
    out.setTotalChanges(progress.total_changes);
    out.setOldestOpen(progress.oldest_open);
    out.setStamp(progress.stamp);
  });
}

Progress decode_progress(std::string_view bytes) {
  return read_message<wire::Progress>(bytes, kMaxFrameBytes, [](wire::Progress::Reader in) {
    return Progress{.position = {Epoch(in.getEpoch()), FrameNumber(in.getFrame()), in.getCommit()},
                    .previous = to_bytes32(view(in.getPrevious())),
                    .source_position = {to_string(in.getSourcePosition())},
                    .commit_time = in.getCommitTime(),
                    .total_bytes = in.getTotalBytes(),
                    .total_changes = in.getTotalChanges(),
                    .oldest_open = FrameNumber(in.getOldestOpen()),
                    .stamp = in.getStamp()};
  });
}

std::string encode_load(const TableLoad& load) {
  return write_message<wire::TableLoad>([&](wire::TableLoad::Builder out) {
    out.setAttempt(load.attempt);
    out.setInOneSnapshot(load.in_one_snapshot);
    out.setLane(load.lane);
    out.setSteps(load.steps);
    out.setBegun(load.begun);
    out.setResumeToken(as_data(load.resume_token));
    out.setFirstUnseen(load.first_snapshot.first_unseen);
    out.setOpen(as_list(load.first_snapshot.open));
    out.setManySnapshots(load.many_snapshots);
    out.setAnchor(as_data(load.anchor));
    out.setHasAllRows(load.has_all_rows);
    out.setGroup(load.group.value());
    out.setMergeFrom(load.merge_from.value());
    out.setKeepFrom(load.keep_from);
    out.setRows(load.rows);
    out.setRowsExpected(load.rows_expected);
    out.setSetbacks(load.setbacks);
  });
}

TableLoad decode_load(std::string_view bytes) {
  return read_message<wire::TableLoad>(bytes, kMaxFrameBytes, [](wire::TableLoad::Reader in) {
    return TableLoad{.attempt = in.getAttempt(),
                     .in_one_snapshot = in.getInOneSnapshot(),
                     .lane = LaneId(in.getLane()),
                     .steps = in.getSteps(),
                     .begun = in.getBegun(),
                     .resume_token = to_string(in.getResumeToken()),
                     .first_snapshot = {TransactionId(in.getFirstUnseen()), read_numbers<TransactionId>(in.getOpen())},
                     .many_snapshots = in.getManySnapshots(),
                     .anchor = {to_string(in.getAnchor())},
                     .has_all_rows = in.getHasAllRows(),
                     .group = FrameNumber(in.getGroup()),
                     .merge_from = FrameNumber(in.getMergeFrom()),
                     .keep_from = FrameNumber(in.getKeepFrom()),
                     .rows = in.getRows(),
                     .rows_expected = in.getRowsExpected(),
                     .setbacks = in.getSetbacks()};
  });
}

}  // namespace fanlog
