#pragma once

#include <string>
#include <vector>

#include "scheme/definition.h"
#include "scheme/frames/frame.h"
#include "scheme/writes/receipt.h"

namespace fanlog {

// Where a database stands in the stream when its node changes from origin to sink, or the other way.
struct HandoverState {
  // This change lists the whole catalog.
  CatalogChange catalog;
  // The topology whose rules hold there.
  std::string document;
  // What the next live frame's header takes over from the last.
  FrameHeader next;
  // The newest receipt of each sink with `writes`, as far as a sink's database has seen them.
  std::vector<Receipt> receipts;
};

inline FrameHeader header_after(const Frame& frame) {
  FrameHeader next = frame.header();
  ++next.number;
  next.previous = frame.hash();
  next.format_1_from = frame.format_1_from();
  return next;
}

}  // namespace fanlog
