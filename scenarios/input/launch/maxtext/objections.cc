#include "scenarios/input/launch/maxtext/objections.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "engine/base/text.h"
#include "models/workloads/transformer/architecture.h"
#include "scenarios/input/launch/maxtext/facts.h"
#include "scenarios/input/launch/maxtext/model.h"

namespace podsim {
namespace {

using Work = TransformerWorkload;

constexpr int kLeastBlock = 128;  // Of splash attention.

int remat_layers_in(const std::string& release, const std::string& block) {
  const Document* together = maxtext_release(release).find("remat_layers")->find(block);
  return together != nullptr ? count_of(*together) : 1;
}

bool is_later_model(const Architecture& model) { return matches(model.name(), maxtext_facts("later_models").text); }

bool shares_checkpoints(const TransformerStep& step) { return step.work.scan_layers() && step.stages() == 1; }

bool recomputes_in_scan(const TransformerStep& step) {
  return shares_checkpoints(step) && step.work.remat() != Work::NONE;
}

// In the release that the step needs.
int remat_layers_of(const TransformerStep& step, const std::string& block) {
  return remat_layers_in(needs_later_maxtext(step, block) ? kLaterMaxText : "", block);
}

int largest_divisor(int count, int most) {
  while (count % most != 0) --most;
  return most;
}

std::int64_t next_multiple(std::int64_t count, std::int64_t of) { return (count + of - 1) / of * of; }

class Objections {
 public:
  Objections(const TransformerStep& step, const std::string& block)
      : step_(step), work_(step.work), choice_(step.choice()), model_(step.model), mesh_(step.mesh), block_(block) {}

  std::vector<Objection> refusals() && {
    refuse_uneven_weights();
    if (const int context = mesh_.ways(step_.context()); context > 1) refuse_context(context);
    if (choice_.flash_attention()) refuse_attention_blocks();
    if (step_.stages() > 1) refuse_pipeline();
    if (model_.experts() > 0) refuse_experts();
    refuse_others();
    return std::move(all_);
  }

  std::vector<Objection> gaps(const Pod& pod) && {
    if (pod.device.ideal())
      all_.push_back({"system.ideal", "no job can be launched on an ideal system", "leave `ideal` out"});
    if (!pod.stack.fuse() || pod.stack.dispatch_time() > 0)
      all_.push_back({"stack", fmt::format("MaxText does not run as {} does", pod.stack.name()), "leave `stack` out"});
    for (const auto& [is_given, field] : {std::pair(work_.has_weight_gather(), "weight_gather"),
                                          {choice_.has_expert_weights() && model_.experts() > 0, "expert_weights"},
                                          {work_.has_document_tokens(), "document_tokens"},
                                          {!choice_.prefetch(), "prefetch"}})
      add(is_given, field, fmt::format("MaxText has no setting for `{}`", field), "leave it out");
    add(choice_.images() > 0, "images", "podsim writes no launch with images, which needs a dataset that has them",
        "leave it out, and add `use_multimodal=true` to the launch");
    add(step_.has_teacher(), "teacher", "podsim writes no launch of distillation, which needs the teacher's checkpoint",
        "leave it out, and give the keys to MaxText's `train_distill`");
    find_gaps_in_types();
    find_gaps_in_kernels();
    add(step_.stages() > 1 && work_.schedule() != Work::GPIPE, "schedule", "MaxText's only pipeline schedule is gpipe",
        "give `schedule: gpipe`, with `virtual_stages` for a smaller bubble");
    const int together = remat_layers_of(step_, block_);
    add(recomputes_in_scan(step_) && work_.remat_layers() != together, "remat_layers",
        fmt::format("MaxText rematerialises this model's layers in blocks of {}", together),
        fmt::format("give `remat_layers: {}`{}", together,
                    work_.remat_layers() == 1 ? ", or `scan_layers: false`" : ""));
    return std::move(all_);
  }

 private:
  // Without a field, the mesh is at fault.
  void add(bool holds, const std::string& field, std::string problem, std::string hint) {
    if (!holds || std::ranges::count(all_, problem, &Objection::problem) > 0) return;
    all_.push_back({field.empty() ? "mesh" : "workload.transformer." + field, std::move(problem), std::move(hint)});
  }

  // podsim pads such a dimension, as XLA does within a step. JAX does not for a step's arguments.
  void split(const char* what, const autodiff::Dims& weights, std::size_t index = 0) {
    const auto size = static_cast<int>(weights[index].size);
    const autodiff::Group group = mesh_.group(mesh_.sharding_of(weights)[weights[index].letter]);
    const std::string axes = join(group.axes, " x ");
    Split& own = splits_.try_emplace(axes, Split{group.size}).first->second;
    own.most = std::gcd(own.most, size);
    if (size % group.size != 0 && own.problem.empty())
      own.problem = fmt::format("JAX cannot split {} of {} over {}={}", what, size, axes, group.size);
  }

