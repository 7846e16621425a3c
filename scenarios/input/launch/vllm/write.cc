#include "scenarios/input/launch/vllm/write.h"

#include <fmt/format.h>

#include <filesystem>

#include "engine/base/text.h"
#include "models/chips/data_type.h"
#include "models/serving/traffic/requests.h"
#include "models/workloads/transformer/vision_tower.h"
#include "scenarios/input/launch/vllm/facts.h"

namespace podsim::vllm {
namespace {

// vLLM takes the folder of a config, or a name on the Hub.
std::optional<std::string> name_for(const std::string& model) {
  if (model.ends_with(".json")) return std::filesystem::path(model).parent_path().string();
  if (is_file_name(model)) return model;
  const Document* entry = facts("models").find(model);
  return entry != nullptr ? std::optional(entry->find("hub")->text) : std::nullopt;
}

struct Split {
  int devices;  // Of one stage of a replica.
  int ranks;
  bool keeps_experts_whole;
};

Split split_of(const PricedServer& server) {
  const ModelChoice& choice = server.work.choice();
  const int expert = server.placement.axis_size("expert");
  return {expert * server.placement.axis_size("tensor"), choice.expert_axis_splits() == ModelChoice::BATCH ? expert : 1,
          choice.has_whole_experts() ? choice.whole_experts() : expert > 1};
}

void object_to_mesh(const PricedServer& server, std::vector<Objection>& all) {
  const Architecture& model = server.model;
  const Split split = split_of(server);
  for (const MeshAxis& axis : server.placement.axes()) {
    if (axis.size() > 1 && axis.name != "data" && axis.name != "stage" && axis.name != "expert" &&
        axis.name != "tensor")
      all.push_back(
          {"mesh", fmt::format("vLLM has no axis like `{}`", axis.name), "give its devices to data or tensor"});
  }
  const int tensor = split.devices / split.ranks;
  if (model.heads() % tensor != 0 ||
      (model.kv_rank() == 0 && std::max(tensor, model.kv_heads()) % std::min(tensor, model.kv_heads()) != 0)) {
    all.push_back({"mesh",
                   fmt::format("vLLM cannot split {} heads and {} KV heads over {} devices", model.heads(),
                               model.kv_heads(), tensor),
                   fmt::format("split attention over a divisor of {}", model.kv_heads())});
  }
  if (server.placement.axis_size("expert") > 1 && server.placement.axis_size("tensor") > 1 &&
      !server.work.choice().has_whole_experts())
    all.push_back({"mesh", "vLLM keeps experts whole on all devices of a replica, or splits them over all",
                   "give `whole_experts: true`"});
}

void object_to_model(const PricedServer& server, std::vector<Objection>& all) {
  const ModelChoice& choice = server.work.choice();
  const auto object = [&](const std::string& field, std::string problem, std::string hint) {
    all.push_back({"workload.serving." + field, std::move(problem), std::move(hint)});
  };
  if (choice.has_override() || !name_for(choice.model()))
    return object("model", "vLLM serves a published checkpoint, and this model has none",
                  "give the checkpoint's folder as `model`, without `override`");
  if (choice.kv_cache() != BF16 && choice.kv_cache() != FP8)
    object("kv_cache", "on TPUs, vLLM caches in bf16 or fp8", "give one of those");
  if (is_file_name(choice.model())) return;
  if (!choice.quantisation().empty())
    object("quantisation", "vLLM takes these types only from a checkpoint", "give its folder as `model`");
  const Document& entry = *facts("models").find(choice.model());
  if (entry.find("weights") != nullptr && choice.weights() != FP8)
    object("weights", fmt::format("{} is published in fp8", choice.model()),
           "give `weights: fp8` and `precision: fp8`");
  if (entry.find("expert_weights") != nullptr && !choice.has_expert_weights())
    object("model", fmt::format("the experts of {} are published in fp4", choice.model()),
           "give `expert_weights: fp4`");
  if (choice.weights() != choice.precision() || (choice.weights() != BF16 && choice.weights() != FP8)) {
    object("weights", "vLLM takes these types only from a checkpoint",
           "give its folder as `model`, or make `weights` and `precision` both bf16 or both fp8");
  }
}

class ScriptWriter {
 public:
  ScriptWriter(const PricedServer& server, const ServingSummary& served)
      : server_(server), work_(server.work), served_(served) {}

