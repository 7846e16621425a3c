#include "scenarios/input/launch/maxtext/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/base/text.h"
#include "models/stacks/axis_rules.h"
#include "scenarios/input/launch/maxtext/facts.h"
#include "scenarios/input/launch/maxtext/lora.h"
#include "scenarios/input/launch/maxtext/model.h"
#include "scenarios/input/launch/maxtext/rules.h"
#include "scenarios/input/message_writer.h"

namespace podsim {
namespace {

class SettingsWriter {
 public:
  SettingsWriter(const TransformerStep& step, const Placement& placement, LaunchForm form,
                 std::vector<Objection>& objections)
      : step_(step),
        work_(step.work),
        placement_(placement),
        form_(form),
        objections_(objections),
        shape_(maxtext_shape_of(step.model)),
        block_(shape_.find("decoder_block")->text) {}

  Launch write() {
    write_model();
    write_meshes();
    write_rules();
    write_batch();
    write_whole_run();
    write_types();
    write_remat();
    write_attention();
    if (step_.model.experts() > 0) write_experts();
    if (work_.has_lora_rank()) write_lora();
    settle_with_model_file();
    launch_.config = Document::scalar(launch_.fine_tunes ? kFineTuningConfig : "base.yml");
    if (needs_later_maxtext(step_, block_)) launch_.release = Document::scalar(kLaterMaxText);
    return std::move(launch_);
  }

 private:
  void put(std::string_view key, Document value) {
    value.key = key;
    launch_.keys.items.push_back(std::move(value));
  }
  template <typename Value>
  void put(std::string_view key, const Value& value) {
    put(key, Document::scalar(fmt::format("{}", value)));
  }
  void put_list(std::string_view key, const std::vector<std::string>& items) {
    put(key, parse_argument(fmt::format("[{}]", join(items)), "podsim"));
  }

  // The first of MaxText's words that the table reads as this value.
  void put_word(std::string_view key, const char* table, const std::string& name) {
    const std::vector<Document>& words = maxtext_facts(table).items;
    if (const auto word = std::ranges::find(words, lower_case(name), &Document::text); word != words.end())
      put(key, word->key);
  }

  void object(const std::string& field, std::string problem, std::string hint) {
    objections_.push_back(
        {field == "mesh" ? field : "workload.transformer." + field, std::move(problem), std::move(hint)});
  }

  // A model's name also gives its positions and its tokenizer, so it is kept wherever its sizes can be changed.
  void write_model() {
    if (is_maxtext_model(step_.model)) file_ = find_maxtext_model(step_.model.name());
    const bool has_tower = file_.keys.find("use_multimodal") != nullptr;
    if (file_.preset && form_ == LaunchForm::kConfig && (has_tower || !has_shape_of(step_.model, *file_.preset)))
      file_ = {};
    if (file_.preset) put("model_name", step_.model.name());
    if (file_.preset && has_tower) put("use_multimodal", false);
    for (const Document& key : shape_.items) {
      const Document* own = file_.keys.find(key.key);
      if (own == nullptr || own->to_yaml() != key.to_yaml()) put(key.key, Document(key));
    }
  }

  void settle_with_model_file() {
    bool overrides = false;
    for (const Document& key : launch_.keys.items) {
      const Document* own = file_.keys.find(key.key);
      if (own == nullptr || own->to_yaml() == key.to_yaml()) continue;
      overrides = true;
      if (form_ == LaunchForm::kCommand) continue;
      object("model", fmt::format("the model's own `{}: {}` goes before a config's {}", key.key, own->text, key.text),
             "write a launch, whose keys can replace it");
    }
    if (overrides) put("override_model_config", true);
  }

  // `order` lists all of MaxText's axes. Those that span several devices of a slice are permuted into the mesh's order.
  std::vector<std::string> in_own_order(std::vector<std::string> order) const {
    std::vector<std::string> own;
    for (const MeshAxis& axis : placement_.axes()) {
      if (axis.in_slice > 1) own.push_back(axis.name);
    }
    auto next = own.begin();
    for (std::string& axis : order) {
      if (std::ranges::count(own, axis) > 0) axis = *next++;
    }
    return order;
  }

