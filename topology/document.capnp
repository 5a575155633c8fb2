@0xc210a5fe1a2e6de9;
$import "/capnp/c++.capnp".namespace("fanlog::stored");

# The body of a topology document. See topology.h for what the fields mean.
struct TopologyBody {
  version @0 :UInt64;
  nodes @1 :List(Node);
  operatorKey @2 :Data;  # empty if unknown, like a node's key

  struct Node {
    name @0 :Text;
    role @1 :UInt16;
    host @2 :Text;  # empty if the node has no address
    port @3 :UInt16;
    parents @4 :List(Parents);
    formerParents @5 :List(Parents);
    rules @6 :Rules;
    offlineOkSeconds @7 :Int64;
    key @8 :Data;
    formerKeys @9 :List(Data);
    maxQueueBytes @10 :UInt64;
    blocks @11 :Bool;
    linear @12 :Bool;
    keepSeconds @13 :Int64;
    archive @14 :Text;
    haltsOnConflict @15 :Bool;
    auditEverySeconds @16 :Int64;
    auditRepairs @17 :Bool;
    seal @18 :Bool;
    zstd @19 :Bool;
    maxRate @20 :UInt64;
    delaySeconds @21 :Int64;
    pause @22 :Pause;  # null if it is not paused
    spareAddresses @23 :List(Address);
    copies @24 :UInt32 = 1;
    predecessors @25 :List(Predecessor);
    pauseOrderedAt @26 :Int64;  # of the last pause or resume, in microseconds since 1970
    maxBundleDelayMilliseconds @27 :UInt32 = 1000;
    stallAfterSeconds @28 :Int64 = 15;
    keepConflictsSeconds @29 :Int64 = 2592000;
    maxConflictBytes @30 :UInt64 = 67108864;
    applyConnections @31 :UInt32;  # 0 if the sink chooses
  }

  struct Address {
    host @0 :Text;
    port @1 :UInt16;
  }

  struct Pause {
    union {
      atOnce @0 :Void;
      time @1 :Int64;
      position :group {
        epoch @2 :UInt64;
        frame @3 :UInt64;
        commit @4 :UInt32;
      }
    }
  }

  struct Predecessor {
    name @0 :Text;
    keys @1 :List(Data);
    endEpoch @2 :UInt64;
    forced @3 :Bool;
  }

  struct Parents {
    stream @0 :Text;
    names @1 :List(Text);
  }

  struct Rules {
    tables @0 :List(Text);
    exclude @1 :List(Text);
    tableRules @2 :List(TableRule);
    renameSchemas @3 :List(Rename);
    privileges @4 :Bool;
    feed @5 :Bool;
    columnForm @6 :UInt8;
    writes @7 :List(Text);
    copyWins @8 :Bool;
    readOnly @9 :Bool;
  }

  struct TableRule {
    table @0 :Text;
    rename @1 :Text;
    where @2 :Text;
    excludeColumns @3 :List(Text);
    renameColumns @4 :List(Rename);
    masks @5 :List(Mask);
    followTable @6 :Text;
    followColumns @7 :List(Text);
    columnForms @8 :List(ColumnForm);
    unfit @9 :List(Mask);
    counters @10 :List(Text);
  }

  struct ColumnForm {
    column @0 :Text;
    form @1 :UInt8;
  }

  struct Mask {
    column @0 :Text;
    kind @1 :UInt8;
    value @2 :Text;
  }

  struct Rename {
    from @0 :Text;
    to @1 :Text;
  }
}