  std::string write(const std::string& remark) {
    add_model();
    add_mesh();
    add_scheduler();
    const std::string serve = command("vllm serve \"$MODEL\"");
    std::string text = "#!/usr/bin/env bash\n" + as_comment(remark);
    if (needs_fp8_checkpoint(work_.choice())) text += as_comment("MODEL must be a checkpoint of this model in fp8.");
    if (spans_hosts())
      text += as_comment("On several hosts, first start a Ray cluster over them, and run this on its head.");
    text += fmt::format("MODEL={}\n{}", shell_quoted(name_for(work_.choice().model()).value_or("")), variables_);
    if (!can_benchmark(work_)) return text + serve + '\n';
    add_load();
    return text + serve + " &\n\n" +
           as_comment("The load that was priced. It waits for the server, which runs on after it.") +
           command("vllm bench serve --model \"$MODEL\" --ready-check-timeout-sec 3600") + '\n';
  }

 private:
  template <typename Value>
  void flag(const char* name, const Value& value) {
    flags_.push_back(fmt::format("--{} {}", name, shell_quoted(fmt::to_string(value))));
  }
  void flag(const char* name) { flags_.push_back(fmt::format("--{}", name)); }
  template <typename Value>
  void variable(std::string_view name, const Value& value) {
    variables_ += fmt::format("export {}={}\n", name, shell_quoted(fmt::to_string(value)));
  }
  std::string command(const std::string& start) {
    return start + " \\\n  " + join(std::exchange(flags_, {}), " \\\n  ");
  }

  bool spans_hosts() const { return server_.pod.fabric.chips() > server_.pod.fabric.chips_per_host(); }

  std::string image_limit() const { return fmt::format(R"({{"image": {}, "video": 0}})", work_.choice().images()); }

  void add_model() {
    const ModelChoice& choice = work_.choice();
    const Document* entry = facts("models").find(choice.model());
    if (needs_fp8_checkpoint(choice) ||
        (is_file_name(choice.model()) && choice.precision() == FP8 && choice.quantisation().empty()))
      flag("quantization", "fp8");
    if (choice.kv_cache() != BF16 || !choice.quantisation().empty())  // A quantised checkpoint may name its own.
      flag("kv-cache-dtype", choice.kv_cache() == BF16 ? "bfloat16" : name_of(choice.kv_cache()));
    if (serving::only_embeds(work_)) flag("runner", "pooling");
    if (choice.images() > 0) flag("limit-mm-per-prompt", image_limit());
    if (choice.has_expert_weights() &&
        (entry == nullptr || entry->find("expert_weights") == nullptr || choice.expert_weights() != FP4))
      variable("MOE_REQUANTIZE_WEIGHT_DTYPE", name_of(choice.expert_weights()));
    if (server_.pod.stack.has_flags()) variable(kFlagsVariable, server_.pod.stack.flags());
  }

  void add_mesh() {
    const Split split = split_of(server_);
    if (spans_hosts()) variable("TPU_MULTIHOST_BACKEND", "ray");
    flag("tensor-parallel-size", split.devices);
    if (const int size = server_.placement.axis_size("data"); size > 1) flag("data-parallel-size", size);
    if (const int size = server_.placement.axis_size("stage"); size > 1) flag("pipeline-parallel-size", size);
    if (split.keeps_experts_whole) flag("enable-expert-parallel");
    if (split.ranks == 1 && server_.model.kv_rank() == 0) return;
    variable("NEW_MODEL_DESIGN", 1);
    flag("additional-config",
         fmt::format(R"({{"sharding": {{"sharding_strategy": {{"enable_dp_attention": true, "attn_dp_size": {}}}}}}})",
                     split.ranks));
  }

