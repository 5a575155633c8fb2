# What travels over a link. relay/net/message.h says what the fields mean.
@0xd3b1f6a24c7e9185;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("fanlog::wire::link");

struct Message {
  protocol @0 :UInt16;
  session @1 :UInt64;
  topologyVersion @2 :UInt64;
  stream @3 :Text;
  union {
    ping @4 :Void;
    hello @5 :Void;
    reset @6 :Void;
    document @7 :Data;
    offer @8 :Offer;
    pull @9 :Pull;
    cancel @10 :UInt64;
    credit @11 :Credit;
    chunk @12 :Chunk;
    refusal @13 :Refusal;
    progress @14 :Progress;
    reports @15 :List(PassedReport);
    request @16 :Request;
    reply @17 :Reply;
    proxied @19 :ProxiedRequest;
    copies @20 :List(Copy);
    keep @21 :Keep;
    checkpointCopy @22 :CheckpointCopy;
    recall @23 :Recall;
    recalled @24 :Recalled;
    checkpointHeld @29 :CheckpointHeld;
    proposalChunk @30 :ProposalChunk;
    proposalAck @31 :ProposalAck;
  }
  reversed @18 :Bool;
  revision @25 :UInt16;
  # These two belong to `ping`, and the third to `reports`.
  roundTripMilliseconds @26 :UInt32;
  isUnasked @27 :Bool;
  lateByMilliseconds @28 :UInt32;
}

struct Offer {
  epoch @0 :UInt64;
  commitTime @1 :Int64;
  settledVersion @2 :UInt64;
  settledFrom @3 :UInt64;
  lanes @4 :List(Lane);
  epochFirst @5 :UInt64;
  proof @6 :Proof;

  struct Proof {
    frame @0 :UInt64;
    report @1 :UInt32;
    millisecondsAfterReport @2 :Int32;
  }

  struct Lane {
    id @0 :UInt64;
    first @1 :UInt64;
    next @2 :UInt64;
    abandoned @3 :Bool;
    # A node of 0.1.0 knows only this start, so no frame from here on is in a format that it cannot read.
    start @4 :UInt64;
    # A node that reads every format starts this many frames earlier.
    framesBeforeStart @5 :UInt64;
  }
}

struct Pull {
  lane @0 :UInt64;
  id @1 :UInt64;
  from @2 :UInt64;
  fromOldest @3 :Bool;
  partial @4 :Bool;
  window @5 :UInt64;
  heldBytes @6 :UInt32;
  heldOf @7 :UInt32;
  wideWindow @8 :UInt64;
}

struct Credit {
  lane @0 :UInt64;
  pull @1 :UInt64;
  consumed @2 :UInt64;
}

# The bytes follow as a message part of their own.
struct Chunk {
  lane @0 :UInt64;
  pull @1 :UInt64;
  frameSize @2 :UInt32;
  offset @3 :UInt32;
  wantsCredit @4 :Bool;
}

struct Refusal {
  lane @0 :UInt64;
  pull @1 :UInt64;
  frame @2 :UInt64;
  reason @3 :UInt16;
}

struct Progress {
  epoch @0 :UInt64;
  movedOn @1 :Bool;
  lanes @2 :List(Lane);
  keepFrom @3 :UInt64;

  struct Lane {
    id @0 :UInt64;
    synced @1 :UInt64;
    done @2 :Bool;
  }
}

struct Copy {
  node @0 :Text;
  epoch @1 :UInt64;
  synced @2 :UInt64;
}

struct Keep {
  from @0 :UInt64;
}

struct CheckpointCopy {
  frame @0 :UInt64;
  bytes @1 :Data;
  digest @2 :UInt64;
  size @3 :UInt64;
  offset @4 :UInt64;
}

struct CheckpointHeld {
  digest @0 :UInt64;
  bytes @1 :UInt64;
}

struct ProposalChunk {
  sink @0 :Text;
  run @1 :UInt64;
  first @2 :UInt64;
  offset @3 :UInt64;
  bytes @4 :Data;
}

struct ProposalAck {
  sink @0 :Text;
  run @1 :UInt64;
  released @2 :UInt64;
  next @3 :UInt64;
  isFull @4 :Bool;
}

struct Recall {
  wantsFrames @0 :Bool;
  from @1 :UInt64;
  mostBytes @2 :UInt64;
}

struct Recalled {
  request @0 :Recall;
  epoch @1 :UInt64;
  first @2 :UInt64;
  next @3 :UInt64;
  sourcePosition @4 :Data;
  checkpointCopy @5 :CheckpointCopy;
  frames @6 :List(Data);
}

struct Report {
  name @0 :Text;
  stream @1 :Text;
  parent @2 :Text;
  topologyVersion @3 :UInt64;
  received @4 :UInt64;
  queueBytes @5 :UInt64;
  changesPerSecond @6 :Float64;
  silentSeconds @7 :Float64;

