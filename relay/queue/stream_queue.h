#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "relay/queue/stream_signals.h"
#include "scheme/frames/frame.h"

namespace fanlog {

struct LaneState {
  // The queue holds the frames from `first` up to but without `next`; those before `synced` survive a power cut.
  FrameNumber first = 0;
  FrameNumber next = 0;
  FrameNumber synced = 0;
  // The lane's last frame is here.
  bool complete = false;
  // The lane is incomplete, and no parent has the rest.
  bool abandoned = false;
};

// Who syncs a frame that an origin appends. A caller that is about to do so spares the queue's thread a wake-up.
enum class SyncedBy : uint8_t { Queue, Caller };

// Reads one lane in order. Only one thread may use it at a time.
class LaneReader {
 public:
  virtual ~LaneReader() = default;
  // Nothing if the frame is not here yet. Throws an Error if it is damaged or was deleted.
  virtual std::optional<Frame> next() = 0;
};

// One stream's lanes on this node, as capture and apply use them. Safe to call from any thread.
class StreamQueue {
 public:
  virtual ~StreamQueue() = default;

  // What the links have to tell the role, and where the role waits for frames.
  virtual StreamSignals& signals() const = 0;

  // The lanes that hold a frame, but for the live one, in ascending order.
  virtual std::vector<LaneId> side_lanes() const = 0;
  // Nothing if the lane has no frame. A lane's newest frame is deleted only with the lane.
  virtual std::optional<LaneState> state(LaneId lane) const = 0;
  virtual std::optional<Frame> newest(LaneId lane) const = 0;
  // The oldest live frame that has not moved to the archive, or 0 if the lane is empty. The frames before it may have
  // holes, as a full queue deletes those that it fails to archive.
  virtual FrameNumber first_unarchived() const = 0;
  virtual std::unique_ptr<LaneReader> read(LaneId lane, FrameNumber from) = 0;

  // An origin calls this. It adds the next frame of the lane that the header names. Children get it only once it is
  // synced.
  virtual void append(const Frame& frame, SyncedBy synced_by) = 0;
  void append(const Frame& frame) { append(frame, SyncedBy::Queue); }
  // Whether the lane should take another frame now. `append` never refuses for lack of room, so an origin waits for
  // this between frames. The signals' `activity` changes when it turns true.
  virtual bool has_room(LaneId lane) const = 0;
  // Syncs the frames that were appended to the lane so far. Returns false if some are still only in memory, as the disk
  // has no room for them. Those are written as soon as it has.
  virtual bool sync(LaneId lane) = 0;

  // Capture or apply no longer needs the lane's frames before `frame`. It is not stored: after a start, a node
  // deletes nothing from a lane that its role reads until this is called. An origin reads only the live lane; a sink
  // reads that and the lanes addressed to it. kNoFrame gives a side lane up, so that its rest is not fetched.
  virtual void release(LaneId lane, FrameNumber frame) = 0;

  // Whether the disk has no room for more of the lane, and would have if the sink released its frames before `frame`.
  // If the sink cannot go on without further frames, it must then give those up.
  virtual bool waits_for_release(LaneId lane, FrameNumber frame) const = 0;
  // Whether the live frames from this one on reach the queue's limit by themselves.
  virtual bool is_filled_from(FrameNumber frame) const = 0;
  // The sink has yet to commit a transaction that begins at this live frame, or any before it. If it has given that
  // frame up, parents are asked to keep their copies for as long as they have room.
  virtual void need_from(FrameNumber frame) = 0;
  // Whether the origin counts on this node's frames as one of its `copies`.
  virtual bool counts_as_copy() const = 0;

  // A sink with an empty live lane takes no frames until this says where it needs them from. An empty `frame` means
  // that any start will do. If `epoch` is not 0 and the parents have another epoch's history, the signals report a gap.
  // The call is ignored if the lane has frames.
  virtual void start_at(std::optional<FrameNumber> frame, Epoch epoch) = 0;
  void start_at(std::optional<FrameNumber> frame) { start_at(frame, 0); }
  // A sink calls this when its reader has thrown FrameLost. It deletes the live lane and takes it again from `from` on,
  // in the same epoch. The signals have a `gap` if no parent has that frame.
  virtual void fetch_again(FrameNumber from) = 0;
  // Deletes all lanes, and takes frames again from wherever a parent can serve them.
  virtual void start_over() = 0;
};

}  // namespace fanlog