  void add_scheduler() {
    const Server& usual = server_.pod.stack.server();
    Server own = usual;
    own.MergeFrom(work_.server());
    flag("max-model-len", served_.max_model_len());
    flag("max-num-seqs", work_.max_batch());
    flag("max-num-batched-tokens", work_.max_step_tokens());
    flag("gpu-memory-utilization", own.memory_share());
    flag(work_.prefix_cache() ? "enable-prefix-caching" : "no-enable-prefix-caching");
    if (own.has_page_tokens()) flag("block-size", own.page_tokens());
    if (!own.overlap_host()) flag("no-async-scheduling");
    if (own.has_bucket_gap()) variable("VLLM_TPU_BUCKET_PADDING_GAP", own.bucket_gap());
    if (work_.server().has_least_token_bucket()) variable("MIN_TOKEN_BUCKET", own.least_token_bucket());
    if (work_.server().has_hold_time())
      variable("DP_SCHED_BATCH_PREFILL_FLUSH_TIMEOUT_MS", std::llround(1e3 * own.hold_time()));
    if (const auto& drafts = work_.speculation(); work_.has_speculation()) {
      const std::string method = !drafts.has_draft() ? "ngram" : lower_case(drafts.draft());
      flag("speculative-config",
           fmt::format(R"({{"method": "{}", "num_speculative_tokens": {}}})", method, drafts.tokens()));
    }
    if (!served_.has_host_cache_bytes()) return;
    const std::int64_t of_device = work_.host_cache() / server_.pod.fabric.devices_per_host();
    variable("TPU_OFFLOAD_NUM_CPU_CHUNKS", work_.host_cache_pages() + of_device / served_.page_bytes());
    variable("TPU_OFFLOAD_NUM_STAGING_BLOCKS", own.staging_pages());
    variable("TPU_OFFLOAD_DECODE_SAVE", 1);
    flag("kv-transfer-config", R"({"kv_connector": "TPUOffloadConnector", "kv_role": "kv_both", )"
                               R"("kv_connector_module_path": "tpu_inference.offload.tpu_offload_connector"})");
  }

  void add_load() {
    const ServingWorkload::SharedPrefix& prefix = work_.shared_prefix();
    const int output = work_.output_tokens();
    if (prefix.groups() > 1) {
      flag("dataset-name", "prefix_repetition");
      flag("prefix-repetition-num-prefixes", prefix.groups());
      flag("prefix-repetition-prefix-len", prefix.tokens());
      flag("prefix-repetition-suffix-len", work_.input_tokens() - prefix.tokens());
      flag("prefix-repetition-output-len", output);
    } else {
      const int images = work_.choice().images();
      flag("dataset-name", images > 0 ? "random-mm" : "random");
      if (images > 0) {
        flag("random-mm-base-items-per-request", images);
        flag("random-mm-limit-mm-per-prompt", image_limit());
        flag("random-mm-bucket-config", "{(1024, 1024, 1): 1.0}");
      }
      if (work_.has_shared_prefix()) flag("random-prefix-len", prefix.tokens());
      flag("random-input-len",
           work_.input_tokens() - prefix.tokens() - images * tokens_of_image(server_.model.vision()));
      if (output > 0) flag("random-output-len", output);
      if (work_.length_spread() > 0) flag("random-range-ratio", work_.length_spread());
    }
    if (output == 0 || work_.choice().images() > 0) {
      flag("backend", output == 0 ? "openai-embeddings" : "openai-chat");
      flag("endpoint", output == 0 ? "/v1/embeddings" : "/v1/chat/completions");
    }
    if (output > 0) flag("ignore-eos");
    if (work_.server().has_sampling_passes() && work_.server().sampling_passes() == 0) flag("temperature", 0);
    const auto limit = [](const char* name, double seconds) {
      return seconds > 0 ? fmt::format(" {}:{:g}", name, 1e3 * seconds) : "";
    };
    if (const std::string limits =
            limit("ttft", work_.target().first_token()) + limit("tpot", work_.target().per_token());
        !limits.empty())
      flags_.push_back("--goodput" + limits);
    flag("num-prompts", work_.requests());
    flag("seed", work_.seed());
    if (work_.has_concurrency()) flag("max-concurrency", work_.concurrency());
    if (!work_.has_requests_per_s()) return;
    if (work_.has_burstiness()) flag("burstiness", work_.burstiness());
    if (!work_.has_ramp()) return flag("request-rate", work_.requests_per_s());
    flag("ramp-up-strategy", lower_case(ServingWorkload::Ramp::Shape_Name(work_.ramp().shape())));
    flag("ramp-up-start-rps", work_.ramp().from());
    flag("ramp-up-end-rps", work_.requests_per_s());
  }

