@0xf94f9f1c1ccdad38;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("fanlog::mysql::wire");

# See scheme/mysql/native_table.h for what the fields mean.

struct Name {
  schema @0 :Text;
  name @1 :Text;
}

struct Type {
  name @0 :Text;
  size @1 :Int64 = -1;  # -1: absent
  scale @2 :Int64 = -1;  # -1: absent
  isUnsigned @3 :Bool;
  isZerofill @4 :Bool;
  labels @5 :List(Text);
  hasDoubtfulLabels @6 :Bool;
  charset @7 :Text;
  collation @8 :Text;
}

struct Column {
  id @0 :UInt32;
  name @1 :Text;
  type @2 :Type;
  notNull @3 :Bool;
  defaultKind @4 :UInt16;
  defaultValue @5 :Data;
  defaultExpression @6 :Text;
  isStampedOnUpdate @7 :Bool;
  generated @8 :UInt8;
  generationExpression @9 :Text;
  isInvisible @10 :Bool;
  formerNames @11 :List(Text);
  possibleSources @12 :List(Text);
}

struct Index {
  name @0 :Text;
  kind @1 :UInt8;
  parts @2 :List(Part);
  isImplicit @3 :Bool;

  struct Part {
    column @0 :UInt32;
    prefix @1 :UInt32;
    isDescending @2 :Bool;
  }
}

struct ForeignKey {
  name @0 :Text;
  columns @1 :List(UInt32);
  parent @2 :Name;
  parentColumns @3 :List(Text);
  onDelete @4 :UInt8;
  onUpdate @5 :UInt8;
  hasRenamedParentColumn @6 :Bool;
}

struct Table {
  id @0 :UInt64;
  name @1 :Name;
  columns @2 :List(Column);
  indexes @3 :List(Index);
  foreignKeys @4 :List(ForeignKey);
  engine @5 :Text;
  collation @6 :Text;
  isSystemVersioned @7 :Bool;
  nextColumnId @8 :UInt32;
  formerNames @9 :List(Name);
  possibleNames @10 :List(Name);
  shadowOf @11 :Text;
  inheritedBelow @12 :UInt32;
}
