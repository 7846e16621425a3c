#include "models/serving/costs/model_costs.h"

#include <algorithm>
#include <bit>

#include "models/pod/run/executor.h"
#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"
#include "models/workloads/transformer/lower_transformer.h"
#include "models/workloads/transformer/pipeline_stage.h"
#include "models/workloads/transformer/resolve_step.h"

namespace podsim::serving {
namespace {

constexpr int kLongestWindow = 1 << 24;
constexpr double kNegligibleShareOfExperts = 0.03;

TransformerStep resolve_served_step(const Site& site, const Architecture& model, const ModelChoice& choice) {
  TransformerWorkload work;
  *work.mutable_choice() = choice;
  work.set_phase(TransformerWorkload::DECODE);
  work.set_batch(std::int64_t{site.layout.replicas()} * site.layout.ranks());
  work.set_sequence(1);
  TransformerStep step = resolve_step(work, model, site.placement, site.pod);
  step.server = site.server;
  return step;
}

// Calls `visit(index, point, weight)` for the one or two points of the grid round a count.
template <typename Visit>
void interpolate(int count, const Visit& visit) {
  const auto bits = static_cast<int>(std::bit_width(static_cast<unsigned>(count)));
  const int power = 1 << (bits - 1);
  const int step = std::max(1, power / 2);
  const int upper_half = count >= power + step ? 1 : 0;
  const int below = power + upper_half * step;
  const double share = static_cast<double>(count - below) / step;
  visit(2 * bits + upper_half, below, 1 - share);
  if (share > 0) visit(2 * bits + upper_half + 1, below + step, share);
}

void keep_to_live_replicas(Program& program, const Site& site, const Health& health) {
  if (std::ranges::find(health.is_alive, false) == health.is_alive.end()) return;
  Op all = ops::repeat(1, {program.ops().begin(), program.ops().end()});
  for (int row = 0; row < site.layout.rows(); ++row) {
    if (!health.is_alive[row / site.layout.stages()]) continue;
    for (const DeviceId device : site.layout.devices_of_row(row)) all.add_devices(site.placement.rank_of(device));
  }
  program.clear_ops();
  *program.add_ops() = std::move(all);
}

}  // namespace

ModelCosts::ModelCosts(const Site& site, const Architecture& model, const ModelChoice& choice, bool samples,
                       Notices& notices)
    : site_(site), notices_(notices), samples_(samples), step_(resolve_served_step(site, model, choice)) {
  lower_transformer(step_of(1, 1), site_.pod, notices_);  // For its errors and notices, before any run.
  const bool deals_out_experts = step_.mesh.ways(axes::kRunningExperts) > 1;
  const double routing = site.server.routing_time() + (deals_out_experts ? site.server.expert_gather_time() : 0);
  routing_seconds_.resize(site.layout.stages());
  for (int stage = 0; stage < site.layout.stages(); ++stage) {
    for (const auto& [layer, count] : layers_of_stage(step_, stage).runs) {
      for (const SequenceKernel kernel : layer.sequence_kernels) kernels_of(kernel).in_stage[stage] += count;
      if (layer.routes_tokens) routing_seconds_[stage] += static_cast<double>(count) * routing;
    }
  }
  if (model.experts() == 0) return;
  const auto gain_from_twice = [&](double tokens) {
    return share_of_experts_met(step_, 2 * tokens) / share_of_experts_met(step_, tokens) - 1;
  };
  for (tokens_for_all_experts_ = 2; gain_from_twice(tokens_for_all_experts_) > kNegligibleShareOfExperts;)
    tokens_for_all_experts_ *= 2;
}

ModelCosts::KernelsOfAKind& ModelCosts::kernels_of(SequenceKernel kernel) {
  for (KernelsOfAKind& known : kernels_) {
    if (known.costs.kernel() == kernel) return known;
  }
  kernels_.push_back(
      {SequenceCosts(step_, kernel, site_.pod.device, notices_), std::vector<double>(site_.layout.stages())});
  return kernels_.back();
}

TransformerStep ModelCosts::step_of(int tokens, int sampled, std::optional<int> distinct, int images) const {
  TransformerStep step = step_;
  step.ragged = {static_cast<double>(tokens), samples_ ? static_cast<double>(sampled) : 0, {}, distinct, images};
  return step;
}

// A stage takes from when the one before it is done to when it is done itself.
ModelCosts::Rows ModelCosts::simulate(const Health& health, const TransformerStep& step) {
  Program program = lower_transformer(step, site_.pod, notices_);
  keep_to_live_replicas(program, site_, health);
  const bool is_among_jobs = site_.job != nullptr && !health.pod.layout.faults().empty();
  std::vector<PlacedJob> jobs;
  if (is_among_jobs) jobs.push_back({"server", &site_.pod, &program, site_.job->placement, site_.job->physical});
  const Placement placement = is_among_jobs ? Placement(health.pod.fabric, MeshSpec(), notices_) : site_.placement;
  const FoldedPlan plan(health.pod, placement, program, jobs, site_.options, notices_);
  const RunRecord record = execute(plan);
  events_ += record.events;

  Rows rows(site_.layout.rows());
  Duration end{};
  for (int row = 0; row < std::ssize(rows); ++row) {
    if (row % site_.layout.stages() == 0) end = {};
    const Duration start = end;
    const std::vector<DeviceId>& devices = site_.layout.devices_of_row(row);
    for (const DeviceId device : devices) {
      const DeviceClassId id = plan.folding.devices.class_of(is_among_jobs ? site_.in_system(device) : device);
      const auto busy = [&](Unit unit) { return record.busy_seconds[Folding::resource(id, unit)]; };
      rows[row].add({0, busy(Unit::kMxu), busy(Unit::kVpu), busy(Unit::kHbm)},
                    1.0 / static_cast<double>(devices.size()));
      end = std::max(end, record.time - record.devices[id].time_in[static_cast<int>(TimeCategory::kIdle)]);
    }
    rows[row].seconds = to_seconds(end - start);
  }
  return rows;
}

// What further logits or images add to a step of one token.
ModelCosts::Rows ModelCosts::simulate_excess(const Health& health, int sampled, int images) {
  Rows& least = tables_[&health].least;
  if (least.empty()) least = simulate(health, step_of(1, 1));
  Rows rows = sampled > 1 || images > 0 ? simulate(health, step_of(1, sampled, std::nullopt, images)) : least;
  for (std::size_t row = 0; row < rows.size(); ++row) rows[row].add(least[row], -1);
  return rows;
}

double ModelCosts::add_pass(const Pass& pass, const Health& health, int replica, double times,
                            std::span<StepCost> stages) {
  const std::size_t first_row = site_.layout.row_of(replica, 0);
  int tokens = 0;
  double prompt_tokens = 0;
  for (const RankBatch& rank : pass.ranks) {
    tokens += rank.tokens();
    prompt_tokens += rank.prompt_tokens;
  }

  double seconds = 0;
  const auto add_from = [&](Grid& grid, int count, double share, const auto& simulate_at) {
    interpolate(count, [&](int index, int point, double weight) {
      if (grid[index].empty()) grid[index] = simulate_at(point);
      for (std::size_t stage = 0; stage < stages.size(); ++stage) {
        stages[stage].add(grid[index][first_row + stage], times * share * weight);
        seconds += times * share * weight * grid[index][first_row + stage].seconds;
      }
    });
  };
  Tables& tables = tables_[&health];
  const auto add_layers = [&](std::optional<int> distinct, double share) {
    add_from(tables.layers[distinct], pass.tokens, share,
             [&](int point) { return simulate(health, step_of(point, 1, distinct)); });
  };
  if (tokens < tokens_for_all_experts_ && tokens < pass.tokens * std::ssize(pass.ranks)) {
    interpolate(tokens + 1, [&](int /*index*/, int distinct, double share) { add_layers(distinct, share); });
  } else {
    add_layers(std::nullopt, 1);
  }
  add_from(tables.logits, pass.sampled, 1, [&](int point) { return simulate_excess(health, point, 0); });
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    const double routing = times * routing_seconds_[stage] / health.pace[first_row + stage];
    stages[stage].seconds += routing;
    seconds += routing;
  }
  double prompt_seconds = seconds * prompt_tokens / tokens;
  if (const int images = std::ranges::max_element(pass.ranks, {}, &RankBatch::images)->images;
      images > 0 && step_.choice().images() > 0) {
    seconds = 0;
    add_from(tables.images, images, 1, [&](int point) { return simulate_excess(health, 1, point); });
    prompt_seconds += seconds;
  }

