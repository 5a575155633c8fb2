@0xcca171e25e23cbc2;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("fanlog::wire");

# See scheme/type.h, scheme/definition.h and scheme/event.h for what the fields mean.

struct SourceDialect {
  kind @0 :UInt16;
  defaultSchema @1 :Text = "public";
}

struct TypeDetails {
  bits @0 :UInt8;  # 0: absent
  isUnsigned @1 :Bool;
  length @2 :Int64 = -1;  # -1: absent
  maxBytes @3 :Int64 = -1;  # -1: absent
  precision @4 :UInt16;  # 0: absent
  hasScale @5 :Bool;
  scale @6 :Int16;
  hasExtendedValues @7 :Bool;
  isArray @8 :Bool;
  element @9 :UInt16;
  mayBeComposite @10 :Bool;
  hasByteCharacters @11 :Bool;
}

struct Column {
  id @0 :UInt32;
  sourceId @1 :UInt64;
  name @2 :Text;
  formerNames @3 :List(Text);
  type @4 :Text;
  kind @5 :UInt16;
  order @6 :UInt16;
  notNull @7 :Bool;
  sent @8 :Bool;
  missingValue @9 :Data;  # absent: NULL
  textForm @10 :Text;
  labels @11 :List(Text);
  encoding @12 :Encoding;
  details @13 :TypeDetails;  # absent: written by version 0.1.0
  defaultKind @14 :UInt16;
  defaultValue @15 :Data;
  possibleSources @16 :List(Text);
  sequence @17 :Text;

  enum Encoding {
    text @0;
    binary @1;
  }
}

struct Index {
  name @0 :Text;
  columns @1 :List(UInt32);
  unique @2 :Bool;
}

struct ForeignKey {
  name @0 :Text;
  columns @1 :List(UInt32);
  parent @2 :UInt64;
  parentColumns @3 :List(UInt32);
}

struct CascadingKey {
  key @0 :ForeignKey;
  onDelete @1 :UInt8;
  onUpdate @2 :UInt8;
  matches @3 :List(UInt8);
}

struct TableName {
  schema @0 :Text;
  name @1 :Text;
}

struct Table {
  id @0 :UInt64;
  sourceId @1 :UInt64;
  name @2 :TableName;
  formerNames @3 :List(TableName);
  columns @4 :List(Column);
  key @5 :List(UInt32);
  indexes @6 :List(Index);
  holdsRows @7 :Bool;
  logsOldRows @8 :Bool;
  partitionOf @9 :UInt64;
  formerAncestors @10 :List(TableName);
  foreignKeys @11 :List(ForeignKey);
  cascadingKeys @12 :List(CascadingKey);
}

struct Definition {
  key @0 :Text;
  native @1 :Data;
  table @2 :Table;  # absent: not a table
  dialect @3 :SourceDialect;
}

struct CatalogChange {
  defined @0 :List(Definition);
  dropped @1 :List(Text);
  born @2 :List(UInt64);
  rewritten @3 :List(UInt64);
  whole @4 :Bool;
}

struct SequenceValue {
  key @0 :Text;
  value @1 :Int64;
  called @2 :Bool;
}

struct Receipt {
  sink @0 :Text;
  number @1 :UInt64;
  chain @2 :UInt64;
  refused @3 :List(UInt64);
}

struct SequenceBlock {
  sink @0 :Text;
  sequence @1 :Text;
  attempt @2 :UInt64;
  first @3 :Int64;
  last @4 :Int64;
  increment @5 :Int64;
  failure @6 :Text;
}

struct Event {
  union {
    epochStart :group {
      forkEpoch @0 :UInt64;
      forkFrame @1 :UInt64;
      forkCommit @2 :UInt32;
      signingKey @3 :Data;
      sourceIdentity @4 :Data;
      sourceIds @43 :Data;
      dialect @44 :SourceDialect;
    }
    schemeChange :group {
      change @5 :CatalogChange;
      stale @6 :List(UInt64);
      marksCatalogFresh @7 :Bool;
      marksCatalogStale @8 :Bool;
      maskKeyId @49 :Data;
      unmaskedChange @50 :Data;
    }
    activation @9 :Data;
    fullScheme :group {
      catalog @10 :CatalogChange;
      document @11 :Data;
      isReload @12 :Bool;
      adoption @25 :UInt64;
    }
    tableReload @13 :List(UInt64);
    sequenceValues @14 :List(SequenceValue);
    loadStep :group {
      table @15 :UInt64;
      attempts @16 :List(UInt64);
      index @17 :UInt64;
      firstUnseen @18 :UInt64;
      open @19 :List(UInt64);
      anchor @20 :Data;
      resumeToken @21 :Data;
      rowsExpected @22 :UInt64;
      endsTable @23 :Bool;
      failure @24 :Text;
      rowsExpectedByAttempt @47 :List(UInt64);
      laneTables @48 :List(UInt64);
    }
    auditOrder :group {
      id @26 :UInt64;
      tables @27 :List(UInt64);
      repair @28 :Bool;
    }
    auditPoint :group {
      id @29 :UInt64;
      table @30 :UInt64;
      attempts @31 :List(UInt64);
    }
    auditResult :group {
      point @32 :UInt64;
      table @33 :UInt64;
      firstUnseen @34 :UInt64;
      open @35 :List(UInt64);
      digests @36 :List(UInt64);
      rows @37 :Data;
      tooManyRows @38 :Bool;
      failure @39 :Text;
    }
    skipOrder :group {
      epoch @40 :UInt64;
      frame @41 :UInt64;
      commit @42 :UInt32;
    }
    receipts :group {
      receipts @51 :List(Receipt);
      blocks @52 :List(SequenceBlock);
    }
  }
  # These two belong to an activation. They lie outside the union, where a node of 0.1.0 passes over them.
  amendedVersion @45 :UInt64;
  removedNodes @46 :List(Text);
}
