// `vllm serve`: vLLM's engine/arg_utils.py, and tpu-inference's envs.py and layers/common/sharding.py.
#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/vision_tower.h"
#include "scenarios/input/launch/vllm/facts.h"
#include "scenarios/input/launch/vllm/read.h"
#include "scenarios/input/model_configs/checkpoint.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim::vllm {
namespace {

class ServerReader {
 public:
  ServerReader(CommandLine& command, const std::string& folder, InputFiles& files, ServerLaunch& launch,
               Notices& notices)
      : command_(command), folder_(folder), files_(files), launch_(launch), notices_(notices) {}

  void read() {
    if (const auto config = command_.take("config"))
      throw config->error("podsim does not read vLLM's config file", "give its settings as flags");
    read_model();
    read_task();
    read_types();
    read_mesh();
    read_scheduler();
    read_speculation();
    read_connector();
  }

 private:
  void set(const char* field, std::string text) {
    launch_.serving.set(field, Document::scalar(std::move(text), command_.place()));
  }
  void set_if(const char* field, const std::optional<Document>& value) {
    if (value) launch_.serving.set(field, *value);
  }
  void copy_count(const std::string& flag, const char* field) {
    if (const auto count = command_.take_count(flag))
      launch_.serving.set(field,
                          Document::scalar(std::to_string(*count), command_.take(flag).value_or(Document()).place));
  }

  // A folder that is at hand goes before a name.
  std::optional<std::string> config_of(const Document& name) {
    const std::string path = (std::filesystem::path(folder_) / name.text / "config.json").string();
    return files_.has(path) ? std::optional(path) : std::nullopt;
  }

  static HubModel hub_model(const Document& name) {
    if (const std::optional<HubModel> model = find_hub_model(name.text)) return *model;
    throw name.error(
        fmt::format("{} is neither a folder with a config.json, nor the name of a preset", in_quotes(name.text)),
        "podsim downloads nothing; save the model's config.json in a folder of that name");
  }

  void read_model() {
    const std::optional<Document> name = command_.take("model");
    if (!name) throw command_.error("", "the server has no model", "name it after `vllm serve`");
    bool length_is_known = true;
    if (const std::optional<std::string> path = config_of(*name)) {
      launch_.serving.set("model", Document::scalar(*path, name->place));
      model_ = read_checkpoint(*path, files_)->model;
      stored_ = read_checkpoint_types(*path, files_)->quantisation;
    } else {
      const HubModel known = hub_model(*name);
      launch_.serving.set("model", Document::scalar(known.entry.key, name->place));
      model_ = find_model(known.entry.key);
      length_is_known = known.length_is_known;
      if (known.is_fp8) use_fp8();
      if (const Document* type = known.entry.find("expert_weights")) set("expert_weights", type->text);
    }
    const std::optional<Document> length = command_.take("max-model-len");
    if (length && !matches(length->text, "-1 auto")) return copy_count("max-model-len", "max_model_len");
    const std::optional<int> own = published_length(launch_.serving.find("model")->text, files_);
    if (!length && length_is_known && own) return set("max_model_len", std::to_string(*own));
    notices_.warn("assumed_model_len",
                  "podsim does not know how long a request this server allows; give --max-model-len");
  }

  void read_task() {
    launch_.image_tokens = tokens_of_image(model_.vision());
    bool pools = model_.encoder();
    for (const char* flag : {"runner", "task", "convert"})
      pools = matches(command_.take(flag).value_or(Document()).text, "pooling embed* classify score reward") || pools;
    if (pools) set("output_tokens", "0");
  }

  void use_fp8() {
    set("weights", "fp8");
    set("precision", "fp8");
  }

  // A TPU runs f16 as bf16.
  static Document type_of(Document name) {
    for (const auto& [patterns, own] : {std::pair("fp8* float8*", "fp8"),
                                        {"fp4* float4*", "fp4"},
                                        {"bfloat16", "bf16"},
                                        {"float16 half", "bf16"},
                                        {"float32 float", "f32"}}) {
      if (matches(name.text, patterns)) name.text = own;
    }
    return name;
  }

