#include "models/workloads/transformer/step.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/base/text.h"
#include "models/workloads/batch.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;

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

void complete_training(Workload& work, const Chip& chip) {
  check_can_train(chip, "phase");
  const bool has_lists = !work.keep().empty() || std::any_of(work.offload().begin(), work.offload().end(),
                                                             [](int tensor) { return tensor != Workload::OPTIMIZER; });
  if (!work.has_remat()) work.set_remat(has_lists ? Workload::CUSTOM : Workload::FULL);
  if (has_lists && work.remat() != Workload::CUSTOM) {
    throw InputError("remat", "`keep` and `offload` choose what is saved, and so does this policy",
                     "use remat: custom with them");
  }
  for (const int tensor : work.keep()) {
    if (tensor != Workload::OPTIMIZER && !contains(work.offload(), static_cast<Workload::Tensor>(tensor))) continue;
    throw InputError("keep",
                     tensor == Workload::OPTIMIZER
                         ? "the optimizer's state is no activation to keep"
                         : fmt::format("{} is in both `keep` and `offload`",
                                       lower_case(Workload::Tensor_Name(static_cast<Workload::Tensor>(tensor)))),
                     "`keep` lists activations that stay in HBM, and `offload` those that go to the host");
  }
  work.set_optimizer(work.optimizer());
  work.set_schedule(work.schedule());
}

}  // namespace

int TransformerStep::size_of(const std::string& axis) const {
  return axis == "data"      ? data
         : axis == "stage"   ? stage
         : axis == "fsdp"    ? fsdp
         : axis == "context" ? context
         : axis == "expert"  ? expert
                             : tensor;
}

TransformerStep::Axes TransformerStep::real_axes(const Axes& names) const {
  Axes axes = names;
  std::erase_if(axes, [&](const std::string& axis) { return size_of(axis) == 1; });
  return axes;
}

TransformerStep::Axes TransformerStep::shard_axes(bool of_experts) const {
  if (!trains()) return real_axes({"fsdp"});
  return of_experts ? real_axes({"fsdp", "context"}) : real_axes({"fsdp", "context", "expert"});
}

int TransformerStep::devices_along(const Axes& names) const {
  int count = 1;
  for (const std::string& axis : names) count *= size_of(axis);
  return count;
}

autodiff::Group TransformerStep::group(const Axes& names) const {
  const bool crosses = std::find_first_of(names.begin(), names.end(), dcn_axes.begin(), dcn_axes.end()) != names.end();
  return {real_axes(names), devices_along(names), crosses};
}

TransformerStep::Axes TransformerStep::replica_axes() const {
  return work.has_lora_rank() ? real_axes({"data", "fsdp", "context", "expert"}) : real_axes({"data"});
}

DataType TransformerStep::gradient_type() const { return work.has_gradients() ? work.gradients() : trained_type(work); }

// Adafactor's state is factored, and so is tiny.
double TransformerStep::state_width() const {
  const double usual = bytes_per_element(trained_type(work));
  const double first = work.has_first_moment() ? bytes_per_element(work.first_moment()) : usual;
  if (work.optimizer() == Workload::ADAM || work.optimizer() == Workload::ADAMW) return first + usual;
  return work.optimizer() == Workload::LION ? first : 0;
}

bool TransformerStep::offloads(Workload::Tensor tensor) const { return contains(work.offload(), tensor); }

bool TransformerStep::keeps(Workload::Tensor tensor) const {
  if (offloads(tensor)) return false;
  if (tensor == Workload::LAYER_INPUT || work.remat() == Workload::NONE) return true;
  return work.remat() == Workload::MINIMAL ? tensor != Workload::CONTEXT && tensor != Workload::MLP_OUT
                                           : contains(work.keep(), tensor);
}

void complete_workload(Workload& work, const Architecture& model, const Chip& chip, Warnings& warnings) {
  const bool trains = work.phase() == Workload::TRAIN;
  const bool has_cache = work.phase() == Workload::PREFILL || work.phase() == Workload::DECODE;
  ModelChoice& choice = *work.mutable_choice();
  if (trains) complete_training(work, chip);
  if (has_cache && model.encoder())
    throw InputError("phase", fmt::format("{} is an encoder, and generates nothing", model.name()),
                     "use phase: forward or train");
  for (const auto& [is_given, field] : {std::pair(work.has_optimizer(), "optimizer"),
                                        {work.has_remat(), "remat"},
                                        {work.has_schedule(), "schedule"},
                                        {!work.keep().empty(), "keep"},
                                        {!work.offload().empty(), "offload"},
                                        {work.has_gradients(), "gradients"},
                                        {work.has_first_moment(), "first_moment"},
                                        {work.has_lora_rank(), "lora_rank"}}) {
    warnings.no_effect(is_given && !trains, field, "outside training");
  }
  warnings.no_effect(trains && work.has_first_moment() &&
                         (work.optimizer() == Workload::ADAFACTOR || work.optimizer() == Workload::SGD),
                     "first_moment", "with an optimizer that keeps none");
  warnings.no_effect(work.has_context_method() && work.phase() == Workload::DECODE, "context_method", "in decoding");
  if (work.context_method() == Workload::RING && !choice.flash_attention())
    throw InputError("context_method", "ring attention works in blocks, as flash attention does",
                     "leave out flash_attention: false");
  warnings.no_effect(choice.has_kv_cache() && !has_cache, "kv_cache", "outside prefill and decode");
  warnings.no_effect(choice.has_capacity_factor() && model.experts() == 0, "capacity_factor", "on a dense model");
  warnings.no_effect(choice.has_routing_skew() && (model.experts() == 0 || choice.has_capacity_factor()),
                     "routing_skew", "but on dropless experts");

  const Architecture& changes = choice.override();
  warnings.no_effect(model.experts() == 0 && (changes.has_experts_per_token() || changes.has_expert_d_ff() ||
                                              changes.has_shared_d_ff() || changes.has_dense_layers()),
                     "override", "on the experts of a dense model");
  if (trains && !work.has_lora_rank() && choice.has_weights() && bytes_per_element(choice.weights()) < 2)
    warnings.add("weights of under 16 bits are trained with gradients and optimizer state of 16");

  if (!choice.has_precision()) choice.set_precision(usual_type(chip));
  if (!choice.has_weights()) choice.set_weights(trains && !work.has_lora_rank() ? F32 : usual_type(chip));
  if (!choice.has_kv_cache() && has_cache) choice.set_kv_cache(usual_type(chip));
  if (work.has_batch() == work.has_batch_per_device())
    throw InputError("batch", "the batch must be given once", "give `batch` or `batch_per_device`");
}

