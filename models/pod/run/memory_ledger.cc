#include "models/pod/run/memory_ledger.h"

#include <fmt/format.h>

#include <utility>

#include "engine/base/check.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kMostBuffers = 20'000'000;
constexpr std::int64_t kSmallestShareListed = 500;  // One part in so many of the peak.

std::int64_t weighted(const std::array<std::int64_t, Op::Certainty_ARRAYSIZE>& held,
                      const std::array<double, Op::Certainty_ARRAYSIZE>& weights) {
  std::int64_t bytes = held[Op::EXACT];
  for (const int kind : {Op::TEMPORARY, Op::WORKING})
    bytes += static_cast<std::int64_t>(weights[kind] * static_cast<double>(held[kind]));
  return bytes;
}

}  // namespace

MemoryLedger::MemoryLedger(const ResolvedProgram& program, IdVector<DeviceClassId, RunRecord::Device>& totals,
                           RunObserver* observer)
    : program_(program), totals_(totals), observer_(observer), devices_(totals.size()) {}

HbmBufferId MemoryLedger::reserve(DeviceClassId device, OpId allocation) {
  if (buffers_.in_use() == kMostBuffers) {
    throw InputError(program_.field_of(allocation),
                     fmt::format("the run passes the limit of {} buffers at once", format_count(kMostBuffers)),
                     "free what a repeat allocates");
  }
  const HbmBufferId id = buffers_.acquire();
  buffers_[id] = {device, allocation};
  if (const auto name = program_.ops[allocation].name) {
    names_.resize(program_.names * devices_.size());
    buffers_[id].earlier = std::exchange(name_on(device, *name), {id, true}).latest;
  }
  return id;
}

void MemoryLedger::allocate(HbmBufferId id, Duration now) {
  Buffer& buffer = buffers_[id];
  Device& device = devices_[buffer.device];
  const ResolvedOp& op = program_.ops[buffer.op];
  buffer.start = now;
  buffer.number = ++device.allocations;
  std::int64_t& held = op.spec->on_host() ? device.held_on_host : device.held;
  held += op.bytes;
  if (held > kLargestSize) {
    throw InputError(program_.field_of(buffer.op), "a device's memory passes the limit of 1 EiB",
                     "free what a repeat allocates");
  }
  MemoryUse& total = totals_[buffer.device].memory;
  if (op.spec->on_host()) {
    total.host_peak = std::max(total.host_peak, held);
    return;
  }
  device.by_content[op.spec->holds()] += op.bytes;
  device.by_certainty[op.spec->certainty()] += op.bytes;
  total.least_peak = std::max(total.least_peak, weighted(device.by_certainty, kLeastHeld));
  total.most_peak = std::max(total.most_peak, weighted(device.by_certainty, kMostHeld));
  if (device.held > total.hbm_peak) {
    total.hbm_peak = device.held;
    total.at_peak = device.by_content;
    total.large_buffers.clear();
    device.peak_number = buffer.number;
  }
  if (observer_ != nullptr) observer_->set_memory(now, buffer.device, device.held);
}

std::optional<HbmBufferId> MemoryLedger::claim(DeviceClassId device, OpId free) {
  if (names_.empty()) return std::nullopt;
  Name& name = name_on(device, *program_.ops[free].freed);
  if (name.latest) return std::exchange(name.latest, buffers_[*name.latest].earlier);
  if (!name.was_reserved) return std::nullopt;
  throw InputError(program_.field_of(free) + ".free",
                   fmt::format("{} is freed twice", in_quotes(program_.ops[free].spec->free())),
                   "free each allocation once");
}

void MemoryLedger::free(HbmBufferId id, Duration now) {
  Buffer& buffer = buffers_[id];
  if (buffer.number == 0) {
    throw InputError(program_.field_of(buffer.op), "this allocation is freed before it is made",
                     "give it a name that no other op has");
  }
  Device& device = devices_[buffer.device];
  const ResolvedOp& op = program_.ops[buffer.op];
  if (op.spec->on_host()) {
    device.held_on_host -= op.bytes;
  } else {
    device.held -= op.bytes;
    device.by_content[op.spec->holds()] -= op.bytes;
    device.by_certainty[op.spec->certainty()] -= op.bytes;
    check_invariant(device.held >= 0, "a device frees no more than it holds");
    if (observer_ != nullptr) observer_->set_memory(now, buffer.device, device.held);
  }
  report(buffer, now);
  buffer.number = 0;
  buffers_.release(id);
}

void MemoryLedger::book(DeviceClassId device, OpId op, Duration now) {
  if (!program_.ops[op].freed) return allocate(reserve(device, op), now);
  if (const auto buffer = claim(device, op)) free(*buffer, now);
}

void MemoryLedger::close(Duration now) {
  for (HbmBufferId id; id < buffers_.end_id(); ++id) {
    if (buffers_[id].number > 0) report(buffers_[id], now);
  }
}

void MemoryLedger::report(const Buffer& buffer, Duration now) {
  const ResolvedOp& op = program_.ops[buffer.op];
  if (op.spec->on_host()) return;
  const std::int64_t last = devices_[buffer.device].peak_number;
  const std::int64_t peak = buffer.number <= last ? last : 0;
  MemoryUse& total = totals_[buffer.device].memory;
  if (peak > 0 && op.bytes > total.hbm_peak / kSmallestShareListed)
    total.large_buffers.emplace_back(buffer.op, op.bytes);
  if (observer_ != nullptr) observer_->add_buffer({buffer.device, buffer.op, op.bytes, buffer.start, now, peak});
}

}  // namespace podsim
