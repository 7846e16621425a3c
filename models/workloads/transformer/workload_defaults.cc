#include "models/workloads/transformer/workload_defaults.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "engine/base/text.h"
#include "models/workloads/batch.h"
#include "models/workloads/checkpoints.h"
#include "models/workloads/transformer/matrices.h"
#include "models/workloads/transformer/optimizer_step.h"
#include "models/workloads/transformer/vision_tower.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;

void complete_training(Workload& work, const Chip& chip) {
  check_can_train(chip, "phase");
  const bool has_lists = !work.keep().empty() ||
                         std::ranges::any_of(work.offload(), [](int tensor) { return tensor != Workload::OPTIMIZER; });
  if (!work.has_remat()) work.set_remat(has_lists ? Workload::CUSTOM : Workload::FULL);
  if (has_lists && work.remat() != Workload::CUSTOM) {
    throw InputError("remat", "`keep` and `offload` choose what is saved, and so does this policy",
                     "use remat: custom with them");
  }
  for (const int tensor : work.keep()) {
    if (tensor != Workload::OPTIMIZER && std::ranges::count(work.offload(), tensor) == 0) continue;
    throw InputError("keep",
                     tensor == Workload::OPTIMIZER
                         ? "the optimizer's state is no activation to keep"
                         : fmt::format("{} is in both `keep` and `offload`",
                                       lower_case(Workload::Tensor_Name(static_cast<Workload::Tensor>(tensor)))),
                     "`keep` lists activations that stay in HBM, and `offload` those that go to the host");
  }
  work.set_optimizer(work.optimizer());
  work.set_schedule(work.schedule());
  if (work.schedule() == Workload::INTERLEAVED && !work.has_virtual_stages()) work.set_virtual_stages(2);
  check_checkpoints(work.checkpoints());
}

void check_matrices(const Workload& work, const Architecture& model, Notices& notices) {
  const bool trains = work.phase() == Workload::TRAIN;
  if (trains && !work.has_lora_rank() && !work.choice().quantisation().empty()) {
    throw InputError("quantisation", "quantised matrices are frozen, and this step trains them",
                     "give `lora_rank` to train adapters, or `precision` to multiply in a narrow type");
  }
  notices.no_effect(!work.lora_matrices().empty() && !(trains && work.has_lora_rank()), "lora_matrices",
                    "but in training with `lora_rank`");
  if (!trains || !work.has_lora_rank()) return;
  if (has_adapters(work, ModelChoice::EMBEDDING))
    throw InputError("lora_matrices", "podsim has no adapters for the embedding", "leave it out");
  if (std::ranges::none_of(matrices_of(model), [&](Matrix matrix) { return has_adapters(work, matrix); })) {
    throw InputError("lora_matrices", fmt::format("{} has none of the matrices that LoRA would adapt", model.name()),
                     "list some of those that it has, such as `attention` or `mlp`");
  }
}

void check_images(const Workload& work, const Architecture& model, Notices& notices) {
  const int images = work.choice().images();
  notices.no_effect(work.train_vision() && (images == 0 || work.phase() != Workload::TRAIN), "train_vision",
                    "but in training with `images`");
  if (images == 0) return;
  if (!model.has_vision()) {
    throw InputError("images", fmt::format("podsim knows no vision tower of {}", model.name()),
                     "name a model of Gemma 3 or 4, Llama 4, Qwen3-VL or Qwen3.5, or give `override: {vision: ...}`");
  }
  const Architecture::Vision& vision = model.vision();
  const std::int64_t tokens = std::int64_t{images} * tokens_of_image(vision);
  if (work.has_sequence() && work.sequence() < tokens) {
    throw InputError("images",
                     fmt::format("{} images take {} tokens, and a sequence has {}", images, tokens, work.sequence()),
                     "count their tokens in `sequence`");
  }
  if (const auto& given = work.choice().override().vision();
      vision.any_size() && !given.has_patches() && !given.has_tiles()) {
    notices.warn(
        "assumed_image_size",
        fmt::format("this model keeps an image's size, so each is taken to have {} x {} patches, which make {} "
                    "tokens; `override.vision` takes other `tiles` and `patches`",
                    vision.tiles(), vision.patches(), tokens_of_image(vision)));
  }
}