  // `ici_fsdp_parallelism` and `dcn_data_parallelism` default to -1, so they are always written.
  void write_meshes() {
    int axes_in_slice = 0;
    for (const Document& axis : maxtext_facts("axes").items) {
      const auto index = placement_.find_axis(axis.text);
      const MeshAxis own = index ? placement_.axes()[*index] : MeshAxis();
      axes_in_slice += own.in_slice > 1 ? 1 : 0;
      if (own.in_slice > 1 || axis.key == "fsdp") put(fmt::format("ici_{}_parallelism", axis.key), own.in_slice);
      if (own.across_slices > 1 || axis.key == "data")
        put(fmt::format("dcn_{}_parallelism", axis.key), own.across_slices);
    }
    // JAX splits a physical axis only where it must, and otherwise refuses the mesh.
    if (axes_in_slice > 1) put("allow_split_physical_axes", true);
  }

  // A variant of the rules fixes the order, and a pipeline puts `stage` before `data`.
  void write_order(const std::string& rules) {
    std::vector<std::string> usual = maxtext_mesh_order(rules);
    if (step_.stages() > 1) put_stage_first(usual);
    std::vector<std::string> own = in_own_order(usual);
    if (own == usual) return;
    const auto data = placement_.find_axis("data");
    if (step_.stages() > 1 && !(data && placement_.axes()[*data].in_slice > 1)) {
      std::erase(own, "data");
      own.insert(std::ranges::find(own, "stage") + 1, "data");
    }
    std::vector<std::string> run = own;
    if (step_.stages() > 1) put_stage_first(run);
    if (run == own && find_rules(rules).mesh_axes.empty()) return put_list("mesh_axes", own);
    std::erase_if(usual, [&](const std::string& axis) { return placement_.axis_size(axis) == 1; });
    object("mesh", "MaxText would lay the mesh's axes out in another order", "order them as " + join(usual));
  }

  void write_rules() {
    const ModelChoice::AttentionSplit splits = step_.choice().expert_axis_splits();
    const bool moves_experts = splits != ModelChoice::BATCH && placement_.axis_size("expert") > 1;
    const auto is_of_ep_as_cp = [](const MeshAxis& axis) {
      return axis.size() == 1 || std::ranges::count(find_rules("ep-as-cp").mesh_axes, axis.name) > 0;
    };
    const bool is_ep_as_cp = moves_experts && splits == ModelChoice::CONTEXT && !work_.has_rules() &&
                             std::ranges::all_of(placement_.axes(), is_of_ep_as_cp);
    const std::string rules = is_ep_as_cp ? "ep-as-cp" : work_.has_rules() ? work_.rules() : "maxtext";
    const bool is_variant = !find_rules(rules).mesh_axes.empty();
    if (is_variant) put("custom_mesh_and_rule", rules);
    if (!is_variant && &find_rules(rules) != &find_rules("maxtext"))
      object("rules", "MaxText does not have these `rules`", "leave them out, or name one of its variants");
    if (moves_experts && !is_ep_as_cp)
      object("expert_axis_splits", "MaxText has no rules for this `expert_axis_splits` on this mesh", "leave it out");
    write_order(rules);

    std::vector<std::string> changes;
    for (const AxisRule& rule : work_.axis_rules()) {
      for (const std::string& axis : rule.axes())
        changes.push_back(fmt::format("[{}, [{}]]", axis, join({rule.over().begin(), rule.over().end()})));
    }
    if (!changes.empty()) put_list("logical_axis_rules", changes);
    if (!changes.empty() && (is_variant || form_ == LaunchForm::kConfig)) {
      object("axis_rules", "MaxText takes changes only to its default rules, and only on its command line",
             is_variant ? "leave `rules` out" : "write a launch");
    }
    // MaxText stops if over 2% of the weights are whole along some axis other than `data`.
    const autodiff::AxisSet of_fsdp = step_.mesh.in_role("fsdp") | step_.mesh.in_role("data");
    if (!changes.empty() || is_variant || step_.mesh.all() != of_fsdp) put("sharding_tolerance", "1.0");
  }

