#include "scenarios/input/launch/maxtext/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/base/text.h"
#include "scenarios/input/launch/maxtext/config.h"
#include "scenarios/input/launch/maxtext/facts.h"
#include "scenarios/input/launch/maxtext/lora.h"
#include "scenarios/input/launch/maxtext/model.h"
#include "scenarios/input/launch/maxtext/rl.h"
#include "scenarios/input/message_reader.h"

namespace podsim {
namespace {

void choose_teacher(const MaxTextConfig& teacher, TransformerWorkload& work) {
  teacher.preset ? work.set_teacher(teacher.preset->name()) : work.mutable_teacher_override()->CopyFrom(teacher.model);
}

class RunReader {
 public:
  RunReader(MaxTextConfig& config, Notices& notices)
      : config_(config), keys_(config.keys), rules_(config.rules), model_(config.model), notices_(notices) {}

  MaxTextRun read(const MaxTextWorkload& workload, const Fabric& fabric) {
    release_ = within("release", [&] { return &maxtext_release(workload.release()); });
    knows_release_ = !workload.release().empty();
    read_rules();
    read_meshes();
    read_batch();
    read_types();
    read_lora();
    read_images();
    read_remat();
    read_attention();
    read_experts();
    read_whole_run();
    if (config_.preset) put("model", config_.preset->name(), "model_name");
    if (config_.preset && model_.mtp_layers() != config_.preset->mtp_layers())
      put("override.mtp_layers", model_.mtp_layers(), "mtp_num_layers");
    read_message(fields_, run_.work);
    if (!config_.preset) *run_.work.mutable_choice()->mutable_override() = model_;
    read_preferences();
    if (keys_.is_given("rl.num_generations"))
      run_.rl = read_maxtext_rl(keys_, fabric, run_.work, run_.meshes, notices_);
    keys_.mark_read(maxtext_facts("rl_keys").text +
                    " freeze_vision_encoder_params max_num_images_per_example attention_for_vit");
    warn_of_unread(keys_, notices_);
    return std::move(run_);
  }

 private:
  bool has_experts() const { return model_.experts() > 0; }

  // A plan may change what a run leaves to MaxText's defaults.
  bool is_chosen(std::string_view key) { return keys_.is_given(key) && !has_default_of_base_yml(*keys_.find(key)); }
  static bool has_default_of_base_yml(const Document& value) {
    return is_from_base_yml(value) && (is_off(value) || value.text == "1");
  }

