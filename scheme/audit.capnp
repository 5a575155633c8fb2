@0x8430d40d88557201;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("fanlog::wire");

# See scheme/audit.h for what the fields mean.

struct AuditReport {
  outcomes @0 :List(Outcome);
  requests @1 :List(Request);
  orderedAt @2 :UInt64;

  struct Request {
    table @0 :UInt64;
    attempt @1 :UInt64;
    rangeCount @2 :UInt32;
    ranges @3 :List(UInt32);
    wantsGenerated @4 :Bool;
  }

  struct Finding {
    table @0 :Text;
    verdict @1 :UInt16;
    summary @2 :Text;
    rows @3 :List(Text);
  }

  struct Outcome {
    id @0 :UInt64;
    done @1 :Bool;
    tables @2 :UInt32;
    tablesDone @3 :UInt32;
    tablesUnequal @4 :UInt32;
    rows @5 :UInt64;
    bytes @6 :UInt64;
    findings @7 :List(Finding);
    endedAt @8 :Int64;
  }
}
