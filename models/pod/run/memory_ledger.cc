#include "models/pod/run/memory_ledger.h"

#include <fmt/format.h>

#include <utility>

#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kFreed = -2;
constexpr int kMostBuffers = 20'000'000;

}  // namespace

MemoryLedger::MemoryLedger(const Steps& steps, std::vector<Outcome::Row>& totals, RunObserver* observer)
    : steps_(steps), totals_(totals), observer_(observer), rows_(totals.size()) {}

int MemoryLedger::reserve(int row, int step) {
  if (buffers_.in_use() == kMostBuffers) {
    throw InputError(steps_.field_of(step),
                     fmt::format("the run passes the limit of {} buffers at once", format_count(kMostBuffers)),
                     "free what a repeat allocates");
  }
  const int buffer = buffers_.acquire();
  buffers_[buffer] = {row, step};
  if (const int name = steps_.all[step].name; name != kNone) {
    rows_[row].latest.resize(steps_.names, kNone);
    buffers_[buffer].earlier = std::exchange(rows_[row].latest[name], buffer);
  }
  return buffer;
}

void MemoryLedger::allocate(int id, Duration now) {
  Buffer& buffer = buffers_[id];
  Row& row = rows_[buffer.row];
  const Step& step = steps_.all[buffer.step];
  buffer.start = now;
  buffer.number = ++row.allocations;
  row.held += step.bytes;
  row.by_content[step.op->holds()] += step.bytes;
  if (row.held > kLargestSize) {
    throw InputError(steps_.field_of(buffer.step), "a device's memory passes the limit of 1 EiB",
                     "free what a repeat allocates");
  }
  if (Outcome::Row& total = totals_[buffer.row]; row.held > total.hbm_peak) {
    total.hbm_peak = row.held;
    total.at_peak = row.by_content;
    row.peak_number = buffer.number;
  }
  if (observer_ != nullptr) observer_->set_memory(now, buffer.row, row.held);
}

int MemoryLedger::claim(int row, int step) {
  if (rows_[row].latest.empty()) return kNone;
  int& latest = rows_[row].latest[steps_.all[step].freed];
  if (latest == kFreed) {
    throw InputError(steps_.field_of(step) + ".free",
                     fmt::format("{} is freed twice", in_quotes(steps_.all[step].op->free())),
                     "free each allocation once");
  }
  if (latest == kNone) return kNone;
  return std::exchange(latest, buffers_[latest].earlier == kNone ? kFreed : buffers_[latest].earlier);
}

void MemoryLedger::free(int id, Duration now) {
  if (id == kNone) return;
  Buffer& buffer = buffers_[id];
  Row& row = rows_[buffer.row];
  const Step& step = steps_.all[buffer.step];
  row.held -= step.bytes;
  row.by_content[step.op->holds()] -= step.bytes;
  if (observer_ != nullptr) observer_->set_memory(now, buffer.row, row.held);
  report(buffer, now);
  buffer.number = 0;
  buffers_.release(id);
}

void MemoryLedger::close(Duration now) {
  for (int id = 0; id < buffers_.size(); ++id) {
    if (buffers_[id].number > 0) report(buffers_[id], now);
  }
}

void MemoryLedger::report(const Buffer& buffer, Duration now) {
  if (observer_ == nullptr) return;
  const std::int64_t peak = rows_[buffer.row].peak_number;
  observer_->add_buffer(
      {buffer.row, buffer.step, steps_.all[buffer.step].bytes, buffer.start, now, buffer.number <= peak ? peak : 0});
}

}  // namespace podsim
