#include "models/workloads/transformer/step.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"
#include "models/workloads/batch.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;
using Role = TransformerStep::Role;

// MaxText's `fsdp_transpose` cuts weights along their other side, and its `tensor_sequence` splits activations by token
// between blocks, as `tensor` does here.
constexpr std::pair<std::string_view, Role> kAxisRoles[] = {
    {"data", Role::kData},           {"stage", Role::kStage},           {"fsdp", Role::kFsdp},
    {"fsdp_transpose", Role::kFsdp}, {"context", Role::kContext},       {"expert", Role::kExpert},
    {"tensor", Role::kTensor},       {"tensor_sequence", Role::kTensor}};

template <typename List>
bool contains(const List& list, Workload::Tensor tensor) {
  return std::find(list.begin(), list.end(), tensor) != list.end();
}

void check_divides(int count, const char* things, const char* axis, int size) {
  if (count % size == 0) return;
  int below = size;
  while (count % below != 0) --below;
  int above = size;
  while (above < count && count % above != 0) ++above;
  throw InputError("", fmt::format("{} {} do not divide over {}={}", count, things, axis, size),
                   count % above == 0 ? fmt::format("the nearest that work are {0}={1} and {0}={2}", axis, below, above)
                                      : fmt::format("the nearest that works is {}={}", axis, below));
}

// Of what the optimizer updates, in 16 bits at least.
DataType trained_type(const Workload& work) {
  if (work.has_lora_rank()) return F32;
  return bytes_per_element(work.choice().weights()) < 2 ? BF16 : work.choice().weights();
}

void check_pipeline(const TransformerStep& step) {
  const int chunks = step.virtual_stages();
  const int layers = step.model.layers() + (step.decodes() ? 0 : step.model.encoder_layers());
  if (layers < step.stage) {
    throw InputError("", fmt::format("{} layers cannot fill stage={}", layers, step.stage),
                     fmt::format("the most that works is stage={}", layers));
  }
  if (layers / chunks < step.stage) {
    throw InputError("virtual_stages",
                     fmt::format("{} layers cannot fill {} runs on each of {} stages", layers, chunks, step.stage),
                     fmt::format("the most that works is {}", layers / step.stage));
  }
  if (chunks > 1 && step.work.microbatches() % step.stage != 0) {
    throw InputError("microbatches", "with `virtual_stages`, microbatches go round in groups of one for each stage",
                     fmt::format("give a multiple of {}", step.stage));
  }
}

}  // namespace

autodiff::Group TransformerStep::group(std::initializer_list<Role> roles, bool of_experts) const {
  const ModelChoice::AttentionSplit split = of_experts ? ModelChoice::BATCH : choice().expert_axis_splits();
  const Role also =
      split == ModelChoice::CONTEXT ? Role::kContext : (split == ModelChoice::TENSOR ? Role::kTensor : Role::kExpert);
  autodiff::Group all;
  for (const Role role : roles) {
    for (const Axis& axis : axes) {
      const bool has_role = axis.role == role || (axis.role == Role::kExpert && also == role);
      if (!has_role || std::ranges::count(all.axes, axis.name) > 0) continue;
      all.axes.push_back(axis.name);
      all.size *= axis.size;
      all.crosses_slices = all.crosses_slices || axis.crosses_slices;
    }
  }
  return all;
}

autodiff::Group TransformerStep::shards(bool of_experts) const {
  if (!trains() && !shards_over_context) return group({Role::kFsdp});
  if (of_experts || choice().expert_axis_splits() == ModelChoice::TENSOR)
    return group({Role::kFsdp, Role::kContext}, of_experts);
  return group({Role::kFsdp, Role::kContext, Role::kExpert});
}

autodiff::Group TransformerStep::replicas() const {
  return work.has_lora_rank() ? group({Role::kData, Role::kFsdp, Role::kContext, Role::kExpert}) : group({Role::kData});
}

DataType TransformerStep::gradient_type() const { return work.has_gradients() ? work.gradients() : trained_type(work); }

// Adafactor's state is factored, and so is tiny. Muon leaves the embedding and the head to Adam.
double TransformerStep::state_width(bool of_vocabulary) const {
  const double usual = bytes_per_element(trained_type(work));
  const double first = work.has_first_moment() ? bytes_per_element(work.first_moment()) : usual;
  if (work.optimizer() == Workload::ADAM || work.optimizer() == Workload::ADAMW) return first + usual;
  if (work.optimizer() == Workload::MUON) return of_vocabulary ? first + usual : first;
  return work.optimizer() == Workload::LION ? first : 0;
}