  for (KernelsOfAKind& layers : kernels_) {
    StepCost mean;
    double longest = 0;
    double of_prompts = 0;
    for (const RankBatch& rank : pass.ranks) {
      SequenceCosts::Sum sum;
      layers.costs.add(rank.prompts, sum);
      of_prompts += layers.costs.total(sum).seconds / static_cast<double>(pass.ranks.size());
      layers.costs.add(rank.decodes, sum);
      const StepCost own = layers.costs.total(sum);
      mean.add(own, 1 / static_cast<double>(pass.ranks.size()));
      longest = std::max(longest, own.seconds);
    }
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      const StepCost layer{longest / health.pace[first_row + stage], mean.mxu, mean.vpu, mean.hbm};
      stages[stage].add(layer, times * layers.in_stage[stage]);
      prompt_seconds += times * layers.in_stage[stage] * layer.seconds * of_prompts / mean.seconds;
    }
  }
  return prompt_seconds;
}

double ModelCosts::weight_bytes() const { return most_weight_bytes(step_); }

double ModelCosts::working_bytes(int tokens, int sampled, int images) const {
  return most_working_bytes(step_of(tokens, sampled, std::nullopt, images), site_.pod);
}

// Past the window, only the layers without one grow. A recurrent state is whole from the first token on.
void ModelCosts::add_cache_to(CacheSize& size) const {
  const auto bytes_at = [&](int tokens) {
    TransformerStep step = step_;
    step.work.set_sequence(tokens);
    return most_cache_bytes_per_sequence(step);
  };
  const int window = std::min(step_.model.window(), kLongestWindow);
  const int stride = step_.mesh.ways(step_.context());
  const double of_global = (bytes_at(window + 2 * stride) - bytes_at(window + stride)) / stride;
  size.add_layers(of_global, CacheSize::kNoWindow);
  const double of_all = (bytes_at(2 * stride) - bytes_at(stride)) / stride;
  if (of_all > of_global) size.add_layers(of_all - of_global, window);
  if (const double state = bytes_at(stride) - stride * of_all; state > 0) size.add_layers(state, 1);
}

}  // namespace podsim::serving
