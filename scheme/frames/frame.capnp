@0xedc1be5d03ad1019;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("fanlog::wire");

# See scheme/frames/frame.h for what the fields mean. Only format 1 has addressees, audiences, sections, wrappedKeys
# and format1From.

struct FrameHeader {
  epoch @0 :UInt64;
  lane @1 :UInt64;
  number @2 :UInt64;
  previous @3 :Data;
  part @4 :UInt16;
  oldestOpen @5 :UInt64;
  transaction @6 :UInt64;
  sourcePosition @7 :Data;
  commitTime @8 :Int64;
  totalChanges @9 :UInt64;
  totalBytes @10 :UInt64;
  addressees @11 :List(UInt32);
  endsLane @12 :Bool;
  audiences @13 :List(List(UInt32));
  sections @14 :List(Section);
  wrappedKeys @15 :List(Data);
  firstPiece @16 :UInt64;
  openEarly @17 :List(UInt64);
  earlyCommitTime @18 :Int64;
  earlyCommitPosition @19 :Data;
  epochFirst @20 :UInt64;
  schemeFrame @21 :UInt64;
  format1From @22 :UInt64;

  struct Section {
    kind @0 :UInt16;
    table @1 :UInt64;
    audience @2 :UInt32;
    compression @3 :UInt16;
    rawSize @4 :UInt32;
    storedSize @5 :UInt32;
    hash @6 :Data;
  }
}