bool TransformerStep::offloads(Workload::Tensor tensor) const { return contains(work.offload(), tensor); }

bool TransformerStep::keeps(Workload::Tensor tensor) const {
  if (offloads(tensor)) return false;
  if (tensor == Workload::LAYER_INPUT || work.remat() == Workload::NONE) return true;
  return work.remat() == Workload::MINIMAL ? tensor != Workload::CONTEXT && tensor != Workload::MLP_OUT
                                           : contains(work.keep(), tensor);
}

std::optional<Role> role_of(const std::string& axis) {
  const auto* known = std::ranges::find(kAxisRoles, axis, &std::pair<std::string_view, Role>::first);
  return known == std::end(kAxisRoles) ? std::nullopt : std::optional(known->second);
}

void check_mesh_axes(const Placement& placement) {
  for (const MeshAxis& axis : placement.axes()) {
    if (axis.size() == 1 || role_of(axis.name)) continue;
    std::vector<std::string> known;
    for (const auto& [name, role] : kAxisRoles) known.emplace_back(name);
    throw InputError(axis.in_slice == 1 && axis.across_slices > 1 ? "dcn_mesh" : "mesh",
                     fmt::format("a transformer has no mesh axis {}", in_quotes(axis.name)), suggest(axis.name, known));
  }
}

void set_axes(TransformerStep& step, std::vector<TransformerStep::Axis> axes) {
  step.axes = std::move(axes);
  for (const auto& [size, role] : {std::pair(&step.data, Role::kData),
                                   {&step.stage, Role::kStage},
                                   {&step.fsdp, Role::kFsdp},
                                   {&step.context, Role::kContext},
                                   {&step.expert, Role::kExpert},
                                   {&step.tensor, Role::kTensor}})
    *size = step.group({role}).size;
}

TransformerStep place_step(const Workload& work, const Architecture& model, const Placement& placement,
                           const Pod& pod) {
  const DataType precision = work.choice().precision();
  TransformerStep step{.model = model,
                       .work = work,
                       .activations = bytes_per_element(precision) >= 2 ? precision : usual_type(pod.device.chip())};
  if (step.trains()) {
    step.kernels = pod.stack.training();
    step.kernels.MergeFrom(work.kernels());
  }
  if (step.has_cache()) step.server = pod.stack.server();
  std::vector<TransformerStep::Axis> axes;
  for (const MeshAxis& axis : placement.axes()) {
    if (const auto role = role_of(axis.name); role && axis.size() > 1)
      axes.push_back({axis.name, *role, axis.size(), axis.across_slices > 1});
  }
  set_axes(step, std::move(axes));
  return step;
}

TransformerStep resolve_step(const Workload& work, const Architecture& model, const Placement& placement,
                             const Pod& pod) {
  TransformerStep step = place_step(work, model, placement, pod);
  if (!step.decodes() && work.sequence() % step.context != 0) {
    throw InputError(
        "", fmt::format("{} tokens of a sequence do not divide over context={}", work.sequence(), step.context),
        fmt::format("make `sequence` a multiple of {}, or give some of those devices to another axis", step.context));
  }
  if (step.expert > 1 && model.experts() == 0)
    throw InputError("model", fmt::format("{} has no experts for expert={}", model.name(), step.expert),
                     "give those devices to fsdp");
  check_divides(model.experts(), "experts", "expert", step.expert);
  check_pipeline(step);

  const double devices = pod.fabric.devices();
  step.batch = work.has_batch() ? static_cast<double>(work.batch()) : work.batch_per_device() * devices;
  const std::string field = work.has_batch() ? "batch" : "batch_per_device";
  if (step.batch != std::round(step.batch)) {
    throw InputError(
        field,
        fmt::format("{:g} sequences on each of {:g} devices make no whole batch", work.batch_per_device(), devices),
        "give `batch`");
  }
  std::vector<std::string> over = step.group({Role::kData, Role::kFsdp}).axes;
  if (step.batch_ways() > step.data * step.fsdp) over.emplace_back("expert");
  if (work.microbatches() > 1) over.emplace_back("microbatches");
  step.sequences = static_cast<double>(split_batch(
      std::llround(step.batch), std::int64_t{step.batch_ways()} * work.microbatches(), field, join(over, " x ")));
  return step;
}

}  // namespace podsim