  const PricedServer& server_;
  const ServingWorkload& work_;
  const ServingSummary& served_;
  std::vector<std::string> flags_;
  std::string variables_;
};

}  // namespace

std::vector<Objection> objections_to(const PricedServer& server) {
  const ServingWorkload& work = server.work;
  std::vector<Objection> all;
  const auto object_if = [&](bool holds, const std::string& field, const char* problem, const char* hint) {
    if (holds) all.push_back({"workload.serving." + field, problem, hint});
  };
  if (!server.pod.stack.server().has_page_table_entries())
    all.push_back({server.pod.device.ideal() ? "system.ideal" : "stack",
                   "a server's launch is vLLM's, on a real system", "leave this out"});
  object_to_model(server, all);
  object_to_mesh(server, all);
  object_if(work.scheduler() != Server::CHUNKED, "scheduler", "vLLM chunks its prompts", "give `scheduler: chunked`");
  object_if(work.max_step_tokens() < work.max_batch(), "max_step_tokens",
            "vLLM needs a budget of at least `max_batch` tokens", "raise it, or lower `max_batch`");
  object_if(work.prefill_replicas() > 0, "prefill_replicas",
            "servers that prefill and decode apart need a proxy, which podsim does not write", "leave this out");
  object_if(work.router() != ServingWorkload::LEAST_LOADED && server.placement.axis_size("data") > 1, "router",
            "vLLM sends each request to its least loaded replica", "give `router: least_loaded`");
  object_if(work.has_kv_capacity(), "kv_capacity", "on TPUs, vLLM sizes its cache by its share of HBM",
            "give `server: {memory_share: ...}` in its place");
  const ServingWorkload::Speculation& drafts = work.speculation();
  object_if(drafts.has_draft() && lower_case(drafts.draft()) != "mtp", "speculation.draft",
            "on TPUs, vLLM takes no whole model as its draft", "give `mtp`, or leave this out for n-grams");
  object_if(work.has_speculation() && !drafts.has_draft() &&
                (!work.server().has_overlap_host() || work.server().overlap_host()),
            "speculation", "with n-grams as drafts, vLLM's host does not overlap",
            "give `server: {overlap_host: false}`");
  return all;
}

bool needs_fp8_checkpoint(const ModelChoice& choice) {
  const Document* entry = facts("models").find(choice.model());
  return entry != nullptr && entry->find("weights") == nullptr && choice.weights() == FP8;
}

bool can_benchmark(const ServingWorkload& work) {
  const bool has_whole_rates = work.ramp().from() == std::floor(work.ramp().from()) &&
                               work.requests_per_s() == std::floor(work.requests_per_s());
  const bool has_images = work.choice().images() > 0;
  if (has_images && (work.length_spread() > 0 || serving::only_embeds(work))) return false;
  if ((has_images || serving::only_embeds(work)) && work.shared_prefix().groups() > 1) return false;
  return !work.has_path() && !work.has_conversation() && !work.has_max_output_tokens() &&
         work.length_distribution() == ServingWorkload::UNIFORM && work.length_spread() < 1 &&
         (!work.has_shared_prefix() || ((work.length_spread() == 0 || work.shared_prefix().groups() == 1) &&
                                        work.shared_prefix().tokens() < work.input_tokens())) &&
         (!work.has_ramp() || has_whole_rates);
}

std::string launch_script(const PricedServer& server, const ServingSummary& served, const std::string& remark) {
  return ScriptWriter(server, served).write(remark);
}

}  // namespace podsim::vllm
