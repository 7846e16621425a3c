#include "scenarios/input/model_configs/maxtext_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "engine/base/text.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/model_configs/maxtext_model.h"
#include "scenarios/input/model_configs/maxtext_rules.h"
#include "scenarios/input/unused_values.h"

namespace podsim {
namespace {

template <typename Value>
Document scalar(const Value& value) {
  return {.kind = Document::Kind::kScalar, .text = fmt::format("{}", value)};
}

class RunReader {
 public:
  RunReader(InputFiles& files, Notices& notices) : files_(files), notices_(notices) {}

  MaxTextRun read(const MaxTextWorkload& workload, const Document& settings) {
    release_ = within("release", [&] { return &maxtext_release(workload.release()); });
    knows_release_ = !workload.release().empty();
    if (!workload.path().empty()) within("path", [&] { add_file(workload.path(), 0); });
    keys_.add(settings);
    keys_.add_defaults(maxtext_facts("defaults"));
    read_model(settings);
    read_meshes();
    read_rules();
    read_batch();
    read_types();
    read_remat();
    read_attention();
    read_experts();
    read_whole_run();
    read_message(fields_, run_.work);
    if (shape_) *run_.work.mutable_choice()->mutable_override() = *shape_;
    warn_of_unread();
    return std::move(run_);
  }

 private:
  Document read_keys_in(const std::string& name) {
    Document keys = parse_document(files_.read_text(name, kLargestDocument), files_.locate(name).string());
    if (keys.kind != Document::Kind::kMap)
      throw keys.error("this is no config of MaxText's", "write a line such as `model_name: llama3.1-8b` for each key");
    refuse_joined_keys(keys);
    return keys;
  }

  // MaxText's own base.yml need not be at hand.
  void add_file(const std::string& name, int depth) {
    constexpr int kDeepest = 16;
    const Document keys = read_keys_in(name);
    folder_ = std::filesystem::path(name).parent_path();
    if (const Document* base = keys.find("base_config"); base != nullptr && !is_off(*base)) {
      const std::filesystem::path parent = (folder_ / base->text).lexically_normal();
      if (depth == kDeepest) throw base->error("these configs are each other's base", "end the chain at base.yml");
      if (parent.filename() != "base.yml" ||
          (files_.has(parent) && parent != std::filesystem::path(name).lexically_normal()))
        placed_in(*base, [&] { add_file(parent, depth + 1); });
    }
    keys_.add(keys);
    rules_.add_config(keys);
  }

  // Writes a field of the workload, whose errors are placed at the key that it comes from.
  template <typename Value>
  void put(std::string_view field, const Value& value, std::string_view key) {
    Document written = scalar(value);
    if (keys_.is_given(key)) {
      written.place = keys_.find(key)->place;
      run_.origins.emplace_back(join_fields("workload.transformer", field), written);
    }
    fields_.set(field, std::move(written));
  }

  // The table's value for the key's word.
  const Document& choose(std::string_view key, const Document& table) {
    const std::string word = keys_.word(key);
    if (const Document* choice = table.find(word.empty() ? "none" : word)) return *choice;
    std::vector<std::string> words;
    words.reserve(table.items.size());
    for (const Document& item : table.items) words.push_back(item.key);
    const Document* given = keys_.find(key);
    throw(given != nullptr ? *given : table)
        .error(fmt::format("podsim cannot model `{}` as {}", key, in_quotes(word)), suggest(word, words));
  }

  void put_choice(std::string_view field, std::string_view key, const char* table) {
    put(field, choose(key, maxtext_facts(table)).text, key);
  }

  // A file beside the base config goes before a preset of the same name.
  void read_model(const Document& settings) {
    const std::string name = keys_.word("model_name");
    const std::string file = (folder_ / "models" / (name + ".yml")).string();
    std::optional<Architecture> preset;
    Document shape;
    if (!matches(name, "default") && files_.has(file)) {
      shape = read_keys_in(file);
    } else if (!name.empty() && name != "default") {
      preset = placed_in(*keys_.find("model_name"), [&] { return find_preset(name); });
      shape = maxtext_keys_of(*preset).value_or(Document());
      shape.set("mtp_num_layers", {});  // MaxText trains those only if it is asked to.
    }
    const bool may_override = keys_.flag("override_model_config");
    for (const Document& own : shape.items) {
      const Document* set = settings.find(own.key);
      if (set != nullptr && !may_override && set->to_yaml() != own.to_yaml()) {
        throw set->error(fmt::format("`{}` is also set by the model {}", own.key, name),
                         "as MaxText asks, add override_model_config: true");
      }
      const Document* usual = maxtext_facts("defaults").find(own.key);
      if (set == nullptr && keys_.is_given(own.key) && !is_from_base_yml(*keys_.find(own.key)) &&
          keys_.find(own.key)->to_yaml() != own.to_yaml() &&
          (usual == nullptr || keys_.find(own.key)->to_yaml() != usual->to_yaml()))
        notices_.warn(
            kNoEffect,
            fmt::format("`{}` has no effect in the config, since MaxText lets the model's own go first", own.key));
    }
    keys_.add(shape);
    keys_.add(settings);
    rules_.add_changes(shape);
    rules_.add_changes(settings);
    shape_ = read_maxtext_model(keys_);
    layers_ = shape_->layers();
    has_experts_ = shape_->experts() > 0;
    is_gated_ = shape_->gated_mlp();
    shape_->set_name(name.empty() ? "default" : name);
    if (preset) use_preset_if_unchanged(*preset, shape);
  }

