#include "relay/control/proofs.h"

namespace fanlog {
namespace {

constexpr int kProofsInAge = 4096;

}  // namespace

void FreshnessProofs::add(const FreshnessProof& proof) {
  if (const std::optional<FreshnessProof> known = met_by(proof.epoch, proof.frame);
      known && known->moment >= proof.moment)
    return;
  auto later = std::next(moments_.insert_or_assign({proof.epoch, proof.frame}, proof.moment).first);
  while (later != moments_.end() && later->first.first == proof.epoch && later->second <= proof.moment) {
    later = moments_.erase(later);
  }
}

std::optional<FreshnessProof> FreshnessProofs::met_by(Epoch epoch, FrameNumber next) const {
  auto found = moments_.upper_bound({epoch, next});
  if (found == moments_.begin() || (--found)->first.first != epoch) return std::nullopt;
  return FreshnessProof{epoch, found->first.second, found->second};
}

void FreshnessProofs::prune(Instant needed, Instant now) {
  std::optional<FreshnessProof> kept;
  for (auto entry = moments_.begin(); entry != moments_.end();) {
    const FreshnessProof proof{entry->first.first, entry->first.second, entry->second};
    const bool is_crowded =
        kept && kept->epoch == proof.epoch && proof.moment - kept->moment < (now - proof.moment) / kProofsInAge;
    if (proof.moment < needed || is_crowded) {
      entry = moments_.erase(entry);
    } else {
      kept = proof;
      ++entry;
    }
  }
}

// Each proof is written as its difference from the one before it, which takes about four bytes.
void FreshnessProofs::encode(std::string& bytes, Instant now) const {
  put_varint(bytes, moments_.size());
  std::pair<Epoch, FrameNumber> last;
  int64_t last_age = 0;
  for (const auto& [place, moment] : moments_) {
    const int64_t age = std::chrono::ceil<std::chrono::milliseconds>(now - moment).count();
    put_varint(bytes, place.first.value() - last.first.value());
    put_varint(bytes, place.second.value() - last.second.value());
    put_signed_varint(bytes, age - last_age);
    last = place;
    last_age = age;
  }
}

void FreshnessProofs::decode(ByteReader& reader, Instant then) {
  uint64_t epoch = 0;
  uint64_t frame = 0;
  std::chrono::milliseconds age{0};
  for (uint64_t left = reader.varint(); left > 0; --left) {
    epoch += reader.varint();
    frame += reader.varint();
    age += std::chrono::milliseconds(reader.signed_varint());
    add({Epoch(epoch), FrameNumber(frame), then - age});
  }
}

}  // namespace fanlog
