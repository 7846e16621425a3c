#include "scenarios/input/model_configs/maxtext_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/base/text.h"
#include "models/stacks/axis_rules.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/input/model_configs/maxtext_model.h"

namespace podsim {
namespace {

class SettingsWriter {
 public:
  SettingsWriter(const TransformerWorkload& work, const Placement& placement, const Stack& stack, Notices& notices)
      : work_(work), placement_(placement), notices_(notices), kernels_(stack.training()) {
    kernels_.MergeFrom(work.kernels());
  }

  std::string write(const Architecture& model) {
    const Document shape = maxtext_keys_of(model).value_or(Document());
    if (const Document* block = shape.find("decoder_block")) block_ = block->text;
    put("base_config", "base.yml");
    write_model(model);
    write_meshes();
    write_batch(model.layers());
    write_types();
    write_remat();
    check_release(model);
    write_attention();
    if (model.has_delta_net() && kernels_.delta_net_kernel()) put("use_tokamax_gdn", true);
    if (model.experts() > 0) write_experts();
    return text_;
  }

 private:
  template <typename Value>
  void put(std::string_view key, const Value& value) {
    text_ += fmt::format("{}: {}\n", key, value);
  }

  void lacks(bool is_used, std::string_view what) {
    if (is_used)
      notices_.warn("not_in_maxtext", fmt::format("MaxText has no setting for {}, so its run will differ", what));
  }

  // The first of MaxText's words that the table reads as this value.
  void put_word(std::string_view key, const char* table, const std::string& name, std::string_view field) {
    const std::vector<Document>& words = maxtext_facts(table).items;
    const auto word = std::ranges::find(words, lower_case(name), &Document::text);
    lacks(word == words.end(), fmt::format("`{}: {}`", field, lower_case(name)));
    if (word != words.end()) put(key, word->key);
  }

  void write_model(const Architecture& model) {
    Architecture changes = work_.choice().override();
    changes.clear_mtp_layers();
    if (is_maxtext_model(model) && changes.ByteSizeLong() == 0) {
      put("model_name", model.name());
      if (model.mtp_layers() > 0) put("mtp_num_layers", model.mtp_layers());
      return;
    }
    const std::optional<Document> shape = maxtext_keys_of(model);
    if (!shape) {
      throw InputError("model", fmt::format("none of MaxText's decoder blocks makes {}", model.name()),
                       "choose a model that `podsim models --json` cites MaxText for, or one of the same family");
    }
    for (const Document& key : shape->items) put(key.key, key.to_yaml());
  }

  // Its two axes that take the rest by default are always written.
  void write_meshes() {
    std::vector<int> places;  // In the scenario's mesh, of the axes within a slice.
    for (const Document& axis : maxtext_facts("axes").items) {
      const auto index = placement_.find_axis(axis.text);
      const MeshAxis own = index ? placement_.axes()[*index] : MeshAxis();
      if (index && own.in_slice > 1) places.push_back(static_cast<int>(*index));
      if (own.in_slice > 1 || axis.key == "fsdp") put(fmt::format("ici_{}_parallelism", axis.key), own.in_slice);
      if (own.across_slices > 1 || axis.key == "data")
        put(fmt::format("dcn_{}_parallelism", axis.key), own.across_slices);
    }
    // JAX splits a physical axis only where it must, and otherwise refuses the mesh.
    if (places.size() > 1) put("allow_split_physical_axes", true);
    lacks(!std::ranges::is_sorted(places), "another order of the mesh's axes than its own");
    if (work_.context_method() != TransformerWorkload::ALL_GATHER)
      put_word("context_parallel_strategy", "context_methods",
               TransformerWorkload::ContextMethod_Name(work_.context_method()), "context_method");
    const ModelChoice::AttentionSplit splits = work_.choice().expert_axis_splits();
    const bool moves_experts = splits != ModelChoice::BATCH && placement_.axis_size("expert") > 1;
    const auto is_of_ep_as_cp = [](const MeshAxis& axis) {
      return axis.size() == 1 || std::ranges::count(find_rules("ep-as-cp").mesh_axes, axis.name) > 0;
    };
    const bool is_ep_as_cp = moves_experts && splits == ModelChoice::CONTEXT && !work_.has_rules() &&
                             std::ranges::all_of(placement_.axes(), is_of_ep_as_cp);
    const std::string rules = is_ep_as_cp ? "ep-as-cp" : work_.has_rules() ? work_.rules() : "maxtext";
    const bool is_variant = !find_rules(rules).mesh_axes.empty();
    if (is_variant) put("custom_mesh_and_rule", rules);
    lacks(!is_variant && rules != "maxtext", "these `rules`");
    lacks(moves_experts && !is_ep_as_cp, "`expert_axis_splits` on this mesh");
    if (!work_.axis_rules().empty())
      notices_.warn("not_in_maxtext",
                    "`axis_rules` are not written; give them as `logical_axis_rules` on MaxText's command line");
  }