  static Architecture find_preset(const std::string& name) {
    const Document* renamed = maxtext_facts("same_models").find(name);
    Architecture preset = find_model(renamed != nullptr ? renamed->text : name);
    complete_architecture(preset);
    if (is_maxtext_model(preset)) return preset;
    throw InputError("", fmt::format("MaxText has no model {}", in_quotes(name)), "use `workload.transformer` for it");
  }

  void use_preset_if_unchanged(const Architecture& preset, const Document& shape) {
    ConfigKeys alone;
    alone.add(shape);
    alone.add_defaults(maxtext_facts("defaults"));
    Architecture changed = *shape_;
    changed.clear_name();
    changed.clear_mtp_layers();
    if (changed.SerializeAsString() != read_maxtext_model(alone).SerializeAsString()) return;
    put("model", preset.name(), "model_name");
    if (shape_->mtp_layers() != preset.mtp_layers()) put("override.mtp_layers", shape_->mtp_layers(), "mtp_num_layers");
    shape_.reset();
  }

  std::string read_mesh(const std::string& network, const char* field) {
    std::vector<std::string> axes;
    for (const Document& axis : maxtext_facts("axes").items) {
      const std::string key = fmt::format("{}_{}_parallelism", network, axis.key);
      const Document* size = keys_.find(key);
      if (size == nullptr || trim(size->text) == "1") continue;
      if (axis.text.empty())
        throw size->error(fmt::format("podsim cannot model `{}`", key), "give those devices to another axis");
      axes.push_back(fmt::format("{}={}", axis.text, trim(size->text) == "-1" ? -1 : count_of(*size)));
      if (!keys_.is_given(key)) continue;
      run_.origins.emplace_back(field, *size);
      run_.chose_mesh = run_.chose_mesh || (network == "ici" && key != "ici_fsdp_parallelism");
    }
    return axes.empty() ? "data=1" : join(axes, ",");
  }

  void read_meshes() {
    run_.meshes.set_mesh(read_mesh("ici", "mesh"));
    run_.meshes.set_dcn_mesh(read_mesh("dcn", "dcn_mesh"));
    put_choice("context_method", "context_parallel_strategy", "context_methods");
    if (keys_.is_given("expert_shard_attention_option"))
      put_choice("expert_axis_splits", "expert_shard_attention_option", "expert_axis_rules");
  }

  void read_rules() {
    keys_.find("logical_axis_rules");
    keys_.find("override_logical_axis_rules");
    const std::string variant = keys_.word("custom_mesh_and_rule");
    const bool has_slots =
        has_experts_ && !keys_.flag("sparse_matmul") && keys_.number("capacity_factor").value_or(-1) > 0;
    const bool keeps_slots_apart = !keys_.flag("moe_dispatch_no_expert_sharding") && has_slots;
    if (!variant.empty()) {
      placed_in(*keys_.find("custom_mesh_and_rule"), [&] { rules_.choose_variant(variant); });
    }
    if (rules_.table() != "maxtext") put("rules", rules_.table(), "custom_mesh_and_rule logical_axis_rules");
    for (AxisRule& rule : rules_.changes(keeps_slots_apart)) *run_.work.add_axis_rules() = std::move(rule);
  }

  // MaxText's pipeline is circular: all forward passes go first, several times round the stages.
  int read_pipeline() {
    int stages = 1;
    for (const char* key : {"ici_pipeline_parallelism", "dcn_pipeline_parallelism"}) {
      const auto size = keys_.count(key);
      if (!size && keys_.is_given(key))
        throw keys_.find(key)->error("podsim needs the number of stages", "give it in place of -1");
      stages *= std::clamp(size.value_or(1), 1, 1 << 15);
    }
    const int layers_in_visit = std::max(1, keys_.count("num_layers_per_pipeline_stage").value_or(1));
    const int repeats = keys_.count("num_pipeline_repeats").value_or(std::max(1, layers_ / stages / layers_in_visit));
    const int microbatches = keys_.count("num_pipeline_microbatches").value_or(stages);
    if (stages == 1) return 1;
    put("schedule", "gpipe", "");
    put("virtual_stages", repeats, "num_pipeline_repeats num_layers_per_pipeline_stage");
    return microbatches;
  }