  void write_batch() {
    const int stages = step_.stages();
    const double devices = placement_.devices();
    const double batch = step_.batch / (stages > 1 ? 1 : work_.microbatches());
    put("max_target_length", work_.sequence());
    // MaxText multiplies it by the devices, and rounds down.
    put("per_device_batch_size",
        batch / devices * devices < batch ? std::nextafter(batch / devices, HUGE_VAL) : batch / devices);
    if (stages == 1 && work_.microbatches() > 1) {
      put("gradient_accumulation_steps", work_.microbatches());
      if (work_.sum_gradients_once()) put("shard_mode", "explicit");
    }
    if (!work_.scan_layers() || file_.keys.find("scan_layers") != nullptr) put("scan_layers", work_.scan_layers());
    if (work_.logit_tiles() > 1) put("num_vocab_tiling", work_.logit_tiles());
    if (stages == 1) return;
    put("num_pipeline_microbatches", work_.microbatches());
    put("num_pipeline_repeats", step_.virtual_stages());
    put("num_layers_per_pipeline_stage", pipelined_layers(step_.model, block_) / stages / step_.virtual_stages());
  }

  void write_whole_run() {
    if (!work_.has_total_tokens()) return;
    put("steps", fmt::format("{:.0f}", std::ceil(work_.total_tokens() / step_.batch / work_.sequence())));
    if (work_.checkpoints().has_every_steps()) put("checkpoint_period", work_.checkpoints().every_steps());
    if (!work_.checkpoints().async()) put("async_checkpointing", false);
  }

  void write_types() {
    const ModelChoice& choice = step_.choice();
    const bool is_quantised = bytes_per_element(choice.precision()) < 2;
    put_word(is_quantised ? "quantization" : "dtype", is_quantised ? "quantisations" : "types",
             DataType_Name(choice.precision()));
    if (is_quantised) put("use_qwix_quantization", true);
    put_word("weight_dtype", "types", DataType_Name(choice.weights()));
    if (work_.has_gradients()) put_word("grad_dtype", "types", DataType_Name(work_.gradients()));
    if (work_.has_first_moment()) put_word("mu_dtype", "types", DataType_Name(work_.first_moment()));
    // A model's own kind of Adam costs the same.
    if (work_.optimizer() != TransformerWorkload::ADAMW)
      put_word("opt_type", "optimizers", TransformerWorkload::Optimizer_Name(work_.optimizer()));
    if (work_.shard_optimizer()) put("shard_optimizer_over_data", true);
  }

  void write_remat() {
    put("remat_policy", lower_case(TransformerWorkload::Remat_Name(work_.remat())));
    std::map<std::string_view, const char*> places;
    // Where layers share a checkpoint, a custom policy keeps each one's input unless it is told not to.
    if (work_.remat() == TransformerWorkload::CUSTOM && work_.remat_layers() > 1)
      places["decoder_layer_input"] = "remat";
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
    places.erase("qkv_proj");  // Its three parts have their own names too.
    for (const auto& [key, place] : places) put(key, place);
  }

  // Each key of the table gets its field of the kernels.
  void put_sizes(const char* table, const std::string& prefix = "") {
    const Document given = to_document(step_.kernels);
    for (const Document& field : maxtext_facts(table).items) {
      const Document& own = given.nearest(prefix + field.key);
      const bool is_unused = step_.kernels.fused_backward() && field.key.starts_with("query_gradient");
      if (own.key == split(field.key, '.').back() && !is_unused) put(prefix + field.text, own.text);
    }
  }