  state @8 :UInt16;
  error @9 :Text;
  appliedTopology @10 :UInt64;
  epoch @11 :UInt64;
  position @12 :UInt64;
  totalBytes @13 :UInt64;
  totalChanges @14 :UInt64;
  commitTime @15 :Int64;
  lagSeconds @16 :Float64;
  sourceBacklogBytes @17 :UInt64;
  joinRequest @18 :UInt64;
  loadRequests @19 :List(LoadRequest);
  lanes @20 :List(Lane);
  tablesLoading @21 :UInt32;
  rowsLoaded @22 :UInt64;
  rowsExpected @23 :UInt64;
  commit @24 :UInt32;
  warnings @25 :List(Text);
  conflicts @26 :UInt64;
  outOfSync @27 :List(Text);
  audit @28 :Data;
  receivedEpoch @29 :UInt64;
  holdsCommits @30 :Bool;
  copyWaitSeconds @31 :Float64;
  copyWaitNodes @32 :List(Text);
  obeyedVersion @33 :UInt64;
  hasStandby @34 :Bool;
  receivedCommitTime @35 :Int64;
  waitingSeconds @36 :Float64;
  queueLimitBytes @37 :UInt64;
  auditedAt @38 :Int64;
  auditDueBy @39 :Int64;
  loads @40 :List(TableProgress);
  retainedLog @41 :RetainedLog;
  receivedPerSecond @42 :Float64;
  frameFormat @43 :UInt8;
  commonFormat @44 :UInt8;
  # A relay passes on only the fields that it knows, so later releases put here what must reach the origin through it.
  extension @45 :Data;
  troubles @46 :List(Trouble);
  freshness @47 :Freshness;
  loadingNames @48 :List(Text);
  apply @49 :ApplyActivity;  # null while there is nothing to say
  writes @50 :Writes;  # the same

  struct Writes {
    newest @0 :UInt64;
    settled @1 :UInt64;
    oldestSeconds @2 :Float32;
    lookedFrom @3 :UInt64;
    blockRequests @4 :List(BlockRequest);
    refused @5 :List(RefusedCount);
  }

  struct BlockRequest {
    sequence @0 :Text;
    attempt @1 :UInt64;
    count @2 :UInt64;
  }

  struct RefusedCount {
    sink @0 :Text;
    count @1 :UInt64;
  }

  # An age that is not known is negative.
  struct Freshness {
    queueAge @0 :Float32 = -1;
    copyAge @1 :Float32 = -1;
    queueQuietSeconds @2 :Float32;
    copyQuietSeconds @3 :Float32;
    reportAge @4 :Float32;
  }

  struct Trouble {
    activity @0 :UInt8;
    subject @1 :Text;
    severity @2 :UInt8;
    cause @3 :Text;
    remedy @4 :Text;
    seconds @5 :Float32;
  }

  struct ApplyActivity {
    step @0 :Text;
    table @1 :Text;
    seconds @2 :Float32;
    lock @3 :Text;  # null unless it waits for one
    lockSeconds @4 :Float32;
    holders @5 :List(LockHolder);
    tables @6 :List(TableWork);
  }

  struct LockHolder {
    pid @0 :UInt32;
    role @1 :Text;
    application @2 :Text;
    transactionSeconds @3 :Float32;  # negative if it is not known
  }

  struct TableWork {
    table @0 :Text;
    changes @1 :UInt64;
    applyMicroseconds @2 :UInt64;
    changesPerSecond @3 :Float32;
    busy @4 :Float32;
  }

  struct TableProgress {
    table @0 :UInt64;
    rowsLoaded @1 :UInt64;
    rowsExpected @2 :UInt64;
  }

  struct RetainedLog {
    bytes @0 :UInt64;
    isLimited @1 :Bool;
    roomBytes @2 :UInt64;
  }

  struct LoadRequest {
    table @0 :UInt64;
    attempt @1 :UInt64;
    resumeToken @2 :Data;
    inOneSnapshot @3 :Bool;
    takesBinary @4 :Bool;
  }

  struct Lane {
    id @0 :UInt64;
    applied @1 :UInt64;
  }
}

struct PassedReport {
  report @0 :Report;
  stamp @1 :Int64;
  urgent @2 :Bool;
}

struct Request {
  kind @0 :UInt16;
  id @1 :UInt64;
  document @2 :Data;
  sink @3 :Text;
  tables @4 :List(Text);
  sinks @5 :List(Text);
  repair @6 :Bool;
  epoch @7 :UInt64;
  frame @8 :UInt64;
  commit @9 :UInt32;
  after @10 :UInt64;
  offset @11 :UInt64;
  length @12 :UInt64;
  writes @13 :List(UInt64);
}

struct ProxiedRequest {
  node @0 :Text;
  id @1 :UInt64;
  ticket @2 :UInt64;
  isAnswer @3 :Bool;
  contents @4 :Data;
  signature @5 :Data;
}

struct Reply {
  error @0 :Text;
  pending @1 :Bool;
  reports @2 :List(Report);
  document @3 :Data;
  epoch @4 :UInt64;
  frame @5 :UInt64;
  lines @6 :List(Text);
  event @7 :Data;
  history @8 :Data;
  totalBytes @9 :UInt64;
}
