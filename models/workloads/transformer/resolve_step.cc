#include "models/workloads/transformer/resolve_step.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"
#include "models/workloads/batch.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;

// Outside the routed experts, the `expert` axis leaves the batch and goes wherever its partner goes.
void join_expert_axis(LogicalRules& rules, const std::string& partner) {
  constexpr std::array kOfExperts = {axes::kExperts,     axes::kRunningExperts, axes::kEmbedExperts,
                                     axes::kEmbedRouter, axes::kExpertMlp,      axes::kGatheredMlp};
  for (auto& [axis, over] : rules) {
    if (std::ranges::count(kOfExperts, axis, &autodiff::LogicalAxis::name) > 0) continue;
    std::erase(over, "expert");
    if (std::ranges::count(over, partner) > 0) over.emplace_back("expert");
  }
}

// The `expert` and `tensor` axes both go to the experts' index, or both to each expert's hidden size.
void join_within_experts(LogicalRules& rules, bool keeps_whole) {
  for (auto& [axis, over] : rules) {
    const bool is_index = axis == axes::kExperts.name || axis == axes::kRunningExperts.name;
    if (!is_index && axis != axes::kExpertMlp.name && axis != axes::kGatheredMlp.name) continue;
    std::erase_if(over, [](const std::string& name) { return name == "expert" || name == "tensor"; });
    if (is_index == keeps_whole) over.insert(over.end(), {"expert", "tensor"});
  }
}

void check_divides(int count, const char* things, const std::string& axis, int size) {
  if (count % size == 0) return;
  int below = size;
  while (count % below != 0) --below;
  int above = size;
  while (above < count && count % above != 0) ++above;
  throw InputError("", fmt::format("{} {} do not divide over {}={}", count, things, axis, size),
                   count % above == 0 ? fmt::format("the nearest that work are {0}={1} and {0}={2}", axis, below, above)
                                      : fmt::format("the nearest that works is {}={}", axis, below));
}

void check_pipeline(const TransformerStep& step) {
  const int stages = step.stages();
  const int chunks = step.virtual_stages();
  const int layers = step.model.layers() + (step.decodes() ? 0 : step.model.encoder_layers());
  if (step.has_teacher() && stages > 1)
    throw InputError("teacher", "podsim has no pipeline with a teacher", "give the devices of `stage` to fsdp");
  if (layers < stages) {
    throw InputError("", fmt::format("{} layers cannot fill stage={}", layers, stages),
                     fmt::format("the most that works is stage={}", layers));
  }
  if (layers / chunks < stages) {
    throw InputError("virtual_stages",
                     fmt::format("{} layers cannot fill {} runs on each of {} stages", layers, chunks, stages),
                     fmt::format("the most that works is {}", layers / stages));
  }
  if (chunks > 1 && step.work.microbatches() % stages != 0) {
    throw InputError("microbatches", "with `virtual_stages`, microbatches go round in groups of one for each stage",
                     fmt::format("give a multiple of {}", stages));
  }
}

void check_splits(const TransformerStep& step) {
  const Workload& work = step.work;
  if (const int context = step.mesh.ways(step.context()); !step.decodes() && work.sequence() % context != 0) {
    throw InputError(
        "", fmt::format("{} tokens of a sequence do not divide over context={}", work.sequence(), context),
        fmt::format("make `sequence` a multiple of {}, or give some of those devices to another axis", context));
  }
  const autodiff::Group experts = step.mesh.group(step.mesh.axes_of(axes::kRunningExperts));
  check_divides(step.model.experts(), "experts", join(experts.axes, " x "), experts.size);
  if (step.has_teacher())
    check_divides(step.work.teacher_override().experts(), "experts of the teacher", join(experts.axes, " x "),
                  experts.size);
  check_pipeline(step);
  if (work.logit_tiles() > step.queries() && step.trains()) {
    throw InputError("logit_tiles",
                     fmt::format("{:g} tokens of a sequence cannot fill {} tiles", step.queries(), work.logit_tiles()),
                     "give fewer");
  }
}

}  // namespace