  void refuse_uneven_weights() {
    split_weights();
    for (const auto& [axes, own] : splits_) {
      add(!own.problem.empty(), "", own.problem,
          fmt::format("the most that divides all weights is {}={}, with the other devices on `data`{}", axes, own.most,
                      model_.experts() > 0 ? " or `expert`" : ""));
    }
  }

  void split_weights() {
    const double width = model_.d_model();
    const char* of_width = "the model's width";
    split(of_width, {axes::kEmbedAttention(width)});
    split(of_width, {axes::kVocab(1), axes::kEmbedVocab(width)}, 1);
    split("the vocabulary", {axes::kVocab(model_.vocab())});
    split("the heads", {axes::kQWeightHeads(model_.heads())});
    if (model_.kv_rank() == 0) split("the KV heads", {axes::kKvWeightHeads(model_.kv_heads())});
    if (model_.has_global_kv_heads()) split("the KV heads", {axes::kKvWeightHeads(model_.global_kv_heads())});
    split("the queries' rank", {axes::kQRank(model_.q_rank())});
    split("the keys' rank", {axes::kKvRank(model_.kv_rank())});
    for (const int hidden : {has_block(model_, Architecture::MLP) ? model_.d_ff() : 0, model_.shared_d_ff()}) {
      if (hidden == 0) continue;
      split(of_width, {axes::kMlp(hidden), axes::kEmbed(width)}, 1);
      split("the MLP's width", {axes::kMlp(hidden)});
    }
    if (model_.experts() == 0) return;
    const autodiff::Dims experts = {axes::kExperts(model_.experts()), axes::kEmbedExperts(width),
                                    axes::kExpertMlp(model_.expert_d_ff())};
    split("the experts", experts);
    split(of_width, experts, 1);
    split("the experts' width", experts, 2);
  }

  void refuse_sequence(std::int64_t multiple, const std::string& why) {
    add(work_.sequence() % multiple != 0, "sequence",
        fmt::format("{} needs a `sequence` that {} divides", why, multiple),
        fmt::format("the next is {}", next_multiple(work_.sequence(), multiple)));
  }

  void refuse_context(int context) {
    const auto method = work_.context_method();
    add(model_.has_delta_net(), "", "MaxText cannot balance the load of `context` in a model with DeltaNet",
        "give those devices to fsdp");
    add(model_.mtp_layers() > 0 && method != Work::ULYSSES, "",
        "MaxText cannot balance the load of `context` with multi-token prediction",
        "give those devices to fsdp, or `override: {mtp_layers: 0}`");
    if (method != Work::ULYSSES) refuse_sequence(std::int64_t{2} * context, "MaxText's balancing of `context`");
    if (method == Work::ALL_GATHER) return;
    const char* name = method == Work::RING ? "ring attention" : "Ulysses";
    const auto refuse = [&](bool holds, const std::string& what) {
      add(holds, "context_method", fmt::format("MaxText's {} {}", name, what), "use `context_method: all_gather`");
    };
    refuse(step_.context() != mesh_.in_role("context"), "runs only on the `context` axis");
    refuse(model_.window() > 0 || model_.has_indexer(), "has no local or sparse layers");
    refuse(!choice_.flash_attention(), "needs flash attention");
    if (method == Work::RING) {
      refuse(context % 2 != 0, "needs an even number of devices");
      return refuse_sequence(std::int64_t{context} * std::lcm(context, kLeastBlock), "MaxText's ring attention");
    }
    const int ways = context * mesh_.ways(axes::kKvHeads);
    refuse(model_.kv_rank() > 0, "has no latent attention");
    refuse(mesh_.group(step_.context()).crosses_slices, "cannot cross slices");
    refuse(model_.kv_heads() % ways != 0, fmt::format("cannot split {} KV heads {} ways", model_.kv_heads(), ways));
  }