  void read_batch() {
    const int accumulated = keys_.count("gradient_accumulation_steps").value_or(1);
    const int pipelined = read_pipeline();
    if (accumulated > 1 && pipelined > 1)
      notices_.warn("assumed_pipeline", "the steps of gradient accumulation are taken to fill one pipeline");
    put("batch_per_device", keys_.number("per_device_batch_size").value_or(0) * accumulated, "per_device_batch_size");
    put("microbatches", std::int64_t{accumulated} * pipelined, "num_pipeline_microbatches gradient_accumulation_steps");
    put("sequence", keys_.count("max_target_length").value_or(0), "max_target_length");
    if (const int tiles = keys_.count("num_vocab_tiling").value_or(1); tiles != 1)
      put("logit_tiles", tiles, "num_vocab_tiling");
    if (!keys_.flag("scan_layers") && pipelined == 1) put("scan_layers", false, "scan_layers");
    const Document* together = release_->find("remat_layers")->find(keys_.word("decoder_block"));
    shares_checkpoints_ = together != nullptr && keys_.flag("scan_layers") && pipelined == 1;
    if (shares_checkpoints_) put("remat_layers", together->text, "decoder_block");
    if (keys_.word("shard_mode") == "explicit" && accumulated > 1) put("sum_gradients_once", true, "shard_mode");
  }

  void read_types() {
    put_choice("precision", "dtype", "types");
    if (!keys_.word("quantization").empty()) put_choice("precision", "quantization", "quantisations");
    put_choice("weights", "weight_dtype", "types");
    // Gradients come in the type of the weights, and are only ever narrowed.
    if (keys_.word("grad_dtype") != "float32") put_choice("gradients", "grad_dtype", "types");
    if (!keys_.word("mu_dtype").empty()) put_choice("first_moment", "mu_dtype", "types");
    put_choice("optimizer", "opt_type", "optimizers");
    if (keys_.flag("shard_optimizer_over_data")) put("shard_optimizer", true, "shard_optimizer_over_data");
  }

  void read_remat() {
    const Document& policy = choose("remat_policy", maxtext_facts("remat_policies"));
    run_.chose_remat = keys_.is_given("remat_policy");
    for (const Document& field : policy.items) fields_.set(field.key, field);
    if (policy.key == "none") {
      put("remat", release_->find("remat_of_none")->text, "remat_policy");
      if (!knows_release_)
        notices_.warn(
            "remat_none_by_release",
            "MaxText up to 0.2.5 runs `remat_policy: none` as `full`, and that is "
            "predicted. 0.2.7 saves every activation, and needs far more HBM; give your `release`, beside `set`");
    }
    std::map<std::string, std::string> places;  // By podsim's name of each tensor.
    for (const Document& tensor : maxtext_facts("tensors").items) {
      for (const std::string_view key : split(tensor.text, ' ')) {
        const std::string place = keys_.word(key);
        if (!place.empty() && !matches(place, "remat device offload"))
          throw keys_.find(key)->error(fmt::format("{} is no place for a tensor", in_quotes(place)),
                                       "choose from: remat, device, offload");
        // Only an MLP whose input is one matrix has the name `mlpwi`.
        const bool is_absent = key == "mlpwi" && is_gated_ && !keys_.flag("fused_mlp");
        if (matches(place, "device offload") && policy.key == "custom" && !is_absent) places[tensor.key] = place;
      }
    }
    if (keys_.flag("optimizer_memory_host_offload")) places["optimizer"] = "offload";
    for (const auto& [tensor, place] : places) {
      if (tensor == "layer_input" && place == "device" && !shares_checkpoints_) continue;
      const char* field = place == "device" ? "keep" : "offload";
      Document list = fields_.find(field) != nullptr ? *fields_.find(field) : Document{.kind = Document::Kind::kList};
      list.items.push_back(scalar(tensor));
      fields_.set(field, std::move(list));
    }
  }

  // Each key of the table gives one field, with MaxText's default.
  void put_sizes(const char* table, bool is_used) {
    for (const Document& field : maxtext_facts(table).items) {
      const int size = keys_.count(field.text).value_or(0);
      if (is_used) put("kernels." + field.key, size, field.text);
    }
  }

