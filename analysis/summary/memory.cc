#include "analysis/summary/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/summary/stored_notices.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/program/ops.h"

namespace podsim {
namespace {

constexpr int kBuffersListed = 10;

// What to try, by what takes most room.
std::string_view remedy(const MemoryByContent& held) {
  switch (std::max_element(held.begin(), held.end()) - held.begin()) {
    case Op::WEIGHTS: return "shard the weights further (fsdp, tensor, expert or stage), or store them in fewer bits";
    case Op::OPTIMIZER: return "shard further (fsdp), or try optimizer: adafactor, offload: [optimizer] or lora_rank";
    case Op::GRADIENTS: return "shard further (fsdp, tensor or stage)";
    case Op::ACTIVATIONS:
      return "save fewer activations, offload them, or try logit_tiles, more microbatches or a smaller batch";
    case Op::CACHE: return "try a smaller batch, kv_cache: int8, or more devices";
    default: return "try more devices, or a smaller batch";
  }
}

void split_by_content(const MemoryByContent& held, Summary::MemorySplit& split) {
  split.set_weights(held[Op::WEIGHTS]);
  split.set_optimizer(held[Op::OPTIMIZER]);
  split.set_gradients(held[Op::GRADIENTS]);
  split.set_activations(held[Op::ACTIVATIONS]);
  split.set_cache(held[Op::CACHE]);
  split.set_other(held[Op::OTHER]);
}

void describe_hbm(const Pod& pod, const MemoryUse& use, Summary& summary, Notices& notices) {
  const std::int64_t capacity = pod.device.hbm_capacity();
  const std::int64_t low = pod.device.ideal() ? use.hbm_peak : use.least_peak;
  const std::int64_t high = pod.device.ideal() ? use.hbm_peak : use.most_peak;
  summary.set_hbm_peak_bytes(use.hbm_peak);
  summary.add_hbm_peak_range_bytes(low);
  summary.add_hbm_peak_range_bytes(high);
  summary.set_hbm_capacity_bytes(capacity);
  summary.set_fits(use.hbm_peak <= capacity);
  summary.set_fit(std::string(high <= capacity ? "fits" : low <= capacity ? kMarginal : kDoesNotFit));
  if (use.at_peak[Op::OTHER] < use.hbm_peak) split_by_content(use.at_peak, *summary.mutable_hbm_peak_split());
  const auto text = [](std::int64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
  if (!summary.fits()) {
    notices.warn(kDoesNotFit, fmt::format("{}DOES NOT FIT: a device needs {} of HBM, {} more than its {}; {}",
                                          low <= capacity ? "PROBABLY " : "", text(use.hbm_peak),
                                          text(use.hbm_peak - capacity), text(capacity), remedy(use.at_peak)));
  } else if (high > capacity) {
    notices.warn("marginal_fit",
                 fmt::format("it may not fit: XLA's schedule may need up to {} of a device's {}. Compile it ahead of "
                             "time to be sure, or {}",
                             text(high), text(capacity), remedy(use.at_peak)));
  }
}

void list_buffers(const RunSubject& run, const MemoryUse& use, Summary& summary) {
  std::map<std::pair<std::string_view, std::string_view>, Summary::Buffers> equal;
  for (const auto& [op, bytes] : use.large_buffers) {
    const OpFacts facts = run.op(op);
    Summary::Buffers& row = equal[{facts.label, facts.source}];
    row.set_name(std::string(facts.label));
    if (!facts.source.empty()) row.set_source(std::string(facts.source));
    row.set_count(row.count() + 1);
    row.set_bytes(row.bytes() + bytes);
  }
  auto& rows = *summary.mutable_hbm_peak_buffers();
  for (auto& [key, row] : equal) rows.Add(std::move(row));
  std::ranges::stable_sort(rows, std::greater(), &Summary::Buffers::bytes);
  while (rows.size() > kBuffersListed) rows.RemoveLast();
}

void warn_of_rematerialisation(const RunSubject& run, Notices& notices) {
  for (OpId id; id < run.ops; ++id) {
    if (!run.op(id).label.ends_with(ops::kRematerialised)) continue;
    return notices.warn("rematerialised",
                        "to come within HBM, XLA is taken to compute some arrays again, which costs time. "
                        "Their ops' names end in `remat`");
  }
}

void say_no_fit(const std::string& why, Summary& summary, Notices& notices) {
  summary.set_fits(false);
  summary.set_fit(std::string(kDoesNotFit));
  notices.warn(kDoesNotFit, "DOES NOT FIT: " + why);
}

// Every device of a host is assumed to use as much host memory as the fullest one, as in an SPMD program.
void describe_hosts(const Pod& pod, std::int64_t of_device, Summary& summary, Notices& notices) {
  if (of_device == 0) return;
  const FabricSpec& spec = pod.fabric.spec();
  const int chips = pod.fabric.chips_per_host();
  const double peak = static_cast<double>(of_device) * pod.fabric.devices_per_host();
  summary.set_host_peak_bytes(std::llround(std::min(peak, static_cast<double>(kLargestSize))));
  if (!spec.has_host_memory()) {
    return notices.warn("unknown_host_memory",
                        fmt::format("a host needs {} of memory, and {} gives no `host_memory` to hold that against",
                                    format_bytes(peak), summary.chip()));
  }
  summary.set_host_capacity_bytes(spec.host_memory() / spec.chips_per_host() * chips);
  if (summary.host_peak_bytes() <= summary.host_capacity_bytes()) return;
  say_no_fit(fmt::format("a host needs {} of memory, and has {}; offload less, or use more hosts", format_bytes(peak),
                         format_bytes(static_cast<double>(summary.host_capacity_bytes()))),
             summary, notices);
}

}  // namespace

void describe_memory(const RunSubject& run, const Pod& pod, const RunRecord& record, Summary& summary,
                     Notices& notices) {
  const auto peak_of = [&](DeviceClassId id) { return record.devices[id].memory.hbm_peak; };
  MemoryUse use = record.devices[std::ranges::max(record.device_classes, {}, peak_of)].memory;
  for (const DeviceClassId id : record.device_classes) {
    const RunRecord::Device& device = record.devices[id];
    use.least_peak = std::max(use.least_peak, device.memory.least_peak);
    use.most_peak = std::max(use.most_peak, device.memory.most_peak);
    use.host_peak = std::max(use.host_peak, device.memory.host_peak);
  }
  describe_hbm(pod, use, summary, notices);
  if (summary.fit() != "fits") list_buffers(run, use, summary);
  if (use.hbm_peak > pod.device.hbm_capacity() / 2) warn_of_rematerialisation(run, notices);
  describe_hosts(pod, use.host_peak, summary, notices);
}

void add_failed_start(const std::string& job, const std::string& why, Summary& summary) {
  Notices notices;
  say_no_fit(fmt::format("{} would not start: {}", printable(job), why), summary, notices);
  store_notices(notices, summary);
}

void describe_server_memory(const Pod& pod, const MemoryByContent& held, std::int64_t on_host,
                            const std::string& why_no_start, Summary& summary, Notices& notices) {
  const std::int64_t peak = std::accumulate(held.begin(), held.end(), std::int64_t{0});
  describe_hbm(pod, {peak, peak, peak, held}, summary, notices);
  if (summary.fits() && !why_no_start.empty())
    say_no_fit("the server would not start, since " + why_no_start, summary, notices);
  describe_hosts(pod, on_host, summary, notices);
}

}  // namespace podsim