  void refuse_attention_blocks() {
    if (work_.sequence() < kLeastBlock) {
      return add(true, "sequence", fmt::format("MaxText has no flash attention for under {} tokens", kLeastBlock),
                 "give `flash_attention: false`");
    }
    const int shards = work_.context_method() == Work::ULYSSES ? 1 : mesh_.ways(step_.context());
    refuse_sequence(std::int64_t{kLeastBlock} * shards, "MaxText's flash attention");
    if (work_.sequence() % (kLeastBlock * shards) != 0) return;
    const Stack::Training& kernels = step_.kernels;
    const auto refuse = [&](int block, int tokens) {
      if (block == 0 || (block % kLeastBlock == 0 && tokens % std::min(block, tokens) == 0)) return;
      add(true, "kernels",
          fmt::format("attention's blocks of {} do not tile {} tokens in multiples of 128", block, tokens),
          fmt::format("give blocks of {}",
                      kLeastBlock * largest_divisor(tokens / kLeastBlock, std::max(1, block / kLeastBlock))));
    };
    const int queries = work_.sequence() / shards;
    const int keys = work_.context_method() == Work::RING ? queries : work_.sequence();
    for (const auto* blocks :
         {&kernels.forward_blocks(), &kernels.key_gradient_blocks(), &kernels.query_gradient_blocks()}) {
      refuse(blocks->has_queries() ? blocks->queries() : kernels.attention_block(), queries);
      refuse(blocks->has_keys() ? blocks->keys() : kernels.attention_block(), keys);
    }
  }

  void refuse_pipeline() {
    const int stages = step_.stages();
    const int layers = pipelined_layers(model_, block_);
    const char* which = layers == model_.layers() ? "layers" : "layers with experts";
    add(layers % stages != 0, "",
        fmt::format("MaxText's stages are equal, and {} {} do not divide over {}", layers, which, stages),
        fmt::format("the nearest that works is stage={}", largest_divisor(layers, stages)));
    add(layers % stages == 0 && layers / stages % step_.virtual_stages() != 0, "virtual_stages",
        fmt::format("a stage's {} layers do not divide into {} runs", layers / stages, step_.virtual_stages()),
        fmt::format("the nearest that works is {}", largest_divisor(layers / stages, step_.virtual_stages())));
    add(work_.microbatches() % stages != 0, "microbatches",
        "MaxText needs microbatches that are a multiple of the stages",
        fmt::format("the next is {}", next_multiple(work_.microbatches(), stages)));
    add(work_.remat() == Work::NONE, "remat", "MaxText's pipeline cannot run without remat", "use `remat: minimal`");
    add(!matches(block_, maxtext_facts("pipelined_blocks").text), "",
        "MaxText's pipeline cannot hold a model whose kinds of layer alternate", "give those devices to fsdp");
  }

  void refuse_experts() {
    const bool is_split = mesh_.ways(axes::kRunningExperts) > 1;
    const bool is_dropless = !choice_.has_capacity_factor() && choice_.expert_method() != ModelChoice::DENSE;
    if (is_split && is_dropless && choice_.expert_chunks() > 1) {
      add(choice_.expert_method() != ModelChoice::RING, "expert_chunks",
          "MaxText runs experts in chunks only in its ring", "add `expert_method: ring`, or leave `expert_chunks` out");
      refuse_sequence(choice_.expert_chunks(), "MaxText's `expert_chunks`");
    }
    add(choice_.has_capacity_factor() && matches(block_, "gpt_oss llama4"), "capacity_factor",
        "MaxText's experts are dropless in this model", "leave it out");
  }

  void refuse_others() {
    add(work_.shard_optimizer() && (mesh_.in_role("fsdp") | mesh_.in_role("fsdp_transpose")) != 0, "shard_optimizer",
        "MaxText refuses ZeRO-1 together with FSDP", "leave it out, and give the devices of `data` to fsdp");
    add(work_.optimizer() == Work::MUON && !matches(block_, maxtext_facts("muon_blocks").text), "optimizer",
        "MaxText has no Muon for this model", "use adamw");
    add(work_.sum_gradients_once() && work_.microbatches() > 1 && step_.stages() == 1 &&
            !matches(block_, maxtext_facts("explicit_blocks").text),
        "sum_gradients_once", "MaxText has no `shard_mode: explicit` for this model, which would sum gradients once",
        "leave it out");
    add(block_ == "gemma4_small" && work_.scan_layers(), "scan_layers", "MaxText cannot scan this model's layers",
        "give `scan_layers: false`");
    add(model_.has_indexer() && choice_.flash_attention() && step_.kernels.static_grid(), "kernels",
        "MaxText runs sparse attention only with tokamax's kernels",
        "give `kernels: {static_grid: false, fused_backward: true}`");
    const double tokens =
        step_.batch / (step_.stages() > 1 ? 1 : work_.microbatches()) * work_.sequence() / mesh_.ways(mesh_.all());
    add(std::fmod(tokens, work_.logit_tiles()) != 0, work_.logit_tiles() > 1 ? "logit_tiles" : "batch",
        fmt::format("MaxText cannot cut the {:g} tokens for each device into {} whole tiles", tokens,
                    work_.logit_tiles()),
        tokens == std::floor(tokens)
            ? fmt::format("give `logit_tiles: {}`", std::gcd(std::llround(tokens), work_.logit_tiles()))
            : "give a batch whose tokens the devices divide");
  }