void check_mesh_axes(const Placement& placement) {
  for (const MeshAxis& axis : placement.axes()) {
    if (axis.size() == 1 || std::ranges::count(known_mesh_axes(), axis.name) > 0) continue;
    throw InputError(axis.in_slice == 1 && axis.across_slices > 1 ? "dcn_mesh" : "mesh",
                     fmt::format("a transformer has no mesh axis {}", in_quotes(axis.name)),
                     suggest(axis.name, known_mesh_axes()));
  }
}

void check_has_experts(const Architecture& model, const Placement& placement) {
  if (const int size = placement.axis_size("expert"); size > 1 && model.experts() == 0)
    throw InputError("model", fmt::format("{} has no experts for expert={}", model.name(), size),
                     "give those devices to fsdp");
}

autodiff::Mesh mesh_of(const Workload& work, const Placement& placement, const Stack& stack) {
  const std::string usual = work.phase() == Workload::TRAIN    ? stack.training_rules()
                            : work.phase() == Workload::DECODE ? "decode"
                                                               : "prefill";
  const std::string name = work.has_rules() ? work.rules() : usual;
  const RuleTable table = within("rules", [&] { return find_rules(name); });
  for (const MeshAxis& axis : placement.axes()) {
    if (axis.size() == 1 || table.mesh_axes.empty() || std::ranges::count(table.mesh_axes, axis.name) > 0) continue;
    throw InputError("rules", fmt::format("the rules {} have no mesh axis `{}`", name, axis.name),
                     "give those devices to one of " + join(table.mesh_axes));
  }
  LogicalRules rules = with_changes(table.rules, work.axis_rules());
  if (const ModelChoice::AttentionSplit split = work.choice().expert_axis_splits(); split != ModelChoice::BATCH)
    join_expert_axis(rules, split == ModelChoice::CONTEXT ? "context" : "tensor");
  if (work.choice().has_whole_experts()) join_within_experts(rules, work.choice().whole_experts());
  std::vector<autodiff::Mesh::Axis> axes;
  for (const MeshAxis& axis : placement.axes())
    axes.push_back({axis.name, axis.name, axis.size(), axis.across_slices > 1});
  return {std::move(axes), rules};
}

TransformerStep place_step(const Workload& work, const Architecture& model, const Placement& placement,
                           const Pod& pod) {
  const DataType precision = work.choice().precision();
  TransformerStep step{.model = model,
                       .work = work,
                       .mesh = mesh_of(work, placement, pod.stack),
                       .activations = bytes_per_element(precision) >= 2 ? precision : usual_type(pod.device.chip())};
  if (step.trains()) {
    step.kernels = pod.stack.training();
    // Only tokamax has kernels for a ring, for Ulysses and for sparse attention. Its backward pass is always fused.
    if ((work.context_method() != Workload::ALL_GATHER && step.context() != 0) || model.has_indexer()) {
      step.kernels.set_static_grid(false);
      step.kernels.set_fused_backward(true);
    }
    step.kernels.MergeFrom(work.kernels());
  }
  if (step.has_cache()) step.server = pod.stack.server();
  return step;
}

TransformerStep resolve_step(const Workload& work, const Architecture& model, const Placement& placement,
                             const Pod& pod) {
  TransformerStep step = place_step(work, model, placement, pod);
  check_splits(step);
  const double devices = pod.fabric.devices();
  step.batch = work.has_batch() ? static_cast<double>(work.batch()) : work.batch_per_device() * devices;
  const std::string field = work.has_batch() ? "batch" : "batch_per_device";
  if (step.batch != std::round(step.batch)) {
    throw InputError(
        field,
        fmt::format("{:g} sequences on each of {:g} devices make no whole batch", work.batch_per_device(), devices),
        "give `batch`");
  }
  autodiff::Group over = step.mesh.group(step.mesh.axes_of(axes::kBatch));
  if (work.microbatches() > 1) over.axes.emplace_back("microbatches");
  split_batch(std::llround(step.batch), std::int64_t{over.size} * work.microbatches(), field, join(over.axes, " x "));
  return step;
}

}  // namespace podsim
