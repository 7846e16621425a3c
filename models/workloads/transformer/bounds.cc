#include "models/workloads/transformer/bounds.h"

#include <algorithm>

#include "engine/base/notices.h"
#include "models/compiler/compile.h"
#include "models/kernels/kernel_cost.h"
#include "models/workloads/transformer/matrices.h"
#include "models/workloads/transformer/pipeline_stage.h"

namespace podsim {
namespace {

// The costs of one microbatch that no fusion or schedule can remove.
struct Tally {
  double core_seconds = 0;
  double weight_bytes = 0;    // Read by matmuls.
  double received_bytes = 0;  // From other chips.
  double summed_bytes = 0;    // The part of those from all-reduces and reduce-scatters.
  double gathered_bytes = 0;  // The part from all-gathers.
  double pallas_seconds = 0;  // The part of the core's time in which it can drive no gather.
};

void add_up(const Op& op, double times, const TransformerStep& step, const DeviceModel& device, Tally& tally) {
  for (const Op& inner : op.repeat().ops())
    add_up(inner, times * static_cast<double>(op.repeat().times()), step, device, tally);
  if (op.has_collective()) {
    double members = 1;
    for (const autodiff::Mesh::Axis& axis : step.mesh.axes()) {
      if (std::ranges::count(op.collective().axes(), axis.name) > 0) members *= axis.size;
    }
    const double from_elsewhere = std::max(0.0, 1 - device.chip().fabric().devices_per_chip() / members);
    const double bytes = times * from_elsewhere * static_cast<double>(op.collective().size());
    const Collective::Kind kind = op.collective().kind();
    tally.received_bytes += bytes;
    if (kind == Collective::ALL_REDUCE || kind == Collective::REDUCE_SCATTER) tally.summed_bytes += bytes;
    if (kind == Collective::ALL_GATHER) tally.gathered_bytes += bytes;
  }
  Notices unheard;
  const auto cost = kernel_cost(op, device, unheard);
  if (!cost) return;
  // Fusion decides a matmul's traffic, so only its time on the MXU is certain.
  const OpCost certain =
      op.has_matmul()
          ? OpCost{.mxu_seconds = cost->matmul_flops / device.matrix_rate(op.matmul().dtype(), DEFAULT, unheard).peak}
          : *cost;
  const double seconds = times * std::min(device.seconds_alone(certain), device.seconds_alone(*cost));
  tally.core_seconds += seconds;
  if (op.has_attention() || op.has_grouped_matmul()) tally.pallas_seconds += seconds;
}

Tally tally_of(compiler::Graph graph, const TransformerStep& step, const DeviceModel& device) {
  compiler::simplify(graph);
  Tally tally;
  for (const compiler::Node& node : graph.nodes) {
    if (!node.action) continue;
    const double times = graph.executions(node.region);
    add_up(*node.action, times, step, device, tally);
    if (node.kind == compiler::Kind::kMatmul && graph.nodes[node.inputs[1]].holds == Op::WEIGHTS)
      tally.weight_bytes += times * graph.nodes[node.inputs[1]].bytes();
  }
  return tally;
}

}  // namespace

// A stage's core runs one op at a time, and begins only when a microbatch has passed the stages before it, to which the
// last microbatch's gradients must return. With virtual stages, those are only their first chunks.
StepBounds least_of_step(const TransformerStep& step, const Pod& pod, double ici_inflow) {
  const DeviceModel& device = pod.device;
  const bool is_uniform = count_kinds(layers_of(step.model, step.choice())).size() == 1;
  const int microbatches = step.work.microbatches();
  const bool fills_bubble = step.trains() && step.work.schedule() == TransformerWorkload::ZERO_BUBBLE;
  const double waited_share =
      fills_bubble || (!is_uniform && step.virtual_stages() > 1) ? 0 : 1.0 / step.virtual_stages();
  StepBounds least;
  double earlier_stages = 0;
  Tally pass;
  for (int index = 0; index < step.stages(); ++index) {
    // Among equal layers, no stage in the middle has less to do than the last of them.
    const bool is_middle = is_uniform && index > 0 && index + 1 < step.stages();
    if (!is_middle || index == 1) {
      const int lightest = is_middle ? step.stages() - 2 : index;
      PipelineStage stage(step, lightest, layers_of_stage(step, lightest));
      least.hbm_bytes = std::max(least.hbm_bytes, stage.least_bytes());
      pass = tally_of(stage.write_microbatch(), step, device);
      if (!pod.xla.offloads_gathers && pod.xla.blocks(Collective::REDUCE_SCATTER) &&
          pod.xla.blocks(Collective::ALL_REDUCE)) {
        pass.core_seconds = std::max(pass.core_seconds, pass.pallas_seconds + pass.gathered_bytes / ici_inflow) +
                            pass.summed_bytes / ici_inflow;
      }
    }
    const double reading = device.chip().activations_on_chip() ? 0 : pass.weight_bytes / device.hbm_bandwidth();
    least.seconds = std::max({least.seconds, earlier_stages + microbatches * pass.core_seconds, microbatches * reading,
                              microbatches * pass.received_bytes / ici_inflow});
    earlier_stages += waited_share * pass.core_seconds;
  }
  return least;
}

}  // namespace podsim
