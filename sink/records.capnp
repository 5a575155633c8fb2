@0xeddc5fb76b2198a4;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("fanlog::wire");

# See sink/records.h for what the fields mean.

struct Progress {
  epoch @0 :UInt64;
  frame @1 :UInt64;
  commit @2 :UInt32;
  previous @3 :Data;
  sourcePosition @4 :Data;
  commitTime @5 :Int64;
  totalBytes @6 :UInt64;
  totalChanges @7 :UInt64;
  oldestOpen @8 :UInt64;
  stamp @9 :UInt64;
}

struct TableLoad {
  attempt @0 :UInt64;
  inOneSnapshot @1 :Bool;
  lane @2 :UInt64;
  steps @3 :UInt64;
  begun @4 :Bool;
  resumeToken @5 :Data;
  firstUnseen @6 :UInt64;
  open @7 :List(UInt64);
  manySnapshots @8 :Bool;
  anchor @9 :Data;
  hasAllRows @10 :Bool;
  mergeFrom @11 :UInt64;
  rows @12 :UInt64;
  rowsExpected @13 :UInt64;
  group @14 :UInt64;
  keepFrom @15 :UInt64;
  setbacks @16 :UInt32;
}