void warn_of_padding(int heads, int devices, std::string_view axes, Notices& notices) {
  if (heads % devices == 0) return;
  notices.warn("padded_heads", fmt::format("{} heads do not divide over the {} devices of {}, so they are padded to {}",
                                           heads, devices, axes, (heads + devices - 1) / devices * devices));
}

}  // namespace

void complete_workload(Workload& work, const Architecture& model, const Chip& chip, Notices& notices) {
  const bool trains = work.phase() == Workload::TRAIN;
  const bool has_cache = work.phase() == Workload::PREFILL || work.phase() == Workload::DECODE;
  ModelChoice& choice = *work.mutable_choice();
  if (trains) complete_training(work, chip);
  check_matrices(work, model, notices);
  check_images(work, model, notices);
  if (has_cache && model.encoder() && work.has_sequence())  // A server's step has no length, and may only embed.
    throw InputError("phase", fmt::format("{} is an encoder, and generates nothing", model.name()),
                     "use phase: forward or train");
  for (const auto& [is_given, field] : {std::pair(work.has_optimizer(), "optimizer"),
                                        {work.has_remat(), "remat"},
                                        {work.has_schedule(), "schedule"},
                                        {!work.keep().empty(), "keep"},
                                        {!work.offload().empty(), "offload"},
                                        {work.has_gradients(), "gradients"},
                                        {work.has_first_moment(), "first_moment"},
                                        {work.has_virtual_stages(), "virtual_stages"},
                                        {work.has_shard_optimizer(), "shard_optimizer"},
                                        {work.has_kernels(), "kernels"},
                                        {work.has_sum_gradients_once(), "sum_gradients_once"},
                                        {work.has_teacher_override(), "teacher"},
                                        {work.has_lora_rank(), "lora_rank"}}) {
    notices.no_effect(is_given && !trains, field, "outside training");
  }
  notices.no_effect(trains && work.has_first_moment() &&
                        (work.optimizer() == Workload::ADAFACTOR || work.optimizer() == Workload::SGD),
                    "first_moment", "with an optimizer that keeps none");
  notices.no_effect(work.has_checkpoints() && !(trains && work.has_total_tokens()), "checkpoints",
                    "but on a training run with `total_tokens`");
  notices.no_effect(work.logit_tiles() > 1 && has_cache, "logit_tiles", "in prefill and decode");
  notices.no_effect(choice.has_expert_method() && model.experts() == 0, "expert_method", "on a dense model");
  if (choice.has_capacity_factor() && choice.expert_method() != ModelChoice::ALL_TO_ALL)
    throw InputError("expert_method", "experts with a `capacity_factor` take their tokens by an all-to-all",
                     "keep one of the two");
  notices.no_effect(work.has_document_tokens() && has_cache, "document_tokens", "in prefill and decode");
  notices.no_effect(choice.has_whole_experts() && model.experts() == 0, "whole_experts", "on a dense model");
  notices.no_effect(choice.has_expert_weights() && model.experts() == 0, "expert_weights", "on a dense model");
  notices.no_effect(work.has_context_method() && work.phase() == Workload::DECODE, "context_method", "in decoding");
  if (work.context_method() == Workload::RING && !choice.flash_attention())
    throw InputError("context_method", "ring attention works in blocks, as flash attention does",
                     "leave out flash_attention: false");
  notices.no_effect(choice.has_kv_cache() && !has_cache, "kv_cache", "outside prefill and decode");
  notices.no_effect(choice.has_capacity_factor() && model.experts() == 0, "capacity_factor", "on a dense model");
  notices.no_effect(choice.has_routing_skew() && (model.experts() == 0 || choice.has_capacity_factor()), "routing_skew",
                    "but on dropless experts");

  const Architecture& changes = choice.override();
  notices.no_effect(model.experts() == 0 && (changes.has_experts_per_token() || changes.has_expert_d_ff() ||
                                             changes.has_shared_d_ff() || changes.has_dense_layers()),
                    "override", "on the experts of a dense model");
  if (trains && !work.has_lora_rank() && choice.has_weights() && bytes_per_element(choice.weights()) < 2)
    notices.warn("widened_gradients", "weights of under 16 bits are trained with gradients and optimizer state of 16");

  if (!choice.has_precision()) choice.set_precision(usual_type(chip));
  if (!choice.has_weights()) choice.set_weights(trains && !work.has_lora_rank() ? F32 : usual_type(chip));
  if (!choice.has_kv_cache() && has_cache) choice.set_kv_cache(usual_type(chip));
  check_one_batch(work.has_batch(), work.has_batch_per_device());
}

