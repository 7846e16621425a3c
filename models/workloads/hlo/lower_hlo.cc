#include "models/workloads/hlo/lower_hlo.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/workloads/checkpoints.h"
#include "models/workloads/hlo/graph/contents.h"
#include "models/workloads/hlo/graph/graph_builder.h"
#include "models/workloads/hlo/module/parser.h"
#include "models/workloads/hlo/module/training_state.h"
#include "models/workloads/hlo/shards/own_shards.h"

namespace podsim {
namespace {

// The axes of a mesh read `#sdy.mesh<["dp"=1, "tp2"=4]>`.
bool has_mesh_of_several(std::string_view attributes) {
  if (attributes.find("sdy.mesh") == std::string_view::npos) return false;
  return std::ranges::any_of(split(attributes, '='),
                             [](std::string_view part) { return hlo::leading_integer(part) > 1; });
}

void add_whole_run(const hlo::Module& module, const HloWorkload& workload, int devices, bool is_ideal, Program& program,
                   Notices& notices) {
  check_checkpoints(workload.checkpoints());
  notices.no_effect(workload.has_checkpoints() && !workload.has_total_tokens(), "workload.hlo.checkpoints",
                    "without `total_tokens`");
  if (!workload.has_total_tokens()) return;
  if (!workload.has_tokens()) {
    throw InputError("total_tokens", "the module does not say how many tokens one step has",
                     "give `tokens` too: those of one step, over all of the module's devices");
  }
  Yield& yield = *program.mutable_yield();
  yield.set_total_tokens(workload.total_tokens());
  if (!takes_checkpoints(workload, is_ideal)) return;

  const hlo::SavedState state = hlo::saved_state(module, devices);
  const bool is_inferred = !workload.checkpoints().has_size();
  if (is_inferred && state.bytes == 0) {
    return notices.warn("no_checkpoints",
                        "the module is no training step that returns its state, so the whole run is taken to save "
                        "nothing and never to fail; to add both, give workload.hlo.checkpoints.size");
  }
  if (is_inferred && state.is_assumed) {
    notices.warn("assumed_checkpoint_size",
                 fmt::format("the module does not say how its state is sharded, so a checkpoint is taken to be "
                             "{}; to change that, give workload.hlo.checkpoints.size",
                             format_bytes(state.bytes)));
  }
  *yield.mutable_checkpoints() = with_default_size(workload.checkpoints(), state.bytes);
}

}  // namespace

// A partitioned module keeps its sharding annotations, so they decide only if it has no other sign of partitioning.
bool is_partitioned(const hlo::Module& module) {
  const hlo::Computation& entry = module.computations[module.entry];
  if (module.is_compiled() || entry.name.find("_spmd") != std::string_view::npos) return true;
  const bool has_mesh = has_mesh_of_several(module.attributes["frontend_attributes"]);
  const bool is_sharded = module.mentions("sharding={devices=");
  const bool has_collectives = module.mentions("replica_groups=") || module.mentions("source_target_pairs=");
  return !(has_mesh || is_sharded || (to_integer(module.attributes["num_partitions"]) > 1 && !has_collectives));
}

ShardedStep lower_hlo(const hlo::Module& module, const HloWorkload& workload, const DeviceModel& device,
                      const Fabric& fabric, Notices& notices, const compiler::Options& options) {
  if (!is_partitioned(module)) {
    throw module.error(module.computations[module.entry].name,
                       "this module is not yet partitioned: its shapes are global, and it lacks its collectives",
                       hlo::kRecipe);
  }
  const std::optional<hlo::Module> sharded = hlo::with_own_shards(module, notices);
  hlo::ModuleGraph graph = hlo::build_graph(sharded ? *sharded : module, workload, notices);
  if (module.other_graphs > 0)
    notices.warn("several_graphs",
                 fmt::format("the file holds {} graphs, of which the longest is run", module.other_graphs + 1));
  if (graph.is_compiled && !module.has_tiles) {
    notices.warn(
        "optimised_for_other_hardware",
        "this module was optimised for a CPU or GPU, and is taken literally; on a CPU, bf16 becomes f32, so its "
        "bytes are inflated. A dump from right after the partitioner is the better input");
  }

  const hlo::GroupTable groups(module, graph, fabric, notices);
  std::vector<GroupSet> group_sets = groups.address(graph, fabric.devices_per_slice());
  hlo::infer_contents(graph);
  const double flops = hlo::count_model_flops(graph, device);
  const auto mesh = groups.infer_mesh(graph, fabric.devices_per_slice());

  graph.nodes.shrink_to_fit();  // The compiler can use the room.
  Program program = compiler::compile(std::move(graph), device, options);

  if (flops > 0) program.mutable_yield()->set_model_flops(flops * fabric.devices());
  for (GroupSet& set : group_sets) *program.add_group_sets() = std::move(set);
  if (mesh) program.set_mesh(*mesh);

  const Replication replication{groups.devices(), fabric.devices() / groups.devices()};
  if (replication.replicas > 1) {
    replicate(program, replication);
    const double bytes =
        workload.has_gradient_bytes() ? static_cast<double>(workload.gradient_bytes()) : hlo::gradient_bytes(module);
    add_gradient_all_reduce(program, replication, {bytes, "workload.hlo.gradient_bytes"}, device, options.overlap_dcn,
                            notices);
  }
  notices.no_effect(workload.has_gradient_bytes() && replication.replicas == 1, "workload.hlo.gradient_bytes",
                    "unless further slices run copies of the module");
  if (workload.has_tokens()) program.mutable_yield()->set_tokens(workload.tokens() * replication.replicas);
  add_whole_run(module, workload, replication.devices, device.ideal(), program, notices);
  return {std::move(program), replication.devices};
}

}  // namespace podsim