  void write_batch(int layers) {
    double devices = 1;
    for (const MeshAxis& axis : placement_.axes()) devices *= axis.size();
    const double batch = work_.has_batch() ? static_cast<double>(work_.batch()) : work_.batch_per_device() * devices;
    const int stages = placement_.axis_size("stage");
    put("max_target_length", work_.sequence());
    put("per_device_batch_size", batch / devices / (stages > 1 ? 1 : work_.microbatches()));
    if (stages == 1 && work_.microbatches() > 1) put("gradient_accumulation_steps", work_.microbatches());
    if (stages == 1 && work_.sum_gradients_once()) {
      const bool can = matches(block_, maxtext_facts("explicit_blocks").text);
      if (can) put("shard_mode", "explicit");
      lacks(!can, "`sum_gradients_once` with this model");
    }
    if (!work_.scan_layers()) put("scan_layers", false);
    if (work_.logit_tiles() > 1) put("num_vocab_tiling", work_.logit_tiles());
    if (stages > 1) {
      const int repeats = std::max(1, work_.virtual_stages());
      put("num_pipeline_microbatches", work_.microbatches());
      put("num_pipeline_repeats", repeats);
      put("num_layers_per_pipeline_stage", layers / stages / repeats);
      lacks(layers % (stages * repeats) != 0, "stages of unequal lengths");
      lacks(work_.microbatches() % stages != 0, "microbatches that are no multiple of the stages");
      lacks(work_.schedule() != TransformerWorkload::GPIPE, "a `schedule` other than gpipe");
    }
    if (!work_.has_total_tokens()) return;
    put("steps", fmt::format("{:.0f}", std::ceil(work_.total_tokens() / batch / work_.sequence())));
    if (work_.checkpoints().has_every_steps()) put("checkpoint_period", work_.checkpoints().every_steps());
    if (!work_.checkpoints().async()) put("async_checkpointing", false);
  }

  void write_types() {
    const ModelChoice& choice = work_.choice();
    const bool is_quantised = choice.precision() != BF16 && choice.precision() != F16 && choice.precision() != F32;
    put_word(is_quantised ? "quantization" : "dtype", is_quantised ? "quantisations" : "types",
             DataType_Name(choice.precision()), "precision");
    if (is_quantised) put("use_qwix_quantization", true);
    put_word("weight_dtype", "types", DataType_Name(choice.weights()), "weights");
    if (work_.has_gradients()) put_word("grad_dtype", "types", DataType_Name(work_.gradients()), "gradients");
    if (work_.has_first_moment()) put_word("mu_dtype", "types", DataType_Name(work_.first_moment()), "first_moment");
    put_word("opt_type", "optimizers", TransformerWorkload::Optimizer_Name(work_.optimizer()), "optimizer");
    if (work_.shard_optimizer()) put("shard_optimizer_over_data", true);
    lacks(work_.has_lora_rank(), "`lora_rank` in its pre-training");
    lacks(work_.has_weight_gather(), "`weight_gather`");
    lacks(choice.has_expert_weights(), "`expert_weights`");
  }

  void write_remat() {
    put("remat_policy", lower_case(TransformerWorkload::Remat_Name(work_.remat())));
    std::map<std::string_view, const char*> places;
    for (const auto& [tensors, place] : {std::pair(&work_.keep(), "device"), {&work_.offload(), "offload"}}) {
      for (const int tensor : *tensors) {
        if (tensor == TransformerWorkload::OPTIMIZER) {
          put("optimizer_memory_host_offload", true);
          continue;
        }
        const std::string names =
            tensor == TransformerWorkload::MLP_IN
                ? "mlp_gate mlp_up expert_up"
                : TransformerWorkload::Tensor_Name(static_cast<TransformerWorkload::Tensor>(tensor));
        for (const std::string_view name : split(names, ' ')) {
          for (const std::string_view key : split(maxtext_facts("tensors").find(name)->text, ' ')) places[key] = place;
        }
      }
    }
    for (const auto& [key, place] : places) put(key, place);
  }

