// Sources: MaxText's trainers/post_train/rl/train_rl.py and utils/model_creation_utils.py, and Tunix's rl_learner.py.
#include "scenarios/input/launch/maxtext/rl.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "scenarios/input/message_reader.h"

namespace podsim {
namespace {

// One host, or a run without Pathways, has both roles on all devices.
double sampler_share(ConfigKeys& keys, const Fabric& fabric) {
  const int of_trainer = keys.count("num_trainer_slices").value_or(0);
  const int of_sampler = keys.count("num_samplers_slices").value_or(0);
  if (of_trainer > 0 || of_sampler > 0) {
    if (of_trainer > 0 && of_sampler > 0 && of_trainer == fabric.slices() - of_sampler)
      return static_cast<double>(of_sampler) / fabric.slices();
    throw keys.find(of_trainer > 0 ? "num_trainer_slices" : "num_samplers_slices")
        ->error(fmt::format("the two roles have {} and {} slices, and the system has {}", of_trainer, of_sampler,
                            fabric.slices()),
                "give each at least one, and their sum as `system.slices`");
  }
  const double trains = keys.number("trainer_devices_fraction").value_or(0.5);
  const double samples = keys.number("sampler_devices_fraction").value_or(0.5);
  const int hosts = fabric.devices() / std::max(1, keys.count("chips_per_vm").value_or(4));
  if (hosts < 2 || !keys.flag("use_pathways", true) || (trains == 1 && samples == 1)) return 0;
  if (std::abs(trains + samples - 1) < 1e-6) return samples;
  throw keys.find("sampler_devices_fraction trainer_devices_fraction")
      ->error("podsim needs every chip to have one role, or both", "make the two fractions add up to 1, or both 1");
}

// Of the step's prompts. A size of -1 is all of them.
int parts_of(ConfigKeys& keys, const char* size_key, int prompts, int otherwise) {
  const int size = keys.count(size_key).value_or(0);
  if (size == 0) return otherwise;
  if (prompts % size == 0) return prompts / size;
  throw keys.find(size_key)->error(fmt::format("`{}` does not divide `batch_size`", size_key), "give a divisor, or -1");
}

void read_sampler(ConfigKeys& keys, int length, RlWorkload::Sampler& sampler) {
  const auto size = [&](const char* key, int usual) {
    return keys.find(key) != nullptr ? keys.count(key).value_or(-1) : usual;
  };
  const int expert = size("rollout_expert_parallelism", 1);
  sampler.mutable_mesh_spec()->set_mesh(fmt::format("data={}{},tensor={}", size("rollout_data_parallelism", -1),
                                                    expert != 1 ? fmt::format(",expert={}", expert) : "",
                                                    size("rollout_tensor_parallelism", 1)));
  ServingWorkload& work = *sampler.mutable_server_fields();
  if (expert != 1 && !keys.flag("enable_dp_attention"))
    work.mutable_choice()->set_expert_axis_splits(ModelChoice::TENSOR);
  work.set_max_model_len(std::min(length, 1 << 29) + std::min(keys.count("kv_cache_buffer").value_or(0), 1 << 29));
  if (const auto share = keys.number("hbm_utilization_vllm")) work.mutable_server()->set_memory_share(*share);
  if (const auto most = keys.count("max_num_seqs")) work.set_max_batch(*most);
  if (const auto most = keys.count("max_num_batched_tokens")) work.set_max_step_tokens(*most);
  if (const auto tokens = keys.count("vllm_block_size")) work.mutable_server()->set_page_tokens(*tokens);
  if (!keys.flag("async_scheduling", true)) work.mutable_server()->set_overlap_host(false);
  if (keys.flag("enable_prefix_caching")) work.set_prefix_cache(true);
}

}  // namespace

RlWorkload read_maxtext_rl(ConfigKeys& keys, const Fabric& fabric, TransformerWorkload step, const MeshSpec& meshes,
                           Notices& notices) {
  RlWorkload work;
  const int length = step.sequence();
  work.set_prompts(keys.count("batch_size").value_or(1));
  work.set_generations(keys.count("rl.num_generations").value_or(2));
  work.set_iterations(keys.count("rl.num_iterations").value_or(1));
  work.set_reference(keys.number("rl.grpo_beta").value_or(1) != 0);
  work.set_input_tokens(keys.count("max_prefill_predict_length").value_or(1));
  if (work.input_tokens() >= length) {
    throw keys.find("max_target_length")
        ->error("the prompt leaves no room for an answer",
                "make `max_target_length` longer than `max_prefill_predict_length`");
  }
  work.set_output_tokens(length - work.input_tokens());
  work.set_max_output_tokens(work.output_tokens());
  work.set_sampler_share(sampler_share(keys, fabric));
  work.set_steps(
      std::llround(std::clamp(keys.number("num_batches").value_or(1) * keys.number("train_fraction").value_or(1) *
                                  keys.number("num_epoch").value_or(1),
                              1.0, 1e15)));
  if (keys.number("train_fraction").value_or(1) >= 1)
    keys.mark_read("eval_interval");  // No data is left to evaluate on.
  if (keys.count("rl.reshard_chunk_size") > 0) work.set_chunked_sync(true);
  read_sampler(keys, length, *work.mutable_sampler());

  const int microbatches = parts_of(keys, "train_micro_batch_size", work.prompts(), 1);
  const int calls = parts_of(keys, "rollout_micro_batch_size", work.prompts(), microbatches);
  const int stale = keys.count("rl.off_policy_steps").value_or(0);
  if (keys.flag("rl.use_agentic_rollout")) {
    work.set_staleness(stale);
    work.mutable_sampler()->mutable_server_fields()->set_concurrency(keys.count("rl.max_concurrency").value_or(256));
  } else {
    notices.no_effect(stale > 0, "rl.off_policy_steps", "without `rl.use_agentic_rollout`");
    work.set_sampler_calls(std::max(1, calls));
  }
  if (const int packed = keys.count("max_seq_token_per_tpu").value_or(0); packed > 0) {
    work.set_packing(true);
    step.set_sequence(packed);
  }
  step.clear_batch_per_device();
  step.set_microbatches(std::max(1, microbatches));
  if (const auto period = keys.count("checkpoint_period"); period > 0 && keys.flag("enable_checkpointing", true))
    step.mutable_checkpoints()->set_every_steps(std::min<std::int64_t>(period.value_or(1), work.steps()));
  if (!keys.flag("async_checkpointing", true)) step.mutable_checkpoints()->set_async(false);
  ModelChoice& choice = *step.mutable_choice();
  if (choice.has_model()) work.set_model(choice.model());
  if (choice.has_override()) *work.mutable_override() = choice.override();
  choice.clear_model();
  choice.clear_override();
  placed_in(*keys.find("rl.num_generations"), [&] { check_message(work); });
  *work.mutable_trainer()->mutable_step() = std::move(step);
  *work.mutable_trainer()->mutable_mesh_spec() = meshes;
  return work;
}

}  // namespace podsim