  void read_types() {
    if (const auto type = command_.take("dtype"); type && type->text != "auto" && type_of(*type).text != "bf16") {
      for (const char* field : {"precision", "weights", "kv_cache"}) set_if(field, type_of(*type));
    }
    const auto method = command_.take("quantization");
    if (method && method->text == "fp8" && stored_.empty())
      use_fp8();
    else if (method && method->text == "fp8" &&
             std::ranges::count(stored_, FP8, &ModelChoice::Quantisation::weights) == 0)
      throw method->error("vLLM would refuse this, since the checkpoint is quantised otherwise", "leave this flag out");
    else if (method && !launch_.serving.find("model")->text.ends_with(".json") &&
             launch_.serving.find("expert_weights") == nullptr)
      throw method->error(fmt::format("podsim cannot tell the types that {} leaves", in_quotes(method->text)),
                          "name the checkpoint's folder, whose config.json gives them");
    if (const auto type = command_.take("kv-cache-dtype"); type && type->text != "auto")
      set_if("kv_cache", type_of(*type));
    if (const auto type = command_.variable("MOE_REQUANTIZE_WEIGHT_DTYPE"); type && model_.experts() > 0)
      set_if("expert_weights", type_of(*type));
  }

  // By default `tensor` keeps as many devices as can each hold a 32-bit word of every token's cache. The other devices
  // become data-parallel attention ranks.
  std::int64_t attention_ranks(const Document& strategy, std::int64_t tensor) const {
    const Document* is_on = strategy.find("enable_dp_attention");
    if (is_on == nullptr || is_off(*is_on)) return 1;
    if (const Document* given = strategy.find("attn_dp_size")) {
      if (const int ranks = count_of(*given); ranks > 0 && tensor % ranks == 0) return ranks;
      throw given->error("`attn_dp_size` does not divide the tensor-parallel size", "give a divisor");
    }
    const Document* cache = launch_.serving.find("kv_cache");
    const int width = cache == nullptr ? 2 : cache->text == "fp8" ? 1 : cache->text == "f32" ? 4 : 2;
    const int heads = model_.kv_rank() > 0 ? 1 : model_.has_kv_heads() ? model_.kv_heads() : model_.heads();
    return std::max<std::int64_t>(1, tensor / std::max(1, 2 * heads * width / (model_.head_dim() == 64 ? 8 : 4)));
  }

  void read_mesh() {
    const Document extra = command_.take_json("additional-config");
    const Document& sharding = extra.nearest("sharding.sharding_strategy");
    const Document strategy = sharding.key == "sharding_strategy" ? sharding : Document();
    std::vector<std::string> ignored;
    for (const Document& item : extra.items) {
      if (item.key != "sharding") ignored.push_back(printable(item.key));
    }
    for (const Document& item : strategy.items) {
      if (!matches(item.key, "enable_dp_attention attn_dp_size expert_parallelism tensor_parallelism"))
        ignored.push_back(printable(item.key));
    }
    if (!ignored.empty())
      notices_.warn("ignored_flag",
                    "podsim ignores these keys of --additional-config, which may change the cost: " + join(ignored));

    const auto size_in_strategy = [&](const char* key, std::int64_t usual) -> std::int64_t {
      return strategy.find(key) != nullptr ? std::max(1, count_of(*strategy.find(key))) : usual;
    };
    const std::int64_t of_experts = size_in_strategy("expert_parallelism", 1);
    const std::int64_t devices =
        of_experts * size_in_strategy("tensor_parallelism", command_.take_count("tensor-parallel-size").value_or(1));
    const bool keeps_whole =
        model_.experts() > 0 && (command_.take_switch("enable-expert-parallel").value_or(false) || of_experts > 1);
    const std::int64_t ranks = attention_ranks(strategy, devices);
    if (ranks > 1 && model_.experts() == 0)
      throw strategy.error("podsim has data-parallel attention only beside experts", "use --data-parallel-size");
    if (model_.kv_rank() > 0 && strategy.find("enable_dp_attention") == nullptr)
      notices_.warn("vllm_would_refuse", "this server would not start: latent attention needs `enable_dp_attention`");

    const std::int64_t expert = ranks > 1 ? ranks : keeps_whole ? devices : 1;
    if (ranks == 1 && expert > 1) set("expert_axis_splits", "tensor");
    if (ranks > 1 && (ranks < devices || !keeps_whole)) set("whole_experts", keeps_whole ? "true" : "false");
    const std::int64_t replicas = command_.take_count("data-parallel-size").value_or(1);
    if (replicas > 1) set("router", "least_loaded");
    std::string mesh = fmt::format("data={}", replicas);
    launch_.devices = replicas;
    for (const auto& [axis, size] : {std::pair("stage", command_.take_count("pipeline-parallel-size").value_or(1)),
                                     {"expert", expert},
                                     {"tensor", devices / expert}}) {
      launch_.devices = std::min<std::int64_t>(launch_.devices * size, INT32_MAX);
      if (size > 1) mesh += fmt::format(",{}={}", axis, size);
    }
    launch_.mesh = Document::scalar(mesh, command_.take("tensor-parallel-size").value_or(launch_.serving).place);
    for (const char* flag : {"decode-context-parallel-size", "prefill-context-parallel-size"}) {
      if (command_.take_count(flag) > 1)
        throw command_.error(flag, "podsim cannot model vLLM's context parallelism",
                             "try a `context` axis in `workload.serving`");
    }
  }