  void write_attention() {
    const Stack::Training& kernels = step_.kernels;
    put("use_iota_embed", kernels.one_hot_embedding());
    if (step_.model.has_delta_net() && kernels.delta_net_kernel()) put("use_tokamax_gdn", true);
    put("attention", step_.choice().flash_attention() ? "flash" : "dot_product");
    if (!step_.choice().flash_attention()) return;
    put("use_tokamax_splash", !kernels.static_grid());
    put("sa_use_fused_bwd_kernel", kernels.fused_backward());
    put_sizes("attention_blocks");
    put_sizes("attention_blocks", "local_");
    if (step_.context() == 0 || work_.context_method() == TransformerWorkload::ALL_GATHER) return;
    put_word("context_parallel_strategy", "context_methods",
             TransformerWorkload::ContextMethod_Name(work_.context_method()));
    if (work_.context_method() == TransformerWorkload::ULYSSES) put("context_parallel_load_balance", false);
    if (step_.model.kv_rank() > 0) put("packing", false);  // The ring of latent attention has no segments.
  }

  // MaxText refuses the keys of the ring and of the buffer where no axis splits the experts.
  void write_experts() {
    const ModelChoice& choice = step_.choice();
    if (choice.has_capacity_factor() || choice.expert_method() == ModelChoice::DENSE) {
      put("sparse_matmul", false);
      if (!choice.has_capacity_factor()) return;
      put("capacity_factor", choice.capacity_factor());
      return put("moe_dispatch_no_expert_sharding", true);
    }
    put_sizes("expert_tiles");
    if (step_.mesh.ways(axes::kRunningExperts) == 1) return;
    const bool is_ring = choice.expert_method() == ModelChoice::RING;
    if (is_ring) put("use_ring_of_experts", true);
    if (choice.has_expert_buffer()) put("ragged_buffer_factor", choice.expert_buffer());
    if (choice.has_expert_buffer() && is_ring) put("use_ragged_sort", true);
    if (choice.expert_chunks() > 1) put("num_moe_token_chunks", choice.expert_chunks());
  }

  void write_lora() {
    launch_.fine_tunes = true;
    put("lora.enable_lora", true);
    put("lora.lora_rank", work_.lora_rank());
    put("lora.lora_alpha", 2 * work_.lora_rank());  // Its default of 0 would mute the adapters.
    const std::vector<Matrix> adapted = adapted_matrices(work_, step_.model);
    if (!work_.lora_matrices().empty()) put("lora.lora_module_path", lora_path_of(adapted));
    if (!std::ranges::all_of(adapted, has_lora_path))
      object("lora_matrices", "MaxText adapts only attention, MLPs and shared experts", "list only those");
    if (work_.choice().quantisation().empty()) return;
    const ModelChoice::Quantisation& base = work_.choice().quantisation(0);
    put_word("lora.lora_weight_qtype", "base_types", DataType_Name(base.weights()));
    if (base.has_group()) put("lora.lora_tile_size", base.group());
    const auto is_as_in_maxtext = [&](Matrix matrix) {
      const bool is_quantised = storage_of(work_.choice(), matrix, {}, BF16).weights != work_.choice().weights();
      return is_quantised == has_adapters(work_, matrix);
    };
    if (work_.choice().quantisation_size() > 1 || !std::ranges::all_of(matrices_of(step_.model), is_as_in_maxtext)) {
      object("quantisation", "MaxText quantises the matrices that it adapts, and no others, in one type",
             "give one entry, whose `matrices` are LoRA's");
    }
  }

  const TransformerStep& step_;
  const TransformerWorkload& work_;
  const Placement& placement_;
  LaunchForm form_;
  std::vector<Objection>& objections_;
  Document shape_;
  std::string block_;
  MaxTextModel file_;  // Empty if the model is written by its sizes alone.
  Launch launch_;
};

}  // namespace

Launch maxtext_launch_of(const TransformerStep& step, const Placement& placement, LaunchForm form,
                         std::vector<Objection>& objections) {
  return SettingsWriter(step, placement, form, objections).write();
}

}  // namespace podsim