std::string default_mesh(const Workload& work, const Architecture& model, int devices_per_slice) {
  if (work.phase() == Workload::TRAIN) return "fsdp=-1";
  if (work.phase() == Workload::FORWARD) return "data=-1";
  return fmt::format("data=-1,tensor={}", std::gcd(devices_per_slice, model.heads()));
}

void warn_of_mesh(const TransformerStep& step, Notices& notices) {
  const Workload& work = step.work;
  const ModelChoice& choice = step.choice();
  const int context = step.mesh.ways(step.context());
  const int tensor = step.mesh.ways(axes::kHeads);
  const bool routes = step.mesh.ways(axes::kRunningExperts) > 1 && !choice.has_capacity_factor() &&
                      choice.expert_method() != ModelChoice::DENSE;
  autodiff::AxisSet busy = step.mesh.in_role("stage");
  for (const auto& axis : {axes::kBatch, axes::kLength, axes::kHeads, axes::kHidden, axes::kRunningExperts})
    busy |= step.mesh.axes_of(axis);
  for (const std::string& axis : step.mesh.group(step.mesh.all() & ~busy).axes)
    notices.warn("repeated_work",
                 fmt::format("by these rules, `{}` splits no work, so its devices repeat each other's", axis));
  const bool experts_share_tokens = (step.mesh.axes_of(axes::kRunningExperts) &
                                     ~step.mesh.sharding_of(step.tokens_by({}, axes::kRoutedLength)).all()) != 0;
  notices.no_effect(choice.has_capacity_factor() && experts_share_tokens, "capacity_factor",
                    "where the `expert` axis splits no tokens");
  if (choice.has_expert_buffer() && routes && choice.expert_buffer() < std::max(1.0, choice.routing_skew()))
    notices.warn("dropped_tokens", "`expert_buffer` has no room for all tokens, and the rest are dropped");
  notices.no_effect(work.remat_layers() > 1 && !(step.trains() && work.scan_layers() && step.stages() == 1),
                    "remat_layers", "but in training with a scan and no pipeline");
  notices.no_effect(!work.scan_layers() && step.stages() > 1, "scan_layers", "in a pipeline");
  notices.no_effect(choice.has_expert_buffer() && !routes, "expert_buffer",
                    "where no `expert` axis splits dropless experts");
  notices.no_effect(work.schedule() != Workload::ONE_F_ONE_B && step.stages() == 1, "schedule",
                    "without a `stage` axis");
  notices.no_effect(work.schedule() == Workload::ONE_F_ONE_B && work.virtual_stages() > 1 && step.stages() == 1,
                    "virtual_stages", "without a `stage` axis");
  notices.no_effect(work.context_method() != Workload::ALL_GATHER && context == 1, "context_method",
                    "without a `context` axis");
  if (step.trains() && work.microbatches() < step.stages())
    notices.warn("idle_pipeline", "with fewer `microbatches` than stages, the pipeline is idle for most of the step");
  notices.no_effect(work.has_weight_gather() && step.mesh.axes_of(axes::kEmbed) == 0, "weight_gather",
                    "where no weights are gathered");
  notices.no_effect(step.trains() && work.shard_optimizer() && replicas_of(step) == 0, "shard_optimizer",
                    "without a `data` axis");
  notices.no_effect(!choice.collective_matmul() && tensor == 1, "collective_matmul", "without a `tensor` axis");
  notices.no_effect(choice.expert_axis_splits() != ModelChoice::BATCH && step.mesh.in_role("expert") == 0,
                    "expert_axis_splits", "without an `expert` axis");
  notices.no_effect(choice.expert_chunks() > 1 && (!routes || choice.expert_axis_splits() == ModelChoice::TENSOR),
                    "expert_chunks", "where no tokens travel to dropless experts");

  const bool splits_heads = !step.decodes() && work.context_method() == Workload::ULYSSES && context > 1;
  warn_of_padding(step.model.heads(), tensor * (splits_heads ? context : 1),
                  splits_heads ? "`tensor` and `context`" : "`tensor`", notices);
}

}  // namespace podsim