  void read_scheduler() {
    copy_count("max-num-seqs", "max_batch");
    copy_count("max-num-batched-tokens", "max_step_tokens");
    copy_count("block-size", "server.page_tokens");
    set_if("server.memory_share", command_.take("gpu-memory-utilization"));
    set_if("kv_capacity", command_.take("kv-cache-memory-bytes"));
    set_if("prefix_cache", command_.take("enable-prefix-caching"));
    set_if("server.overlap_host", command_.take("async-scheduling"));
    if (!command_.take_switch("enable-chunked-prefill").value_or(true))
      throw command_.error("enable-chunked-prefill", "podsim has vLLM only with chunked prefill",
                           "leave this flag out");
    if (const auto gap = command_.variable("VLLM_TPU_BUCKET_PADDING_GAP"); gap && !is_off(*gap))
      set_if("server.bucket_gap", gap);
    set_if("server.least_token_bucket", command_.variable("MIN_TOKEN_BUCKET"));
    if (const auto time = command_.variable("DP_SCHED_BATCH_PREFILL_FLUSH_TIMEOUT_MS"))
      set_if("server.hold_time", Document::scalar(time->text + " ms", time->place));
    if (const auto holds = command_.variable("DP_SCHED_BATCH_PREFILL"); holds && is_off(*holds))
      set("server.hold_time", "0 s");
  }

  // No command says how often drafts are accepted, so the scenario must.
  void read_speculation() {
    const Document config = command_.take_json("speculative-config");
    if (config.kind == Document::Kind::kNull) return;
    const Document* tokens = config.find("num_speculative_tokens");
    if (tokens == nullptr) throw config.error("`num_speculative_tokens` is missing", "give the drafts of one step");
    set_if("speculation.tokens", *tokens);
    const std::string method = config.find("method") != nullptr ? config.find("method")->text : "";
    const Document* draft = config.find("model");
    if (method == "ngram") return set("server.overlap_host", "false");
    if (method.ends_with("mtp")) return set("speculation.draft", "mtp");
    if (const auto path = draft != nullptr ? config_of(*draft) : std::nullopt) return set("speculation.draft", *path);
    if (draft != nullptr && find_hub_model(draft->text)) return set("speculation.draft", hub_model(*draft).entry.key);
    notices_.warn(
        "free_drafts",
        "podsim does not know the draft model, so its passes cost nothing unless `speculation.draft` names one");
  }

  void read_connector() {
    const Document config = command_.take_json("kv-transfer-config");
    if (config.kind == Document::Kind::kNull) return;
    if (!config.nearest("kv_connector").text.ends_with("OffloadConnector")) {
      throw config.error("podsim reads no launch of servers that prefill and decode apart",
                         "use `workload.serving` with `prefill_replicas`");
    }
    if (const auto saves = command_.variable("TPU_OFFLOAD_DECODE_SAVE"); !saves || is_off(*saves))
      notices_.warn("assumed_saved_answers",
                    "answers are taken to reach the host's cache too, as with TPU_OFFLOAD_DECODE_SAVE=1");
    set("host_cache_pages", "1024");
    set_if("host_cache_pages", command_.variable("TPU_OFFLOAD_NUM_CPU_CHUNKS"));
    set_if("server.staging_pages", command_.variable("TPU_OFFLOAD_NUM_STAGING_BLOCKS"));
  }

  CommandLine& command_;
  const std::string& folder_;
  InputFiles& files_;
  ServerLaunch& launch_;
  Notices& notices_;
  Architecture model_;
  std::vector<ModelChoice::Quantisation> stored_;  // As its own config says.
};

}  // namespace

void read_server(CommandLine& command, const std::string& folder, InputFiles& files, ServerLaunch& launch,
                 Notices& notices) {
  ServerReader(command, folder, files, launch, notices).read();
  command.warn_of_rest(facts("harmless").find("serve")->text, notices);
}

}  // namespace podsim::vllm
