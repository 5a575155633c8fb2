#include "scheme/frames/epoch.h"

#include "support/error.h"
#include "support/runtime/runtime.h"

namespace fanlog {
namespace {

constexpr unsigned kPromotionShift = 52;
constexpr unsigned kRecoveryShift = 42;
constexpr unsigned kRivalShift = 32;
constexpr uint64_t kRivals = uint64_t{1} << (kRecoveryShift - kRivalShift);

Epoch counted_up(Epoch epoch, unsigned shift) {
  const uint64_t count = ((epoch >> shift) + 1) << shift;
  if (count == 0) throw Error("this stream has forked too often: start a new stream");
  return Epoch(count | (runtime().random_id() % kRivals) << kRivalShift | stream_part(epoch));
}

}  // namespace

Epoch first_epoch() { return Epoch(1 + runtime().random_id() % UINT32_MAX); }
Epoch epoch_after_promotion(Epoch epoch) { return counted_up(epoch, kPromotionShift); }
Epoch epoch_after_recovery(Epoch epoch) { return counted_up(epoch, kRecoveryShift); }

bool is_next_epoch(Epoch epoch, Epoch later) {
  const uint64_t counts = later >> kRecoveryShift;
  return counts == (epoch >> kRecoveryShift) + 1 || counts == (promotions_before(epoch) + 1)
                                                                  << (kPromotionShift - kRecoveryShift);
}

}  // namespace fanlog
