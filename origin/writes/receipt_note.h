#pragma once

#include <string>
#include <string_view>

#include "origin/context.h"
#include "scheme/event.h"

// Receipts reach the stream through the source's log, as a note in the transaction that they tell of. Any user of the
// source may be able to write such a note, so each carries a hash under the origin's secret key. A note from before a
// change of that key is passed over, and its sinks get their receipts when they send their proposals again.
namespace fanlog {

struct ReceiptNote {
  Receipts receipts;
  // The sequences that were moved on for the blocks, so that a sink which is promoted draws none of their values.
  SequenceValues sequences;

  bool empty() const { return receipts.receipts.empty() && receipts.blocks.empty(); }
};

std::string encode_receipt_note(const OriginContext& origin, const ReceiptNote& note);

// Capture calls this for each note that it reads, in the open transaction and after its rows. It does nothing if the
// note is not this origin's.
void put_receipts(const OriginContext& origin, LiveWriter& live, std::string_view note);

}  // namespace fanlog