std::string default_mesh(const Workload& work, const Architecture& model, int devices_per_slice) {
  if (work.phase() == Workload::TRAIN) return "fsdp=-1";
  if (work.phase() == Workload::FORWARD) return "data=-1";
  return fmt::format("data=-1,tensor={}", std::gcd(devices_per_slice, model.heads()));
}

void check_mesh_axes(const Placement& placement) {
  const std::vector<std::string> known = {"data", "stage", "fsdp", "context", "expert", "tensor"};
  for (const MeshAxis& axis : placement.axes()) {
    if (std::find(known.begin(), known.end(), axis.name) != known.end()) continue;
    throw InputError(axis.in_slice == 1 && axis.across_slices > 1 ? "dcn_mesh" : "mesh",
                     fmt::format("a transformer has no mesh axis {}", in_quotes(axis.name)), suggest(axis.name, known));
  }
}

void warn_of_idle_switches(const Workload& work, const Placement& placement, Warnings& warnings) {
  warnings.no_effect(work.schedule() == Workload::GPIPE && placement.axis_size("stage") == 1, "schedule",
                     "without a `stage` axis");
  warnings.no_effect(work.context_method() != Workload::ALL_GATHER && placement.axis_size("context") == 1,
                     "context_method", "without a `context` axis");
  warnings.no_effect(
      work.has_weight_gather() &&
          placement.axis_size("fsdp") * placement.axis_size("context") * placement.axis_size("expert") == 1,
      "weight_gather", "where no weights are gathered");
  warnings.no_effect(!work.choice().collective_matmul() && placement.axis_size("tensor") == 1, "collective_matmul",
                     "without a `tensor` axis");
}

TransformerStep resolve_step(const Workload& work, const Architecture& model, const Placement& placement,
                             const Pod& pod) {
  const DataType precision = work.choice().precision();
  TransformerStep step{.model = model,
                       .work = work,
                       .data = placement.axis_size("data"),
                       .stage = placement.axis_size("stage"),
                       .fsdp = placement.axis_size("fsdp"),
                       .context = placement.axis_size("context"),
                       .expert = placement.axis_size("expert"),
                       .tensor = placement.axis_size("tensor"),
                       .activations = bytes_per_element(precision) >= 2 ? precision : usual_type(pod.device.chip())};
  if (step.trains()) step.kernels = pod.stack.training();
  if (step.has_cache()) step.server = pod.stack.server();
  for (const MeshAxis& axis : placement.axes()) {
    if (axis.across_slices > 1) step.dcn_axes.push_back(axis.name);
  }
  check_divides(model.heads(), "heads", "tensor", step.tensor);
  if (!step.decodes() && work.sequence() % step.context != 0) {
    throw InputError(
        "", fmt::format("{} tokens of a sequence do not divide over context={}", work.sequence(), step.context),
        fmt::format("make `sequence` a multiple of {}, or give some of those devices to another axis", step.context));
  }
  if (!step.decodes() && work.context_method() == Workload::ULYSSES)
    check_divides(model.heads() / step.tensor, "heads of a device, which ulysses splits,", "context", step.context);
  if (step.expert > 1 && model.experts() == 0)
    throw InputError("model", fmt::format("{} has no experts for expert={}", model.name(), step.expert),
                     "give those devices to fsdp");
  check_divides(model.experts(), "experts", "expert", step.expert);
  if (const int layers = model.layers() + (step.decodes() ? 0 : model.encoder_layers()); layers < step.stage) {
    throw InputError("", fmt::format("{} layers cannot fill stage={}", layers, step.stage),
                     fmt::format("the most that works is stage={}", layers));
  }

  const std::int64_t ways = std::int64_t{step.data} * step.fsdp * step.expert;
  const double devices = static_cast<double>(ways) * step.stage * step.context * step.tensor;
  step.batch = work.has_batch() ? static_cast<double>(work.batch()) : work.batch_per_device() * devices;
  const std::string field = work.has_batch() ? "batch" : "batch_per_device";
  if (step.batch != std::round(step.batch)) {
    throw InputError(
        field,
        fmt::format("{:g} sequences on each of {:g} devices make no whole batch", work.batch_per_device(), devices),
        "give `batch`");
  }
  TransformerStep::Axes over = step.real_axes({"data", "fsdp", "expert"});
  if (work.microbatches() > 1) over.emplace_back("microbatches");
  step.sequences =
      static_cast<double>(split_batch(std::llround(step.batch), ways * work.microbatches(), field, join(over, " x ")));
  return step;
}

}  // namespace podsim
