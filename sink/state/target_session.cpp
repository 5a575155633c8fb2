#include "sink/state/target_session.h"

#include <utility>

#include "support/formats.h"
#include "support/runtime/runtime.h"

namespace fanlog {
namespace {

const std::string kFormatRecord = "format";
const std::string kProgressRecord = "progress";

}  // namespace

TargetRecords TargetSession::read_records() {
  TargetRecords records = target_->records();
  if (!records.contains(kProgressRecord)) return {};
  if (records[kFormatRecord] != std::to_string(kTargetFormat)) {
    throw Error("a later version of Fanlog wrote this target: run that version");
  }
  progress_record_ = records[kProgressRecord];
  progress_ = committed_progress_ = decode_progress(*progress_record_);
  return records;
}

Target& TargetSession::begin() {
  if (!std::exchange(in_transaction_, true)) target_->begin();
  return *target_;
}

void TargetSession::set_progress(Progress progress) {
  progress_ = std::move(progress);
  progress_changed_ = true;
}

void TargetSession::write_format() { begin().put_record(kFormatRecord, std::to_string(kTargetFormat)); }

void TargetSession::commit() {
  if (!std::exchange(progress_changed_, false) && !in_transaction_) return;
  if (progress_) {
    progress_->stamp = runtime().random_id();
    const std::string record = encode_progress(*progress_);
    begin().replace_record(kProgressRecord, std::exchange(progress_record_, record), record);
  }
  in_transaction_ = false;
  target_->commit();
  committed_progress_ = progress_.value_or(Progress());
  unflushed_ = true;
}

void TargetSession::commit_with(SideWork& side, Progress progress) {
  FANLOG_ASSERT(!progress_changed_);
  commit_front_with(side, std::move(progress));
  progress_ = committed_progress_;
}

void TargetSession::commit_front_with(SideWork& side, Progress progress) {
  FANLOG_ASSERT(!in_transaction_);
  progress.stamp = runtime().random_id();
  const std::string record = encode_progress(progress);
  side.commit(kProgressRecord, std::exchange(progress_record_, record).value(), record);
  committed_progress_ = std::move(progress);
  unflushed_ = true;
}

bool TargetSession::try_commit(std::span<const TableChanges> batch) {
  FANLOG_ASSERT(!in_transaction_);
  StoredRows* rows = target_->stored_rows();
  if (rows == nullptr || !progress_changed_ || !progress_record_) return false;
  progress_->stamp = runtime().random_id();
  std::string record = encode_progress(*progress_);
  if (!rows->try_commit(batch, kProgressRecord, *progress_record_, record)) return false;
  progress_record_ = std::move(record);
  committed_progress_ = *progress_;
  progress_changed_ = false;
  unflushed_ = true;
  return true;
}

void TargetSession::flush() {
  FANLOG_ASSERT(!in_transaction_);
  if (std::exchange(unflushed_, false)) target_->flush();
}

void TargetSession::flush_earlier() {
  FANLOG_ASSERT(!in_transaction_);
  if (unflushed_) target_->flush_earlier();
}

}  // namespace fanlog
