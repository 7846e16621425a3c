#include "scenarios/input/model_configs/maxtext_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"
#include "scenarios/input/model_configs/maxtext_model.h"

namespace podsim {
namespace {

class SettingsWriter {
 public:
  SettingsWriter(const TransformerWorkload& work, const Placement& placement, Notices& notices)
      : work_(work), placement_(placement), notices_(notices) {}

  std::string write(const Architecture& model) {
    put("base_config", "base.yml");
    write_model(model);
    write_meshes();
    write_batch(model.layers());
    write_types();
    write_remat();
    write_kernels();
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
    for (const Document& axis : maxtext_facts("axes").items) {
      const auto index = placement_.find_axis(axis.text);
      const MeshAxis own = index ? placement_.axes()[*index] : MeshAxis();
      if (own.in_slice > 1 || axis.key == "fsdp") put(fmt::format("ici_{}_parallelism", axis.key), own.in_slice);
      if (own.across_slices > 1 || axis.key == "data")
        put(fmt::format("dcn_{}_parallelism", axis.key), own.across_slices);
    }
    // JAX splits a physical axis only where it must, and otherwise refuses the mesh.
    if (std::ranges::count_if(placement_.axes(), [](const MeshAxis& axis) { return axis.in_slice > 1; }) > 1)
      put("allow_split_physical_axes", true);
    if (work_.context_method() != TransformerWorkload::ALL_GATHER)
      put_word("context_parallel_strategy", "context_methods",
               TransformerWorkload::ContextMethod_Name(work_.context_method()), "context_method");
    if (const auto splits = work_.choice().expert_axis_splits(); splits != ModelChoice::BATCH)
      put_word("custom_mesh_and_rule", "expert_axis_rules", ModelChoice::AttentionSplit_Name(splits),
               "expert_axis_splits");
  }

  void write_batch(int layers) {
    double devices = 1;
    for (const MeshAxis& axis : placement_.axes()) devices *= axis.size();
    const double batch = work_.has_batch() ? static_cast<double>(work_.batch()) : work_.batch_per_device() * devices;
    const int stages = placement_.axis_size("stage");
    put("max_target_length", work_.sequence());
    put("per_device_batch_size", batch / devices / (stages > 1 ? 1 : work_.microbatches()));
    if (stages == 1 && work_.microbatches() > 1) put("gradient_accumulation_steps", work_.microbatches());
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
    for (const auto& [tensors, place] : {std::pair(&work_.keep(), "device"), {&work_.offload(), "offload"}}) {
      for (const int tensor : *tensors) {
        if (tensor == TransformerWorkload::OPTIMIZER) {
          put("optimizer_memory_host_offload", true);
          continue;
        }
        const std::string name = TransformerWorkload::Tensor_Name(static_cast<TransformerWorkload::Tensor>(tensor));
        for (const std::string_view key : split(maxtext_facts("tensors").find(name)->text, ' ')) put(key, place);
      }
    }
  }

  void write_kernels() {
    const ModelChoice& choice = work_.choice();
    const Stack::Training& kernels = work_.kernels();
    if (!choice.flash_attention()) put("attention", "dot_product");
    for (const char* block : {"q", "kv", "kv_compute", "q_dkv", "kv_dkv", "kv_dkv_compute", "q_dq", "kv_dq"}) {
      if (kernels.has_attention_block()) put(fmt::format("sa_block_{}", block), kernels.attention_block());
    }
    if (choice.flash_attention() && !kernels.has_attention_block())
      text_ += "# The prediction is for well-tuned attention, so try 1024 and 2048 for the sa_block_* keys.\n";
    if (kernels.has_fused_backward()) put("sa_use_fused_bwd_kernel", kernels.fused_backward());
    if (kernels.has_one_hot_embedding()) put("use_iota_embed", kernels.one_hot_embedding());
    if (kernels.has_static_grid()) put("use_tokamax_splash", !kernels.static_grid());
    if (kernels.has_expert_blocks()) {
      put("wi_tile_fwd_batch_seq", kernels.expert_blocks().m());
      put("wi_tile_fwd_embed_dim", kernels.expert_blocks().k());
      put("wi_tile_fwd_mlp_dim", kernels.expert_blocks().n());
    }
    if (choice.has_capacity_factor()) {
      put("sparse_matmul", false);
      put("capacity_factor", choice.capacity_factor());
    }
    if (choice.expert_chunks() > 1) put("num_moe_token_chunks", choice.expert_chunks());
  }

  const TransformerWorkload& work_;
  const Placement& placement_;
  Notices& notices_;
  std::string text_;
};

}  // namespace

std::string maxtext_settings(const TransformerWorkload& work, const Architecture& model, const Placement& placement,
                             Notices& notices) {
  if (work.phase() != TransformerWorkload::TRAIN)
    throw InputError("phase", "only a training step can be written as MaxText's settings", "use phase: train");
  return SettingsWriter(work, placement, notices).write(model);
}

}  // namespace podsim
