#include "analysis/summary/summarize.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/summary/energy.h"
#include "engine/base/quantity.h"
#include "models/pod/run/executor.h"

namespace podsim {
namespace {

// The device with the most matmul FLOPs; among equals, with the most collective bytes.
int busiest_row(const FoldedRun& run, double& its_flops) {
  std::pair<double, double> most(-1, -1);
  int busiest = 0;
  for (int row = 0; row < run.rows(); ++row) {
    std::pair<double, double> work;
    for (const int id : run.script(row)) {
      const Step& step = run.steps().all[id];
      if (step.cost != kNone) work.first += step.executions * run.steps().costs[step.cost].matmul_flops;
      if (step.op->has_collective() && run.seat(step, row) != nullptr)
        work.second += step.executions * static_cast<double>(step.bytes);
    }
    if (work <= most) continue;
    most = work;
    busiest = row;
  }
  its_flops = most.first;
  return busiest;
}

void list_collectives(const FoldedRun& run, int row, Summary& summary) {
  std::map<std::tuple<std::string, int, std::string>, std::pair<double, double>> totals;
  for (const int id : run.script(row)) {
    const Step& step = run.steps().all[id];
    const FoldedRun::Seat* seat = step.op->has_collective() && step.executions > 0 ? run.seat(step, row) : nullptr;
    if (seat == nullptr) continue;
    auto& [count, bytes] =
        totals[{kind_of(*step.op), run.party(seat->party).size(), run.algorithm_name(run.route(step, seat->party))}];
    count += step.executions;
    bytes += step.executions * static_cast<double>(step.bytes);
  }
  for (const auto& [key, total] : totals) {
    Summary::CollectiveRow& entry = *summary.add_collectives();
    entry.set_kind(std::get<0>(key));
    entry.set_group_size(std::get<1>(key));
    entry.set_count(total.first);
    entry.set_bytes(total.second);
    entry.set_algorithm(std::get<2>(key));
  }
  std::stable_sort(summary.mutable_collectives()->pointer_begin(), summary.mutable_collectives()->pointer_end(),
                   [](const auto* a, const auto* b) { return a->bytes() > b->bytes(); });
}

void split_time(const FoldedRun& run, const Outcome& outcome, Summary& summary) {
  static constexpr std::array<const char*, kStates> kNames = {"matrix", "vector", "memory", "delay",
                                                              "ici",    "dcn",    "host",   "peers"};
  std::array<double, kStates> mean{};
  double idle = 0;
  for (int row = 0; row < run.rows(); ++row) {
    const double weight = static_cast<double>(run.devices_in_row(row)) / run.pod().fabric.devices();
    const auto& time_in = outcome.rows[row].time_in;
    for (int state = 0; state < kStates; ++state) mean[state] += weight * to_seconds(time_in[state]);
    idle += weight * to_seconds(outcome.time - std::accumulate(time_in.begin(), time_in.end(), Duration::zero()));
  }
  Summary::Breakdown& breakdown = *summary.mutable_breakdown();
  for (int state = 0; state < kStates; ++state) {
    const auto* field = Summary::Breakdown::descriptor()->FindFieldByName(std::string(kNames[state]) + "_s");
    Summary::Breakdown::GetReflection()->SetDouble(&breakdown, field, mean[state]);
  }
  breakdown.set_idle_s(idle);
  summary.set_exposed_comm_s(std::accumulate(mean.begin() + static_cast<int>(State::kIci), mean.end(), 0.0));
  summary.set_bound_by(
      outcome.time == Duration::zero() ? "nothing" : kNames[std::max_element(mean.begin(), mean.end()) - mean.begin()]);
}

void sum_usage(const FoldedRun& run, const Outcome& outcome, Summary& summary) {
  const auto share = [&](double seconds) { return summary.time_s() > 0 ? seconds / summary.time_s() : 0; };
  const double mxu = mean_busy_seconds(run, outcome, Unit::kMxu);
  const double vpu = mean_busy_seconds(run, outcome, Unit::kVpu);
  const double hbm = mean_busy_seconds(run, outcome, Unit::kHbm);
  summary.mutable_utilization()->set_mxu(share(mxu));
  summary.mutable_utilization()->set_vpu(share(vpu));
  summary.mutable_utilization()->set_hbm_bandwidth(share(hbm));
  summary.set_energy_j(summary.devices() * device_energy(run.pod().device.chip(), summary.time_s(), mxu, vpu, hbm));

  double busiest = 0;
  double ici = 0;
  double dcn = 0;
  for (int row = 0; row < run.link_rows(); ++row) {
    const Link& link = run.link_of_row(row);
    const double seconds = outcome.busy_seconds[run.link_resource(row)];
    busiest = std::max(busiest, seconds);
    if (link.is_ici()) ici += seconds * link.bandwidth * run.links_in_row(row);
    if (link.kind == LinkKind::kNicOut) dcn += seconds * link.bandwidth * run.links_in_row(row);
  }
  summary.mutable_utilization()->set_busiest_link(share(busiest));
  summary.set_link_bytes(std::round(ici));
  summary.set_dcn_bytes(std::round(dcn));
}

// What to try, by what takes most room.
std::string_view remedy(const MemoryByContent& held) {
  switch (std::max_element(held.begin(), held.end()) - held.begin()) {
    case Op::WEIGHTS: return "shard the weights further (fsdp, tensor, expert or stage), or store them in fewer bits";
    case Op::OPTIMIZER: return "shard further (fsdp), or try optimizer: adafactor, offload: [optimizer] or lora_rank";
    case Op::GRADIENTS: return "shard further (fsdp, tensor or stage)";
    case Op::ACTIVATIONS: return "try remat: full, more microbatches, offload, flash attention or a smaller batch";
    case Op::CACHE: return "try a smaller batch, kv_cache: int8, or more devices";
    default: return "try more devices, or a smaller batch";
  }
}

}  // namespace

void describe_memory(const Pod& pod, const MemoryByContent& at_peak, Summary& summary, Warnings& warnings) {
  const std::int64_t peak = std::accumulate(at_peak.begin(), at_peak.end(), std::int64_t{0});
  const std::int64_t capacity = pod.device.hbm_capacity();
  summary.set_hbm_peak_bytes(peak);
  summary.set_hbm_capacity_bytes(capacity);
  summary.set_fits(peak <= capacity);
  if (at_peak[Op::OTHER] < peak) {
    Summary::MemorySplit& split = *summary.mutable_hbm_peak_split();
    split.set_weights(at_peak[Op::WEIGHTS]);
    split.set_optimizer(at_peak[Op::OPTIMIZER]);
    split.set_gradients(at_peak[Op::GRADIENTS]);
    split.set_activations(at_peak[Op::ACTIVATIONS]);
    split.set_cache(at_peak[Op::CACHE]);
    split.set_other(at_peak[Op::OTHER]);
  }
  if (summary.fits()) return;
  const auto text = [](std::int64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
  warnings.add(fmt::format("DOES NOT FIT: a device needs {} of HBM, {} more than its {}; {}", text(peak),
                           text(peak - capacity), text(capacity), remedy(at_peak)));
}

void describe_system(const Pod& pod, Summary& summary) {
  summary.set_chip(pod.device.chip().name());
  summary.set_shape(pod.fabric.shape().text(pod.fabric.spec().torus_dimensions()));
  summary.set_slices(pod.fabric.slices());
  summary.set_chips(pod.fabric.chips());
  summary.set_devices(pod.fabric.devices());
}

void account(const Pod& pod, const Billing& billing, const Yield& yield, Summary& summary, Warnings& warnings) {
  const double seconds = summary.time_s();
  if (summary.has_energy_j()) warn_of_estimated_power(pod.device.chip(), warnings);
  summary.set_cost_usd(chip_price(pod.device.chip(), billing.pricing(), warnings).value_or(0) * summary.chips() *
                       seconds / 3600);
  for (const std::string& warning : warnings.all()) summary.add_warnings(warning);
  if (yield.has_parameters()) summary.set_parameters(yield.parameters());
  if (seconds == 0) return;
  if (yield.has_model_flops())
    summary.set_mfu(yield.model_flops() / seconds / (summary.devices() * pod.device.reference_peak()));
  if (yield.examples() > 0) summary.set_examples_per_s(yield.examples() / seconds);
  if (yield.images() > 0) {
    summary.set_images_per_s(yield.images() / seconds);
    summary.set_energy_j_per_image(summary.energy_j() / yield.images());
    summary.set_cost_usd_per_image(summary.cost_usd() / yield.images());
  }
  if (yield.tokens() == 0) return;
  summary.set_tokens_per_s(yield.tokens() / seconds);
  summary.set_energy_j_per_million_tokens(summary.energy_j() / yield.tokens() * 1e6);
  summary.set_cost_usd_per_million_tokens(summary.cost_usd() / yield.tokens() * 1e6);
  if (!yield.has_total_tokens()) return;
  const double steps = std::ceil(yield.total_tokens() / yield.tokens());
  summary.set_total_time_s(steps * seconds);
  summary.set_total_energy_j(steps * summary.energy_j());
  summary.set_total_cost_usd(steps * summary.cost_usd());
}

Summary summarize(const FoldedRun& run, const Outcome& outcome, const Billing& billing, Warnings& warnings) {
  Summary summary;
  summary.set_time_s(to_seconds(outcome.time));
  describe_system(run.pod(), summary);
  summary.set_mesh(run.placement().text());
  double flops = 0;
  list_collectives(run, busiest_row(run, flops), summary);
  summary.set_matmul_flops(flops);
  const auto is_emptier = [](const Outcome::Row& a, const Outcome::Row& b) { return a.hbm_peak < b.hbm_peak; };
  describe_memory(run.pod(), std::max_element(outcome.rows.begin(), outcome.rows.end(), is_emptier)->at_peak, summary,
                  warnings);
  split_time(run, outcome, summary);
  sum_usage(run, outcome, summary);
  account(run.pod(), billing, run.program().yield(), summary, warnings);
  summary.mutable_engine()->set_events(outcome.events);
  summary.mutable_engine()->set_rows(run.rows());
  summary.mutable_engine()->set_link_rows(run.link_rows());
  return summary;
}

}  // namespace podsim