  // Writes a field of the workload, whose errors are placed at the key that it comes from.
  template <typename Value>
  void put(std::string_view field, const Value& value, std::string_view key) {
    Document written = Document::scalar(fmt::format("{}", value));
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

  // MaxText's axes that the mesh has, in its order. A variant of the rules has its own.
  std::vector<std::string> read_mesh_order() {
    std::vector<std::string> order = maxtext_mesh_order(rules_.table());
    const Document* given = keys_.list("mesh_axes");
    if (given != nullptr && keys_.word("custom_mesh_and_rule").empty()) {
      const std::vector<std::string> known = std::exchange(order, {});
      for (const Document& axis : given->items) {
        if (std::ranges::count(known, axis.text) == 0 && maxtext_facts("axes").find(axis.text) == nullptr)
          throw axis.error(fmt::format("MaxText has no mesh axis {}", in_quotes(axis.text)), suggest(axis.text, known));
        order.push_back(axis.text);
      }
    }
    if (keys_.count("ici_pipeline_parallelism") > 1 || keys_.count("dcn_pipeline_parallelism") > 1)
      put_stage_first(order);
    return order;
  }

  std::string read_mesh(const std::string& network, const char* field, const std::vector<std::string>& order) {
    std::map<std::ptrdiff_t, std::string> axes;  // By their places.
    for (const Document& axis : maxtext_facts("axes").items) {
      const std::string key = fmt::format("{}_{}_parallelism", network, axis.key);
      const Document* size = keys_.find(key);
      if (size == nullptr || trim(size->text) == "1") continue;
      if (axis.text.empty())
        throw size->error(fmt::format("podsim cannot model `{}`", key), "give those devices to another axis");
      const auto place = std::ranges::find(order, axis.text);
      if (place == order.end() && !keys_.is_given(key)) continue;
      if (place == order.end())
        throw size->error(fmt::format("this run has no mesh axis `{}`", axis.text),
                          "give those devices to one of " + join(order));
      axes[place - order.begin()] = fmt::format("{}={}", axis.text, trim(size->text) == "-1" ? -1 : count_of(*size));
      if (!keys_.is_given(key)) continue;
      run_.origins.emplace_back(field, *size);
      run_.chose_mesh = run_.chose_mesh || (network == "ici" && key != "ici_fsdp_parallelism");
    }
    std::string text;
    for (const auto& [place, axis] : axes) text += (text.empty() ? "" : ",") + axis;
    return text.empty() ? "data=1" : text;
  }

  void read_meshes() {
    const std::vector<std::string> order = read_mesh_order();
    run_.meshes.set_mesh(read_mesh("ici", "mesh", order));
    run_.meshes.set_dcn_mesh(read_mesh("dcn", "dcn_mesh", order));
    put_choice("context_method", "context_parallel_strategy", "context_methods");
    if (keys_.is_given("expert_shard_attention_option"))
      put_choice("expert_axis_splits", "expert_shard_attention_option", "expert_axis_rules");
  }

  void read_rules() {
    keys_.mark_read("logical_axis_rules override_logical_axis_rules");
    const std::string variant = keys_.word("custom_mesh_and_rule");
    const bool has_slots =
        has_experts() && !keys_.flag("sparse_matmul") && keys_.number("capacity_factor").value_or(-1) > 0;
    const bool keeps_slots_apart = !keys_.flag("moe_dispatch_no_expert_sharding") && has_slots;
    if (!variant.empty()) {
      placed_in(*keys_.find("custom_mesh_and_rule"), [&] { rules_.choose_variant(variant); });
    }
    if (keys_.flag("shard_exp_on_fsdp") && has_experts()) rules_.shard_experts_on_fsdp();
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
    const int layers = pipelined_layers(model_, keys_.word("decoder_block"));
    const int repeats = keys_.count("num_pipeline_repeats").value_or(std::max(1, layers / stages / layers_in_visit));
    const int microbatches = keys_.count("num_pipeline_microbatches").value_or(stages);
    if (stages == 1) return 1;
    put("schedule", "gpipe", "");
    put("virtual_stages", repeats, "num_pipeline_repeats num_layers_per_pipeline_stage");
    return microbatches;
  }

  std::optional<int> count_from_one(const char* key) {
    const std::optional<int> count = keys_.count(key);
    if (count == 0) throw keys_.find(key)->error(fmt::format("`{}` is 0", key), "give 1 or more");
    return count;
  }

  void read_batch() {
    const int accumulated = run_.accumulated = count_from_one("gradient_accumulation_steps").value_or(1);
    const int pipelined = read_pipeline();
    if (accumulated > 1 && pipelined > 1)
      notices_.warn("assumed_pipeline", "the steps of gradient accumulation are taken to fill one pipeline");
    put("batch_per_device", keys_.number("per_device_batch_size").value_or(0) * accumulated, "per_device_batch_size");
    put("microbatches", std::int64_t{accumulated} * pipelined, "num_pipeline_microbatches gradient_accumulation_steps");
    put("sequence", keys_.count("max_target_length").value_or(0), "max_target_length");
    if (is_chosen("num_vocab_tiling"))
      put("logit_tiles", keys_.count("num_vocab_tiling").value_or(1), "num_vocab_tiling");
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

  void read_lora() {
    const int rank = keys_.count("lora.lora_rank").value_or(0);
    if (!keys_.flag("lora.enable_lora")) return;
    if (rank == 0) throw keys_.find("lora.enable_lora")->error("LoRA has no rank", "add `lora.lora_rank`");
    put("lora_rank", rank, "lora.lora_rank");

    // Qwix quantises the matrices that it adapts, and no others.
    std::vector<std::string> names = {"attention", "mlp", "shared_expert"};
    if (!keys_.word("lora.lora_module_path").empty()) {
      names.clear();
      for (const Matrix matrix : read_lora_path(*keys_.find("lora.lora_module_path"), model_))
        names.push_back(ModelChoice::Matrix_Name(matrix));
      fields_.set("lora_matrices", parse_argument(fmt::format("[{}]", join(names)), "podsim"));
    }
    const std::optional<int> tile = keys_.count("lora.lora_tile_size");
    if (keys_.word("lora.lora_weight_qtype").empty()) return;
    fields_.set("quantisation.matrices", parse_argument(fmt::format("[{}]", join(names)), "podsim"));
    put_choice("quantisation.weights", "lora.lora_weight_qtype", "base_types");
    if (tile > 0) put("quantisation.group", tile.value_or(0), "lora.lora_tile_size");
  }

  // MaxText stores the tower's scores, and resizes each image to its `image_size_for_vit` or pads it to all its tiles.
  void read_images() {
    constexpr int kPaddedLlamaTiles = 20;
    constexpr int kQwenSide = 768;
    constexpr int kQwenPatch = 16;
    if (!keys_.flag("use_multimodal")) return;
    if (!config_.preset || !config_.preset->has_vision()) {
      notices_.warn("encoder_left_out", "podsim knows no vision tower of this model, so only its text is simulated");
      return;
    }
    const int images = keys_.count("max_num_images_per_example").value_or(0);
    if (images == 0)
      notices_.warn("assumed_images", "each sequence is taken to have one image; give `max_num_images_per_example`");
    put("images", std::max(1, images), "max_num_images_per_example");
    put("train_vision", !keys_.flag("freeze_vision_encoder_params", true), "freeze_vision_encoder_params");
    put("vision_flash_attention", matches(keys_.word("attention_for_vit"), "flash autoselected"), "attention_for_vit");
    const Architecture::Vision& vision = config_.preset->vision();
    if (vision.tiles() > 1) return put("override.vision.tiles", kPaddedLlamaTiles, "use_multimodal");
    if (!vision.any_size()) return;
    const double side = std::floor(keys_.count("image_size_for_vit").value_or(kQwenSide) / double{kQwenPatch});
    put("override.vision.patches", side * side, "image_size_for_vit");
  }

  // A chosen and a rejected answer make two sequences. DPO's reference is a frozen copy of the model, as a teacher is.
  void read_preferences() {
    const bool has_reference = keys_.word("dpo.algo") != "orpo";
    if (!keys_.flag("use_dpo")) return;
    run_.work.set_batch_per_device(2 * run_.work.batch_per_device());
    if (has_reference) choose_teacher(config_, run_.work);
  }

  void read_remat() {
    const Document& policy = choose("remat_policy", maxtext_facts("remat_policies"));
    run_.chose_remat = keys_.is_given("remat_policy");
    for (const Document& field : policy.items) fields_.set(field.key, field);
    if (policy.key == "none") {
      put("remat", release_->find("remat_of_none")->text, "remat_policy");
      if (!knows_release_)
        notices_.warn("remat_none_by_release",
                      "MaxText up to 0.2.5 runs `remat_policy: none` as `full`, and that is "
                      "predicted. 0.2.7 saves every activation, and needs far more HBM; give your `release` beside "
                      "`set`, or MAXTEXT_RELEASE in a script");
    }
    std::map<std::string, std::string> places;  // By podsim's name of each tensor.
    for (const Document& tensor : maxtext_facts("tensors").items) {
      for (const std::string_view key : split(tensor.text, ' ')) {
        const std::string place = keys_.word(key);
        if (!place.empty() && !matches(place, "remat device offload"))
          throw keys_.find(key)->error(fmt::format("{} is no place for a tensor", in_quotes(place)),
                                       "choose from: remat, device, offload");
        // Only projections that are one matrix have these names.
        const bool is_absent = (key == "mlpwi" && model_.gated_mlp() && !keys_.flag("fused_mlp")) ||
                               (key == "qkv_proj" && !keys_.flag("fused_qkv"));
        if (matches(place, "device offload") && policy.key == "custom" && !is_absent) places[tensor.key] = place;
      }
    }
    if (keys_.flag("optimizer_memory_host_offload")) places["optimizer"] = "offload";
    for (const auto& [tensor, place] : places) {
      if (tensor == "layer_input" && place == "device" && !shares_checkpoints_) continue;
      const char* field = place == "device" ? "keep" : "offload";
      Document list = fields_.find(field) != nullptr ? *fields_.find(field) : Document{.kind = Document::Kind::kList};
      list.items.push_back(Document::scalar(tensor));
      fields_.set(field, std::move(list));
    }
  }

  // Each key of the table gives one field, with MaxText's default if it has one.
  void put_sizes(const char* table, bool is_used, const std::string& prefix = "") {
    for (const Document& field : maxtext_facts(table).items) {
      const auto size = keys_.count(prefix + field.text);
      if (is_used && size) put("kernels." + prefix + field.key, *size, prefix + field.text);
    }
  }

  // What MaxText demands beside a method that splits attention over `context`.
  void check_context_keys(bool is_tokamax) {
    const std::string method = keys_.word("context_parallel_strategy");
    const bool is_balanced = keys_.flag("context_parallel_load_balance");
    if (method != "all_gather" &&
        (!is_tokamax || keys_.word("attention") != "flash" || is_balanced == (method == "ulysses"))) {
      notices_.warn(
          "maxtext_would_refuse",
          fmt::format("MaxText runs `context_parallel_strategy: {}` as predicted only with `attention: flash`, "
                      "`use_tokamax_splash: true` and `context_parallel_load_balance: {}`",
                      method, method != "ulysses"));
    } else if (!is_balanced && method == "all_gather" && keys_.count("ici_context_parallelism") > 1) {
      notices_.warn("assumed_balance",
                    "without `context_parallel_load_balance`, attention takes up to twice as long as predicted");
    }
  }

  void read_attention() {
    constexpr int kLeastForFlash = 128;
    const std::string kernel = keys_.word("attention");
    const bool is_plain =
        kernel == "dot_product" || (kernel != "flash" && keys_.count("max_target_length") < kLeastForFlash);
    const bool is_tokamax = keys_.flag("use_tokamax_splash");
    if (is_plain) put("flash_attention", false, "attention");
    put_sizes("attention_blocks", !is_plain);
    put_sizes("attention_blocks", !is_plain, "local_");
    check_context_keys(is_tokamax);
    put("kernels.fused_backward", keys_.flag("sa_use_fused_bwd_kernel") || is_tokamax, "sa_use_fused_bwd_kernel");
    put("kernels.static_grid", !is_tokamax, "use_tokamax_splash");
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
    put_sizes("expert_tiles", has_experts() && is_sparse);
    if (!has_experts()) return;
    if (!is_sparse && capacity > 0) return put("capacity_factor", capacity, "capacity_factor");
    if (!is_sparse) return put("expert_method", "dense", "sparse_matmul");
    if (is_chosen("use_ring_of_experts")) put("expert_method", is_ring ? "ring" : "all_to_all", "use_ring_of_experts");
    if (buffer > 0 && (!is_ring || sorts_live_rows)) put("expert_buffer", buffer, "ragged_buffer_factor");
    if (is_chosen("num_moe_token_chunks")) put("expert_chunks", is_ring ? chunks : 1, "num_moe_token_chunks");
    if (!is_ring && chunks > 1)
      notices_.warn("maxtext_would_refuse",
                    "this run would not start: `num_moe_token_chunks` needs `use_ring_of_experts`");
    notices_.no_effect(buffer > 0 && is_ring && !sorts_live_rows, "ragged_buffer_factor",
                       "in the ring without `use_ragged_sort`");
    if (sorts_live_rows)
      notices_.warn("assumed_whole_sorts", "`use_ragged_sort` is taken to move its whole buffer, on the TensorCore");
  }

  // The caller turns `steps` into `total_tokens`, since that needs the count of devices.
  void read_whole_run() {
    run_.steps = keys_.count("steps");
    const bool saves = keys_.flag("enable_checkpointing", true);
    const auto period = saves ? count_from_one("checkpoint_period") : keys_.count("checkpoint_period");
    const bool is_async = keys_.flag("async_checkpointing", true);
    if (!run_.steps || *run_.steps == 0) return run_.steps.reset();
    put("checkpoints.every_steps", std::min(saves ? period.value_or(*run_.steps) : *run_.steps, *run_.steps),
        "checkpoint_period");
    if (!is_async) put("checkpoints.async", false, "async_checkpointing");
  }

  const MaxTextConfig& config_;
  ConfigKeys& keys_;
  MaxTextRules& rules_;
  const Architecture& model_;
  Notices& notices_;
  const Document* release_ = nullptr;
  bool knows_release_ = false;
  Document fields_{.kind = Document::Kind::kMap};
  bool shares_checkpoints_ = false;
  MaxTextRun run_;
};

}  // namespace

MaxTextRun read_maxtext_run(const MaxTextWorkload& workload, const Document& settings, const Fabric& fabric,
                            InputFiles& files, Notices& notices) {
  MaxTextConfig config = read_maxtext_config(workload.path(), settings, files, notices);
  const bool is_offline = !config.keys.word("offline_data_dir").empty();  // The teacher's logits are read from files.
  MaxTextRun run = RunReader(config, notices).read(workload, fabric);
  if (config.has_teacher && !is_offline)
    choose_teacher(read_teachers_config(workload.path(), settings, files, notices), run.work);
  return run;
}

}  // namespace podsim
