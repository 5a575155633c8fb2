#include "scheme/event.h"

#include <algorithm>

#include "scheme/capnp_bytes.h"
#include "scheme/event.capnp.h"

namespace fanlog {
namespace {

constexpr size_t kMaxEventBytes = size_t{1} << 30U;

void write_dialect(wire::SourceDialect::Builder out, const SourceDialect& dialect) {
  out.setKind(static_cast<uint16_t>(dialect.kind));
  out.setDefaultSchema(as_text(dialect.default_schema));
}

SourceDialect read_dialect(wire::SourceDialect::Reader in) {
  return {.kind = static_cast<SourceKind>(in.getKind()), .default_schema = to_string(in.getDefaultSchema())};
}

void write_details(wire::TypeDetails::Builder out, const TypeDetails& details) {
  out.setBits(details.bits.value_or(0));
  out.setIsUnsigned(details.is_unsigned);
  if (details.length) out.setLength(*details.length);
  if (details.max_bytes) out.setMaxBytes(*details.max_bytes);
  out.setPrecision(details.precision.value_or(0));
  out.setHasScale(details.scale.has_value());
  out.setScale(details.scale.value_or(0));
  out.setHasExtendedValues(details.has_extended_values);
  out.setIsArray(details.is_array);
  out.setElement(static_cast<uint16_t>(details.element));
  out.setMayBeComposite(details.may_be_composite);
  out.setHasByteCharacters(details.has_byte_characters);
}

TypeDetails read_details(wire::TypeDetails::Reader in) {
  TypeDetails details{.is_unsigned = in.getIsUnsigned(),
                      .has_extended_values = in.getHasExtendedValues(),
                      .is_array = in.getIsArray(),
                      .element = static_cast<ValueKind>(in.getElement()),
                      .may_be_composite = in.getMayBeComposite(),
                      .has_byte_characters = in.getHasByteCharacters()};
  if (in.getBits() != 0) details.bits = in.getBits();
  if (in.getLength() >= 0) details.length = static_cast<uint32_t>(in.getLength());
  if (in.getMaxBytes() >= 0) details.max_bytes = static_cast<uint32_t>(in.getMaxBytes());
  if (in.getPrecision() != 0) details.precision = in.getPrecision();
  if (in.getHasScale()) details.scale = in.getScale();
  return details;
}

void write_column(wire::Column::Builder out, const Column& column) {
  out.setId(column.id);
  out.setSourceId(column.source_id);
  out.setName(as_text(column.name));
  write_texts(out.initFormerNames(column.former_names.size()), column.former_names);
  out.setType(as_text(column.type));
  out.setKind(static_cast<uint16_t>(column.kind));
  write_details(out.initDetails(), column.details);
  out.setOrder(static_cast<uint16_t>(column.order));
  out.setNotNull(column.not_null);
  out.setSent(column.sent);
  if (column.missing_value) out.setMissingValue(as_data(*column.missing_value));
  if (!column.sequence.empty()) out.setSequence(as_text(column.sequence));
  out.setTextForm(as_text(column.text_form));
  write_texts(out.initLabels(column.labels.size()), column.labels);
  out.setDefaultKind(static_cast<uint16_t>(column.default_kind));
  if (!column.default_value.empty()) out.setDefaultValue(as_data(column.default_value));
  if (column.possible_sources.empty()) return;
  write_texts(out.initPossibleSources(column.possible_sources.size()), column.possible_sources);
}

Column read_column(wire::Column::Reader in) {
  if (in.getEncoding() != wire::Column::Encoding::TEXT) {
    throw Error(Remedy("Upgrade it"), "column {} is not sent as text, and this program reads nothing else",
                in.getName().cStr());
  }
  Column column{.id = ColumnId(in.getId()),
                .source_id = in.getSourceId(),
                .name = to_string(in.getName()),
                .former_names = read_texts(in.getFormerNames()),
                .type = to_string(in.getType()),
                .kind = static_cast<ValueKind>(in.getKind()),
                .order = static_cast<TextOrder>(in.getOrder()),
                .not_null = in.getNotNull(),
                .sent = in.getSent(),
                .text_form = to_string(in.getTextForm()),
                .labels = read_texts(in.getLabels()),
                .default_kind = static_cast<DefaultKind>(in.getDefaultKind()),
                .default_value = to_string(in.getDefaultValue()),
                .possible_sources = read_texts(in.getPossibleSources())};
  // Only version 0.1.0 leaves the details out, and its only source is PostgreSQL.
  column.details = in.hasDetails() ? read_details(in.getDetails()) : details_of_postgres_type(column.type, column.kind);
  column.sequence = to_string(in.getSequence());
  if (in.hasMissingValue()) column.missing_value = to_string(in.getMissingValue());
  return column;
}

void write_index(wire::Index::Builder out, const Index& index) {
  out.setName(as_text(index.name));
  out.setColumns(as_list(index.columns));
  out.setUnique(index.unique);
}

Index read_index(wire::Index::Reader in) {
  return {
      .name = to_string(in.getName()), .columns = read_numbers<ColumnId>(in.getColumns()), .unique = in.getUnique()};
}

void write_foreign_key(wire::ForeignKey::Builder out, const ForeignKey& key) {
  out.setName(as_text(key.name));
  out.setColumns(as_list(key.columns));
  out.setParent(key.parent);
  out.setParentColumns(as_list(key.parent_columns));
}

ForeignKey read_foreign_key(wire::ForeignKey::Reader in) {
  return {.name = to_string(in.getName()),
          .columns = read_numbers<ColumnId>(in.getColumns()),
          .parent = TableId(in.getParent()),
          .parent_columns = read_numbers<ColumnId>(in.getParentColumns())};
}

void write_cascading_key(wire::CascadingKey::Builder out, const CascadingKey& cascading) {
  write_foreign_key(out.initKey(), cascading.key);
  out.setOnDelete(static_cast<uint8_t>(cascading.on_delete));
  out.setOnUpdate(static_cast<uint8_t>(cascading.on_update));
  auto matches = out.initMatches(cascading.matches.size());
  for (unsigned i = 0; i < matches.size(); ++i) matches.set(i, static_cast<uint8_t>(cascading.matches[i]));
}

CascadingKey read_cascading_key(wire::CascadingKey::Reader in) {
  return {.key = read_foreign_key(in.getKey()),
          .on_delete = static_cast<ReferentialAction>(in.getOnDelete()),
          .on_update = static_cast<ReferentialAction>(in.getOnUpdate()),
          .matches = read_numbers<KeyMatch>(in.getMatches())};
}

void write_name(wire::TableName::Builder out, const TableName& name) {
  out.setSchema(as_text(name.schema));
  out.setName(as_text(name.name));
}

TableName read_name(wire::TableName::Reader in) { return {to_string(in.getSchema()), to_string(in.getName())}; }

void write_table(wire::Table::Builder out, const Table& table) {
  out.setId(table.id);
  out.setSourceId(table.source_id);
  write_name(out.initName(), table.name);
  write_list(out.initFormerNames(table.former_names.size()), table.former_names, write_name);
  write_list(out.initColumns(table.columns.size()), table.columns, write_column);
  out.setKey(as_list(table.key));
  write_list(out.initIndexes(table.indexes.size()), table.indexes, write_index);
  out.setHoldsRows(table.holds_rows);
  out.setLogsOldRows(table.logs_old_rows);
  out.setPartitionOf(table.partition_of);
  write_list(out.initFormerAncestors(table.former_ancestors.size()), table.former_ancestors, write_name);
  write_list(out.initForeignKeys(table.foreign_keys.size()), table.foreign_keys, write_foreign_key);
  if (table.cascading_keys.empty()) return;
  write_list(out.initCascadingKeys(table.cascading_keys.size()), table.cascading_keys, write_cascading_key);
}

Table read_table(wire::Table::Reader in) {
  return {.id = TableId(in.getId()),
          .source_id = in.getSourceId(),
          .name = read_name(in.getName()),
          .former_names = read_list(in.getFormerNames(), read_name),
          .columns = read_list(in.getColumns(), read_column),
          .key = read_numbers<ColumnId>(in.getKey()),
          .indexes = read_list(in.getIndexes(), read_index),
          .holds_rows = in.getHoldsRows(),
          .logs_old_rows = in.getLogsOldRows(),
          .partition_of = TableId(in.getPartitionOf()),
          .former_ancestors = read_list(in.getFormerAncestors(), read_name),
          .foreign_keys = read_list(in.getForeignKeys(), read_foreign_key),
          .cascading_keys = read_list(in.getCascadingKeys(), read_cascading_key)};
}

void write_definition(wire::Definition::Builder out, const Definition& definition) {
  out.setKey(as_text(definition.key));
  out.setNative(as_data(definition.native));
  if (definition.table) write_table(out.initTable(), *definition.table);
  write_dialect(out.initDialect(), definition.dialect);
}

Definition read_definition(wire::Definition::Reader in) {
  Definition definition{
      .key = to_string(in.getKey()), .native = to_string(in.getNative()), .dialect = read_dialect(in.getDialect())};
  if (in.hasTable()) definition.table = read_table(in.getTable());
  return definition;
}

void write_change(wire::CatalogChange::Builder out, const CatalogChange& change) {
  write_list(out.initDefined(change.defined.size()), change.defined, write_definition);
  write_texts(out.initDropped(change.dropped.size()), change.dropped);
  out.setBorn(as_list(change.born));
  out.setRewritten(as_list(change.rewritten));
  out.setWhole(change.whole);
}

CatalogChange read_change(wire::CatalogChange::Reader in) {
  return {.defined = read_list(in.getDefined(), read_definition),
          .dropped = read_texts(in.getDropped()),
          .born = read_numbers<TableId>(in.getBorn()),
          .rewritten = read_numbers<TableId>(in.getRewritten()),
          .whole = in.getWhole()};
}

void write(wire::Event::Builder event, const EpochStart& start) {
  auto out = event.initEpochStart();
  out.setForkEpoch(start.fork.epoch);
  out.setForkFrame(start.fork.frame);
  out.setForkCommit(start.fork.commit);
  out.setSigningKey(as_data(view(start.signing_key.bytes)));
  out.setSourceIdentity(as_data(start.source_identity));
  out.setSourceIds(as_data(start.source_ids));
  write_dialect(out.initDialect(), start.dialect);
}

EpochStart read(wire::Event::EpochStart::Reader in) {
  return {.fork = {Epoch(in.getForkEpoch()), FrameNumber(in.getForkFrame()), in.getForkCommit()},
          .signing_key = {to_bytes32(view(in.getSigningKey()))},
          .source_identity = to_string(in.getSourceIdentity()),
          .source_ids = to_string(in.getSourceIds()),
          .dialect = read_dialect(in.getDialect())};
}

void write(wire::Event::Builder event, const SchemeChange& scheme) {
  auto out = event.initSchemeChange();
  write_change(out.initChange(), scheme.change);
  out.setStale(as_list(scheme.stale));
  out.setMarksCatalogFresh(scheme.marks_catalog_fresh);
  out.setMarksCatalogStale(scheme.marks_catalog_stale);
  if (!scheme.mask_key_id.empty()) out.setMaskKeyId(as_data(scheme.mask_key_id));
  if (!scheme.unmasked_change.empty()) out.setUnmaskedChange(as_data(scheme.unmasked_change));
}

SchemeChange read(wire::Event::SchemeChange::Reader in) {
  return {.change = read_change(in.getChange()),
          .stale = read_numbers<TableId>(in.getStale()),
          .marks_catalog_fresh = in.getMarksCatalogFresh(),
          .marks_catalog_stale = in.getMarksCatalogStale(),
          .mask_key_id = to_string(in.getMaskKeyId()),
          .unmasked_change = to_string(in.getUnmaskedChange())};
}

void write(wire::Event::Builder event, const Activation& activation) {
  event.setActivation(as_data(activation.document));
  event.setAmendedVersion(activation.amended_version);
  write_texts(event.initRemovedNodes(activation.removed_nodes.size()), activation.removed_nodes);
}

void write(wire::Event::Builder event, const FullScheme& full_scheme) {
  auto out = event.initFullScheme();
  write_change(out.initCatalog(), full_scheme.catalog);
  out.setDocument(as_data(full_scheme.document));
  out.setIsReload(full_scheme.is_reload);
  out.setAdoption(full_scheme.adoption);
}

FullScheme read(wire::Event::FullScheme::Reader in) {
  return {.catalog = read_change(in.getCatalog()),
          .document = to_string(in.getDocument()),
          .is_reload = in.getIsReload(),
          .adoption = in.getAdoption()};
}

void write(wire::Event::Builder event, const TableReload& reload) { event.setTableReload(as_list(reload.tables)); }

void write(wire::Event::Builder event, const SequenceValues& sequences) {
  write_list(event.initSequenceValues(sequences.values.size()), sequences.values,
             [](wire::SequenceValue::Builder out, const SequenceValue& sequence) {
               out.setKey(as_text(sequence.key));
               out.setValue(sequence.value);
               out.setCalled(sequence.called);
             });
}

SequenceValue read_sequence(wire::SequenceValue::Reader in) {
  return {.key = to_string(in.getKey()), .value = in.getValue(), .called = in.getCalled()};
}

void write(wire::Event::Builder event, const LoadStep& step) {
  auto out = event.initLoadStep();
  out.setTable(step.table);
  out.setAttempts(as_list(step.attempts));
  out.setIndex(step.index);
  out.setFirstUnseen(step.snapshot.first_unseen);
  out.setOpen(as_list(step.snapshot.open));
  out.setAnchor(as_data(step.anchor));
  out.setResumeToken(as_data(step.resume_token));
  out.setRowsExpected(step.rows_expected);
  out.setEndsTable(step.ends_table);
  out.setFailure(as_text(step.failure));
  if (!step.rows_expected_by_attempt.empty()) out.setRowsExpectedByAttempt(as_list(step.rows_expected_by_attempt));
  if (!step.lane_tables.empty()) out.setLaneTables(as_list(step.lane_tables));
}

LoadStep read(wire::Event::LoadStep::Reader in) {
  return {.table = TableId(in.getTable()),
          .attempts = read_numbers(in.getAttempts()),
          .index = in.getIndex(),
          .snapshot = {TransactionId(in.getFirstUnseen()), read_numbers<TransactionId>(in.getOpen())},
          .anchor = {to_string(in.getAnchor())},
          .resume_token = to_string(in.getResumeToken()),
          .rows_expected = in.getRowsExpected(),
          .ends_table = in.getEndsTable(),
          .failure = to_string(in.getFailure()),
          .rows_expected_by_attempt = read_numbers(in.getRowsExpectedByAttempt()),
          .lane_tables = read_numbers<TableId>(in.getLaneTables())};
}

void write(wire::Event::Builder event, const AuditOrder& order) {
  auto out = event.initAuditOrder();
  out.setId(order.id);
  out.setTables(as_list(order.tables));
  out.setRepair(order.repair);
}

AuditOrder read(wire::Event::AuditOrder::Reader in) {
  return {in.getId(), read_numbers<TableId>(in.getTables()), in.getRepair()};
}

void write(wire::Event::Builder event, const AuditPoint& point) {
  auto out = event.initAuditPoint();
  out.setId(point.id);
  out.setTable(point.table);
  out.setAttempts(as_list(point.attempts));
}

AuditPoint read(wire::Event::AuditPoint::Reader in) {
  return {in.getId(), TableId(in.getTable()), read_numbers(in.getAttempts())};
}

void write(wire::Event::Builder event, const AuditResult& result) {
  auto out = event.initAuditResult();
  out.setPoint(result.point);
  out.setTable(result.table);
  out.setFirstUnseen(result.snapshot.first_unseen);
  out.setOpen(as_list(result.snapshot.open));
  out.setDigests(as_list(result.digests));
  out.setRows(as_data(result.rows));
  out.setTooManyRows(result.too_many_rows);
  out.setFailure(as_text(result.failure));
}

AuditResult read(wire::Event::AuditResult::Reader in) {
  return {.point = in.getPoint(),
          .table = TableId(in.getTable()),
          .snapshot = {TransactionId(in.getFirstUnseen()), read_numbers<TransactionId>(in.getOpen())},
          .digests = read_numbers(in.getDigests()),
          .rows = to_string(in.getRows()),
          .too_many_rows = in.getTooManyRows(),
          .failure = to_string(in.getFailure())};
}

void write(wire::Event::Builder event, const SkipOrder& order) {
  auto out = event.initSkipOrder();
  out.setEpoch(order.position.epoch);
  out.setFrame(order.position.frame);
  out.setCommit(order.position.commit);
}

SkipOrder read(wire::Event::SkipOrder::Reader in) {
  return {{Epoch(in.getEpoch()), FrameNumber(in.getFrame()), in.getCommit()}};
}

void write(wire::Event::Builder event, const Receipts& receipts) {
  auto out = event.initReceipts();
  write_list(out.initReceipts(receipts.receipts.size()), receipts.receipts, [](auto item, const Receipt& receipt) {
    item.setSink(as_text(receipt.sink));
    item.setNumber(receipt.id.number);
    item.setChain(receipt.id.chain);
    item.setRefused(as_list(receipt.refused));
  });
  write_list(out.initBlocks(receipts.blocks.size()), receipts.blocks, [](auto item, const SequenceBlock& block) {
    item.setSink(as_text(block.sink));
    item.setSequence(as_text(block.sequence));
    item.setAttempt(block.attempt);
    item.setFirst(block.first);
    item.setLast(block.last);
    item.setIncrement(block.increment);
    item.setFailure(as_text(block.failure));
  });
}

Receipt read_receipt(wire::Receipt::Reader in) {
  return {to_string(in.getSink()), {in.getNumber(), in.getChain()}, read_numbers(in.getRefused())};
}

SequenceBlock read_block(wire::SequenceBlock::Reader in) {
  return {.sink = to_string(in.getSink()),
          .sequence = to_string(in.getSequence()),
          .attempt = in.getAttempt(),
          .first = in.getFirst(),
          .last = in.getLast(),
          .increment = in.getIncrement(),
          .failure = to_string(in.getFailure())};
}

Receipts read(wire::Event::Receipts::Reader in) {
  return {read_list(in.getReceipts(), read_receipt), read_list(in.getBlocks(), read_block)};
}

Event read_event(wire::Event::Reader in) {
  switch (in.which()) {
    case wire::Event::EPOCH_START:
      return read(in.getEpochStart());
    case wire::Event::SCHEME_CHANGE:
      return read(in.getSchemeChange());
    case wire::Event::ACTIVATION:
      return Activation{to_string(in.getActivation()), in.getAmendedVersion(), read_texts(in.getRemovedNodes())};
    case wire::Event::FULL_SCHEME:
      return read(in.getFullScheme());
    case wire::Event::TABLE_RELOAD:
      return TableReload{read_numbers<TableId>(in.getTableReload())};
    case wire::Event::SEQUENCE_VALUES:
      return SequenceValues{read_list(in.getSequenceValues(), read_sequence)};
    case wire::Event::LOAD_STEP:
      return read(in.getLoadStep());
    case wire::Event::AUDIT_ORDER:
      return read(in.getAuditOrder());
    case wire::Event::AUDIT_POINT:
      return read(in.getAuditPoint());
    case wire::Event::AUDIT_RESULT:
      return read(in.getAuditResult());
    case wire::Event::SKIP_ORDER:
      return read(in.getSkipOrder());
    case wire::Event::RECEIPTS:
      return read(in.getReceipts());
  }
  throw Error(Remedy("Upgrade it"), "the stream holds an event that this program does not know");
}

}  // namespace

bool Snapshot::saw(TransactionId transaction) const {
  return transaction < first_unseen && !std::binary_search(open.begin(), open.end(), transaction);
}

std::string encode_event(const Event& event) {
  return write_message<wire::Event>(
      [&](wire::Event::Builder out) { std::visit([&](const auto& some) { write(out, some); }, event); });
}

Event decode_event(std::string_view bytes) { return read_message<wire::Event>(bytes, kMaxEventBytes, read_event); }

std::string encode_definition(const Definition& definition) {
  return write_message<wire::Definition>([&](wire::Definition::Builder out) { write_definition(out, definition); });
}

Definition decode_definition(std::string_view bytes) {
  return read_message<wire::Definition>(bytes, kMaxEventBytes, read_definition);
}

}  // namespace fanlog
