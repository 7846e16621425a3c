#include "analysis/summary/summarize.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "analysis/summary/energy.h"
#include "analysis/summary/memory.h"
#include "analysis/summary/stored_notices.h"
#include "analysis/summary/time_categories.h"
#include "models/fleet/whole_run.h"

namespace podsim {
namespace {

void list_collectives(const RunRecord& record, Summary& summary) {
  for (const RunRecord::Collectives& total : record.collectives) {
    Summary::CollectiveRow& row = *summary.add_collectives();
    row.set_kind(total.kind);
    row.set_group_size(total.group_size);
    row.set_count(total.count);
    row.set_bytes(total.bytes);
    row.set_algorithm(total.algorithm);
  }
  std::stable_sort(summary.mutable_collectives()->pointer_begin(), summary.mutable_collectives()->pointer_end(),
                   [](const auto* a, const auto* b) { return a->bytes() > b->bytes(); });
}

void break_time_down(const RunSubject& run, const RunRecord& record, Summary& summary) {
  double longest = 0;
  summary.set_bound_by("nothing");
  for (int category = 0; category < kTimeCategories; ++category) {
    double mean = 0;
    for (const DeviceClassId id : record.device_classes) {
      const double weight = static_cast<double>(run.folding.devices.size(id)) / summary.devices();
      mean += weight * to_seconds(record.devices[id].time_in[category]);
    }
    const TimeCategoryStyle& style = kTimeCategoryStyles[category];
    set_seconds_in(*summary.mutable_breakdown(), style, mean);
    if (style.is_exposed_communication) summary.set_exposed_comm_s(summary.exposed_comm_s() + mean);
    if (mean <= longest || style.resource.empty()) continue;
    longest = mean;
    summary.set_bound_by(std::string(style.key));
  }
}

void sum_usage(const RunSubject& run, const RunRecord& record, Summary& summary) {
  const auto share = [&](double seconds) { return summary.time_s() > 0 ? seconds / summary.time_s() : 0; };
  const double mxu = record.total_busy_seconds(run.folding, Unit::kMxu) / summary.devices();
  const double vpu = record.total_busy_seconds(run.folding, Unit::kVpu) / summary.devices();
  const double hbm = record.total_busy_seconds(run.folding, Unit::kHbm) / summary.devices();
  summary.mutable_utilization()->set_mxu(share(mxu));
  summary.mutable_utilization()->set_vpu(share(vpu));
  summary.mutable_utilization()->set_hbm_bandwidth(share(hbm));

  double busiest = 0;
  double ici = 0;
  double dcn = 0;
  for (const LinkClassId id : record.link_classes) {
    const Link& link = run.pod.fabric.link(run.folding.links.representative(id));
    const double seconds = record.busy_seconds[run.folding.resource(id)];
    busiest = std::max(busiest, seconds);
    if (link.is_ici()) ici += seconds * link.bandwidth * run.folding.links.size(id);
    if (link.kind == LinkKind::kNicOut) dcn += seconds * link.bandwidth * run.folding.links.size(id);
  }
  summary.mutable_utilization()->set_busiest_link(share(busiest));
  summary.set_link_bytes(std::round(ici));
  summary.set_dcn_bytes(std::round(dcn));
  const Chip& chip = run.pod.device.chip();
  summary.set_energy_j(summary.devices() * device_energy(chip, summary.time_s(), mxu, vpu, hbm) +
                       ici_energy(chip, ici));
}

void explain_mfu(const Pod& pod, const RunRecord& record, const Summary& summary, Notices& notices) {
  const DeviceModel& device = pod.device;
  // The FLOPs exceed the busy time x the 16-bit peak only if some matmuls ran in a faster type.
  double busiest = 0;
  for (const DeviceClassId id : record.device_classes)
    busiest = std::max(busiest, record.busy_seconds[Folding::resource(id, Unit::kMxu)]);
  const bool is_faster = record.matmul_flops > 1.001 * busiest * device.reference_peak();
  if (!is_faster || device.highest_peak() == device.reference_peak()) return;
  notices.note("mfu_of_narrow_types",
               fmt::format("MFU is a share of {}'s 16-bit peak, so with this run's narrower types it can pass 100%",
                           summary.chip()));
}

// `pod`, `placement` and `work` are those of the whole run, or of one job.
Summary summarize_part(const RunSubject& run, const Pod& pod, const Placement& placement, const Yield& work,
                       const RunRecord& record, const Billing& billing, Notices& notices) {
  Summary summary;
  summary.set_time_s(to_seconds(record.time));
  describe_system(pod, summary);
  summary.set_mesh(placement.text());
  list_collectives(record, summary);
  summary.set_matmul_flops(record.matmul_flops);
  describe_memory(run, pod, record, summary, notices);
  break_time_down(run, record, summary);
  sum_usage(run, record, summary);
  if (work.has_model_flops()) explain_mfu(pod, record, summary, notices);
  account(pod, billing, work, summary, notices);
  std::vector<double> flows;
  for (const std::vector<double>& of_job : record.flow_seconds) flows.insert(flows.end(), of_job.begin(), of_job.end());
  if (flows.empty()) return summary;
  summary.mutable_flows()->set_count(std::ssize(flows));
  *summary.mutable_flows()->mutable_completion() = latency_of(std::move(flows));
  return summary;
}

}  // namespace

void describe_system(const Pod& pod, Summary& summary) {
  summary.set_chip(pod.device.chip().name());
  summary.set_shape(pod.fabric.shape().text(pod.fabric.spec().torus_dimensions()));
  if (pod.stack.has_name()) summary.set_stack(pod.stack.name());
  summary.set_slices(pod.fabric.slices());
  summary.set_chips(pod.fabric.chips());
  summary.set_devices(pod.fabric.devices());
}

void account(const Pod& pod, const Billing& billing, const Yield& work, Summary& summary, Notices& notices) {
  const double seconds = summary.time_s();
  if (summary.has_energy_j()) warn_of_estimated_power(pod.device.chip(), notices);
  account_for_site(pod.device.chip(), billing, summary, notices);
  summary.set_cost_usd(chip_price(pod.device.chip(), billing.pricing(), notices).value_or(0) * summary.chips() *
                       seconds / 3600);
  if (work.has_checkpoints() && seconds > 0) *summary.mutable_whole_run() = whole_run_of(work, seconds, pod, notices);
  warn_of_endless_run(work, seconds, notices);
  store_notices(notices, summary);
  if (work.has_parameters()) summary.set_parameters(work.parameters());
  if (seconds == 0) return;
  if (work.has_model_flops())
    summary.set_mfu(work.model_flops() / seconds / (summary.devices() * pod.device.reference_peak()));
  if (work.examples() > 0) summary.set_examples_per_s(work.examples() / seconds);
  if (work.images() > 0) {
    summary.set_images_per_s(work.images() / seconds);
    summary.set_energy_j_per_image(summary.energy_j() / work.images());
    summary.set_cost_usd_per_image(summary.cost_usd() / work.images());
  }
  if (work.tokens() == 0) return;
  summary.set_tokens_per_s(work.tokens() / seconds);
  summary.set_energy_j_per_million_tokens(summary.energy_j() / work.tokens() * 1e6);
  summary.set_cost_usd_per_million_tokens(summary.cost_usd() / work.tokens() * 1e6);
  if (!work.has_total_tokens()) return;
  const double goodput = summary.has_whole_run() ? summary.whole_run().goodput() : 1;
  const double steps = std::ceil(work.total_tokens() / work.tokens()) / goodput;
  summary.set_total_time_s(steps * seconds);
  summary.set_total_energy_j(steps * summary.energy_j());
  summary.set_total_cost_usd(steps * summary.cost_usd());
}

ServingSummary::Latency latency_of(std::vector<double> seconds) {
  if (seconds.empty()) seconds = {0};
  const auto at = [&](std::size_t rank) {
    std::ranges::nth_element(seconds, seconds.begin() + static_cast<std::ptrdiff_t>(rank));
    return seconds[rank];
  };
  ServingSummary::Latency latency;
  latency.set_mean_s(std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(seconds.size()));
  latency.set_median_s(at((seconds.size() - 1) / 2));
  latency.set_p99_s(at(seconds.size() - 1 - seconds.size() / 100));
  latency.set_max_s(std::ranges::max(seconds));
  return latency;
}

Summary summarize(const RunSubject& run, const RunRecord& record, const Billing& billing, Notices& notices) {
  Summary summary = summarize_part(run, run.pod, run.placement, run.work_metrics, record, billing, notices);
  if (!run.jobs.empty()) summary.clear_mesh();
  summary.mutable_engine()->set_events(record.events);
  summary.mutable_engine()->set_rows(run.folding.devices.count());
  summary.mutable_engine()->set_link_rows(run.folding.links.count());
  return summary;
}

Summary summarize_job(const RunSubject& run, int job, const RunRecord& record, const Billing& billing) {
  const PlacedJob& own = run.jobs[job];
  Notices notices;
  Summary summary = summarize_part(run, *own.pod, own.placement, own.program->yield(), record, billing, notices);
  summary.set_name(own.name);
  return summary;
}

}  // namespace podsim