  int remat_layers_in(const std::string& release) const {
    if (!work_.scan_layers() || placement_.axis_size("stage") > 1) return work_.remat_layers();
    const Document* together = maxtext_release(release).find("remat_layers")->find(block_);
    return together != nullptr ? count_of(*together) : 1;
  }

  void check_release(const Architecture& model) {
    constexpr const char* kLater = "0.2.7";
    const bool has_later_checkpoints =
        remat_layers_in("") != work_.remat_layers() && remat_layers_in(kLater) == work_.remat_layers();
    const bool needs_later = has_later_checkpoints || work_.remat() == TransformerWorkload::NONE ||
                             (model.has_delta_net() && kernels_.delta_net_kernel());
    if (needs_later) {
      const std::string text = fmt::format(
          "only MaxText {0} or later runs this as it was predicted, and podsim reads it back with `release: {0}`",
          kLater);
      notices_.warn("needs_later_maxtext", text);
      text_ += fmt::format("# Note that {}.\n", text);
    }
    if (const int layers = remat_layers_in(needs_later ? kLater : ""); layers != work_.remat_layers())
      notices_.warn("not_in_maxtext",
                    fmt::format("MaxText runs this model with `remat_layers: {}`, so its memory will differ", layers));
  }

  // Each key of the table gets its field of the kernels, or else what `otherwise` gives for the field's last name.
  template <typename Otherwise>
  void put_sizes(const char* table, const Otherwise& otherwise) {
    const Document given = to_document(kernels_);
    for (const Document& field : maxtext_facts(table).items) {
      const std::string_view last = split(field.key, '.').back();
      const Document& own = given.nearest(field.key);
      if (own.key == last) {
        put(field.text, own.text);
      } else if (const std::int64_t size = otherwise(last); size > 0) {
        put(field.text, size);
      }
    }
  }

  void write_attention() {
    constexpr int kUsualTunedBlock = 1024;
    if (!work_.choice().flash_attention()) put("attention", "dot_product");
    if (!kernels_.has_attention_block() && !kernels_.has_forward_blocks())
      text_ += "# The prediction is for well-tuned attention, so try 2048 for the sa_block_* keys too.\n";
    put_sizes("attention_blocks", [&](std::string_view /*side*/) {
      return kernels_.has_attention_block() ? kernels_.attention_block() : kUsualTunedBlock;
    });
    put("sa_use_fused_bwd_kernel", kernels_.fused_backward());
    put("use_tokamax_splash", !kernels_.static_grid());
    put("use_iota_embed", kernels_.one_hot_embedding());
  }

  void write_experts() {
    const ModelChoice& choice = work_.choice();
    const Matmul::Blocks& usual = kernels_.expert_blocks();
    put_sizes("expert_tiles", [&](std::string_view side) {
      return side == "m" ? usual.m() : side == "k" ? usual.k() : usual.n();
    });
    const bool is_ring = choice.expert_method() == ModelChoice::RING;
    if (choice.has_capacity_factor() || choice.expert_method() == ModelChoice::DENSE) put("sparse_matmul", false);
    if (choice.has_capacity_factor()) {
      put("capacity_factor", choice.capacity_factor());
      put("moe_dispatch_no_expert_sharding", true);
    }
    if (is_ring) put("use_ring_of_experts", true);
    if (choice.has_expert_buffer()) put("ragged_buffer_factor", choice.expert_buffer());
    if (choice.has_expert_buffer() && is_ring) put("use_ragged_sort", true);
    if (choice.expert_chunks() > 1 && is_ring) put("num_moe_token_chunks", choice.expert_chunks());
    lacks(choice.expert_chunks() > 1 && !is_ring, "`expert_chunks` outside the ring of experts");
  }

  const TransformerWorkload& work_;
  const Placement& placement_;
  Notices& notices_;
  Stack::Training kernels_;
  std::string block_;  // The model's `decoder_block`.
  std::string text_;
};

}  // namespace

std::string maxtext_settings(const TransformerWorkload& work, const Architecture& model, const Placement& placement,
                             const Stack& stack, Notices& notices) {
  if (work.phase() != TransformerWorkload::TRAIN)
    throw InputError("phase", "only a training step can be written as MaxText's settings", "use phase: train");
  return SettingsWriter(work, placement, stack, notices).write(model);
}

}  // namespace podsim
