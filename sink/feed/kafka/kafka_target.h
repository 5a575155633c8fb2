#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sink/feed/envelope/outlet.h"
#include "sink/feed/envelope/rehearsal.h"
#include "sink/feed/kafka/settings.h"

namespace fanlog {

// The target "kafka://BROKERS". docs/feeds.md describes its topics. A process keeps one for all of its openings, so
// that an instance of the sink which another has fenced stays out.
class KafkaTarget {
 public:
  KafkaTarget(std::string stream, kafka::Settings settings);

  std::unique_ptr<envelope::Outlet> open(const TargetOptions& options);
  std::vector<std::string> check(const TargetOptions& options) const;
  Rehearsal rehearse(const std::string& sink, const ExpectedLoad& load) const;
  // Deletes the topic of the sink's records, and leaves the others.
  void teardown(const TargetOptions& options) const;

 private:
  std::string stream_;
  kafka::Settings settings_;
  std::string instance_;
  bool has_owned_ = false;
};

}  // namespace fanlog