  void find_gaps_in_types() {
    const auto check = [&](const char* field, const std::string& value, const char* table, const char* hint) {
      const bool is_known = std::ranges::count(maxtext_facts(table).items, lower_case(value), &Document::text) > 0;
      add(!is_known, field, fmt::format("MaxText has no `{}: {}`", field, lower_case(value)), hint);
    };
    check("optimizer", Work::Optimizer_Name(work_.optimizer()), "optimizers", "use adamw, sgd or muon");
    if (bytes_per_element(choice_.precision()) < 2)
      check("precision", DataType_Name(choice_.precision()), "quantisations", "use int8 or fp8");
    for (const auto& [field, type] : {std::pair("weights", choice_.weights()),
                                      {"gradients", work_.gradients()},
                                      {"first_moment", work_.first_moment()}})
      check(field, DataType_Name(type), "types", "use bf16 or f32");
    add(work_.has_gradients() && bytes_per_element(work_.gradients()) > bytes_per_element(choice_.weights()),
        "gradients", "MaxText's gradients are never wider than its weights", "leave it out");
  }

  void find_gaps_in_kernels() {
    const Stack::Training& kernels = step_.kernels;
    if (choice_.flash_attention()) {
      add(!kernels.static_grid() && !kernels.fused_backward(), "kernels",
          "without a static grid, MaxText's attention always has a fused backward pass", "add `fused_backward: true`");
      add(kernels.static_grid() && work_.context_method() != Work::ALL_GATHER && step_.context() != 0, "kernels",
          "MaxText's ring and Ulysses attention have no static grid", "leave `static_grid` out");
    }
    add(!kernels.worst_case_buffers() && mesh_.ways(axes::kRunningExperts) > 1 && !choice_.has_expert_buffer() &&
            !choice_.has_capacity_factor() && choice_.expert_method() != ModelChoice::DENSE,
        "kernels", "MaxText's experts have room for the worst routing",
        "leave `worst_case_buffers` out, or give an `expert_buffer`");
  }

  const TransformerStep& step_;
  const Work& work_;
  const ModelChoice& choice_;
  const Architecture& model_;
  const autodiff::Mesh& mesh_;
  const std::string& block_;
  struct Split {
    int most;             // The most devices that divide every dimension on these axes.
    std::string problem;  // About the first dimension that the axes do not divide.
  };
  std::map<std::string, Split> splits_;  // By their axes.
  std::vector<Objection> all_;
};

}  // namespace

std::vector<Objection> refusals_of(const TransformerStep& step, const std::string& block) {
  return Objections(step, block).refusals();
}

std::vector<Objection> objections_to(const TransformerStep& step, const std::string& block, const Pod& pod) {
  std::vector<Objection> all = refusals_of(step, block);
  std::ranges::move(Objections(step, block).gaps(pod), std::back_inserter(all));
  return all;
}

void settle_for_maxtext(Work& work, const Architecture& model, const std::string& block) {
  if (!work.has_scan_layers() && block == "gemma4_small") work.set_scan_layers(false);
  const int together = remat_layers_in(is_later_model(model) ? kLaterMaxText : "", block);
  if (!work.has_remat_layers() && work.scan_layers() && together > 1) work.set_remat_layers(together);
}

void warn_of_remat_layers(const TransformerStep& step, Notices& notices) {
  if (!step.trains() || !recomputes_in_scan(step) || step.work.remat_layers() > 1) return;
  const std::optional<Document> shape = maxtext_keys_of(step.model);
  const int together = shape ? remat_layers_of(step, shape->find("decoder_block")->text) : 1;
  if (together == 1) return;
  notices.warn("remat_layers",
               fmt::format("MaxText's scan recomputes {0} layers of this model together, which holds more than is "
                           "predicted; give `remat_layers: {0}` for that, or launch with `scan_layers: false`",
                           together));
}

bool needs_later_maxtext(const TransformerStep& step, const std::string& block) {
  const int together = step.work.remat_layers();
  return step.work.remat() == Work::NONE || (step.model.has_delta_net() && step.kernels.delta_net_kernel()) ||
         is_later_model(step.model) ||
         (shares_checkpoints(step) && together != remat_layers_in("", block) &&
          together == remat_layers_in(kLaterMaxText, block));
}

}  // namespace podsim
