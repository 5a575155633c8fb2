#pragma once

#include <map>
#include <optional>
#include <string>

#include "scheme/ids.h"
#include "support/bytes.h"
#include "support/runtime/clock.h"

namespace fanlog {

// Says that all that the source had committed by `moment` lies in the live frames of `epoch` before `frame`. The moment
// is on this host's monotonic clock, so that no other host's clock has a part in it.
struct FreshnessProof {
  Epoch epoch = 0;
  FrameNumber frame = 0;
  Instant moment;
};

// The proofs that a node knows of. An idle source adds none, as the newest one is renewed in place.
class FreshnessProofs {
 public:
  // They may come in any order, as several parents send them.
  void add(const FreshnessProof& proof);
  // The newest proof that is met by whoever holds the frames before `next`.
  std::optional<FreshnessProof> met_by(Epoch epoch, FrameNumber next) const;

  // Drops the proofs from before `needed`, and thins out the others, so that their number grows only with the logarithm
  // of their age. A lag that is taken from them is then too large by a two-thousandth at most.
  void prune(Instant needed, Instant now);
  bool empty() const { return moments_.empty(); }

  // Moments are written as their ages at `now`. `decode` takes the moment at which they had those ages.
  void encode(std::string& bytes, Instant now) const;
  void decode(ByteReader& reader, Instant then);

 private:
  // Within an epoch, the moments rise with the frames.
  std::map<std::pair<Epoch, FrameNumber>, Instant> moments_;
};

}  // namespace fanlog