  void read_attention() {
    const bool is_plain = keys_.word("attention") == "dot_product";
    if (is_plain) put("flash_attention", false, "attention");
    put_sizes("attention_blocks", !is_plain);
    put("kernels.fused_backward", keys_.flag("sa_use_fused_bwd_kernel"), "sa_use_fused_bwd_kernel");
    put("kernels.static_grid", !keys_.flag("use_tokamax_splash"), "use_tokamax_splash");
    put("kernels.one_hot_embedding", keys_.flag("use_iota_embed"), "use_iota_embed");
    if (keys_.flag("use_tokamax_gdn")) put("kernels.delta_net_kernel", true, "use_tokamax_gdn");
  }

  void read_experts() {
    const bool is_sparse = keys_.flag("sparse_matmul");

    const bool is_ring = keys_.flag("use_ring_of_experts");
    const bool sorts_live_rows = keys_.flag("use_ragged_sort");
    const double capacity = keys_.number("capacity_factor").value_or(-1);
    const double buffer = keys_.number("ragged_buffer_factor").value_or(-1);
    const int chunks = keys_.count("num_moe_token_chunks").value_or(1);
    put_sizes("expert_tiles", has_experts_ && is_sparse);
    if (!has_experts_) return;
    if (!is_sparse && capacity > 0) return put("capacity_factor", capacity, "capacity_factor");
    if (!is_sparse) return put("expert_method", "dense", "sparse_matmul");
    if (is_ring) put("expert_method", "ring", "use_ring_of_experts");
    if (buffer > 0 && (!is_ring || sorts_live_rows)) put("expert_buffer", buffer, "ragged_buffer_factor");
    if (is_ring && chunks > 1) put("expert_chunks", chunks, "num_moe_token_chunks");
    notices_.no_effect(!is_ring && chunks > 1, "num_moe_token_chunks", "without `use_ring_of_experts`");
    notices_.no_effect(buffer > 0 && is_ring && !sorts_live_rows, "ragged_buffer_factor",
                       "in the ring without `use_ragged_sort`");
    if (sorts_live_rows)
      notices_.warn("assumed_whole_sorts", "`use_ragged_sort` is taken to move its whole buffer, on the TensorCore");
  }

  // The count of tokens needs the devices, so the caller makes it of the steps.
  void read_whole_run() {
    run_.steps = keys_.count("steps");
    const auto period = keys_.count("checkpoint_period");
    const bool saves = keys_.flag("enable_checkpointing", true);
    const bool is_async = keys_.flag("async_checkpointing", true);
    if (!run_.steps || *run_.steps == 0) return run_.steps.reset();
    put("checkpoints.every_steps", std::min(saves ? period.value_or(*run_.steps) : *run_.steps, *run_.steps),
        "checkpoint_period");
    if (!is_async) put("checkpoints.async", false, "async_checkpointing");
  }

  void warn_of_unread() {
    for (const Document* value : keys_.unread()) {
      const std::string key = lower_case(value->key);
      const Document* usual = maxtext_facts("defaults").find(key);
      if (usual == nullptr) usual = maxtext_facts("unmodelled").find(key);
      // Lists such as the mesh's axes are too long to compare, so only a run's own get a warning.
      if (value->kind == Document::Kind::kList && is_from_base_yml(*value)) continue;
      const bool is_usual =
          usual == nullptr ? is_off(*value) : lower_case(usual->to_yaml()) == lower_case(value->to_yaml());
      if (is_usual || matches(key, maxtext_facts("harmless").text)) continue;
      notices_.warn("ignored_key", fmt::format("podsim ignores the MaxText key `{}`, which may change the cost",
                                               printable(value->key)));
    }
  }

  InputFiles& files_;
  Notices& notices_;
  const Document* release_ = nullptr;
  bool knows_release_ = false;
  ConfigKeys keys_;
  std::filesystem::path folder_;  // Of the config at the start of the chain.
  Document fields_{.kind = Document::Kind::kMap};
  std::optional<Architecture> shape_;  // Unless a preset has it.
  MaxTextRules rules_{notices_};
  int layers_ = 0;
  bool has_experts_ = false;
  bool is_gated_ = false;
  bool shares_checkpoints_ = false;

  MaxTextRun run_;
};

}  // namespace

MaxTextRun read_maxtext_run(const MaxTextWorkload& workload, const Document& settings, InputFiles& files,
                            Notices& notices) {
  return RunReader(files, notices).read(workload, settings);
}

bool is_used_maxtext_key(std::string_view key) {
  const auto lists_it = [name = lower_case(key)](const Document& keys) { return matches(name, keys.text); };
  const auto any_lists_it = [&](const Document& table) { return std::ranges::any_of(table.items, lists_it); };
  return maxtext_facts("defaults").find(key) != nullptr || lists_it(maxtext_facts("also_read")) ||
         any_lists_it(maxtext_facts("tensors")) || std::ranges::any_of(maxtext_facts("sizes").items, any_lists_it);
}

}  // namespace podsim
