#include "scenarios/setup/rl_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/base/quantity.h"
#include "engine/base/reflection.h"
#include "models/rl/samples.h"
#include "models/rl/trainer_program.h"
#include "models/rl/weight_sync.h"
#include "models/serving/server_job.h"
#include "models/workloads/transformer/lower_transformer.h"
#include "models/workloads/transformer/resolve_step.h"
#include "scenarios/input/model_configs/config_keys.h"
#include "scenarios/setup/serving_input.h"

namespace podsim {
namespace {

using enum rl::Job;

// The fields that a role may not have, since `rl` itself sets them.
constexpr const char* kOfTrainer = "model override batch batch_per_device total_tokens phase teacher* document_tokens";
constexpr const char* kOfSampler =
    "model override path requests requests_per_s burstiness ramp conversation *put_tokens length_* shared_prefix seed "
    "target";

// Runs `body`, whose errors name fields of a role. An error about a field that `rl` sets is moved to `rl`.
template <typename Body>
decltype(auto) in_role(const char* role, const Body& body) {
  try {
    return body();
  } catch (InputError& error) {
    const std::string first = error.field().substr(0, error.field().find('.'));
    if (first == "batch" || first == "requests") {
      throw InputError(
          join_fields(kRlField, "prompts"), error.what(),
          error.hint() +
              "\n  the batch is `prompts` x `generations`, or MaxText's `batch_size` x `rl.num_generations`");
    }
    error.nest_in(matches(first, "model override") ? kRlField : join_fields(kRlField, role));
    throw;
  }
}

void refuse_fields(const google::protobuf::Message& role, const char* fields) {
  for (const auto* field : present_fields(role)) {
    const std::string name(field->name());
    if (name == "choice") refuse_fields(role.GetReflection()->GetMessage(role, field), fields);
    if (matches(name, fields))
      throw InputError("", fmt::format("a role has no `{}` of its own", name),
                       "leave it out; the fields of `rl` itself give the model and the samples");
  }
}

void choose_model(const RlWorkload& work, ModelChoice& choice) {
  if (work.has_model()) choice.set_model(work.model());
  if (work.has_override()) *choice.mutable_override() = work.override();
}

std::optional<int> whole_part(double share, int count) {
  const double part = share * count;
  const auto whole = static_cast<int>(std::lround(part));
  return std::abs(part - whole) < std::min(0.2, 5e-3 * count) && whole > 0 && whole < count ? std::optional(whole)
                                                                                            : std::nullopt;
}

// The sampler gets whole slices if its share allows. Otherwise it gets the far end of each slice, along the last axis
// that the share divides.
void split_chips(double share, const Fabric& fabric, Job& trainer, Job& sampler) {
  if (const auto last = whole_part(share, fabric.slices())) {
    for (int slice = 0; slice < fabric.slices(); ++slice)
      (slice < fabric.slices() - *last ? trainer : sampler).add_slices(slice);
    return;
  }
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    const auto last = whole_part(share, fabric.shape()[axis]);
    if (!last) continue;
    Shape shape = fabric.shape();
    shape.sides[axis] -= *last;
    trainer.mutable_box()->set_shape(shape.text());
    for (int each = 0; each < kAxes; ++each) sampler.mutable_box()->add_origin(each == axis ? shape[axis] : 0);
    shape.sides[axis] = *last;
    sampler.mutable_box()->set_shape(shape.text());
    for (int slice = 0; slice < fabric.slices(); ++slice) {
      for (Job* side : {&trainer, &sampler}) side->add_slices(slice);
    }
    return;
  }
  const int longest = std::max({fabric.slices(), fabric.shape()[0], fabric.shape()[1], fabric.shape()[2]});
  throw InputError(
      "sampler_share",
      fmt::format("no slices, and no box of a {} slice, are {:g} of the chips", fabric.shape().text(), share),
      longest > 1 ? fmt::format("give a multiple of {:.4g}", 1.0 / longest) : "use more than one chip");
}

std::shared_ptr<const SourcedProgram> shared(Program program) {
  return std::make_shared<const SourcedProgram>(SourcedProgram{std::move(program)});
}

class RlLowering {
 public:
  RlLowering(RlWorkload& work, const FrontEndInput& input)
      : work_(work),
        input_(input),
        samples_(within(kRlField, [&] { return rl::draw_samples(work); })),
        rl_{allot_rl_chips(work, input.pod), std::vector<LoweredWorkload>(3)} {}

  LoweredRl lower() && {
    warn_of_settings();
    lower_trainer();
    lower_sampler();
    return std::move(rl_);
  }

 private:
  bool is_split() const { return work_.sampler_share() > 0; }
  const Pod& pod_of(rl::Job job) const { return *rl_.sites[job].pod; }

  void warn_of_settings() const {
    Notices& notices = input_.notices;
    notices.no_effect(work_.staleness() > 0 && !is_split(), "staleness", "where both roles share their chips");
    if (work_.staleness() > 1 && is_split())
      notices.note("further_staleness",
                   "a sync waits for all answers under way, so a `staleness` above 1 gains nothing");
    if (work_.length_distribution() == ServingWorkload::LOGNORMAL && !work_.has_max_output_tokens()) {
      notices.warn(
          "assumed_longest_answer",
          fmt::format("without `max_output_tokens`, answers are taken to end at the longest that was drawn, {}",
                      format_count(rl::longest_allowed_answer(work_, samples_))));
    }
    if (work_.has_max_output_tokens() && work_.output_tokens() > work_.max_output_tokens()) {
      notices.warn("answers_cut",
                   fmt::format("most answers are cut at their limit of {} tokens, which is below their mean",
                               format_count(work_.max_output_tokens())));
    }
    if (!input_.pod.device.ideal()) {
      notices.warn(
          "unmeasured_rl",
          "no whole step of reinforcement learning on TPUs has been published, so only its parts are measured. "
          "Rewards and other work on the hosts are taken to cost nothing");
    }
  }

  void lower_trainer() {
    const Pod& pod = pod_of(kTrainerJob);
    PlacedModel placed = place_trainer(work_, samples_, pod, input_.files, input_.notices);
    in_role(rl::kTrainer, [&] {
      actor_ = resolve_step(placed.work, placed.model, placed.placement, pod);
      trainer_ = rl::compose_trainer(work_, actor_, pod, input_.notices);
    });
    if (work_.has_model()) work_.set_model(placed.work.choice().model());
    work_.mutable_trainer()->mutable_mesh_spec()->set_mesh(placed.mesh);

    const std::int64_t filled =
        work_.packing() ? rl::packed_sequences(samples_, placed.work.sequence()) : placed.work.batch();
    if (4 * filled < 3 * placed.work.batch()) {
      input_.notices.warn("empty_sequences", fmt::format("the samples fill {} sequences, but the trainer's devices and "
                                                         "microbatches need {}; try fewer `microbatches`",
                                                         format_count(filled), format_count(placed.work.batch())));
    }

    double answers = 0;
    for (const serving::Request& request : samples_.requests) answers += request.output_tokens;
    const Yield& of_actor = trainer_.program.yield();
    rl_.yield.set_parameters(of_actor.parameters());
    rl_.yield.set_tokens(answers);
    if (work_.has_steps()) rl_.yield.set_total_tokens(static_cast<double>(work_.steps()) * answers);
    if (of_actor.has_checkpoints()) *rl_.yield.mutable_checkpoints() = of_actor.checkpoints();
    rl_.summary.set_samples(static_cast<int>(samples_.requests.size()));
    rl_.summary.set_longest_output_tokens(samples_.longest_request() - work_.input_tokens());
    rl_.summary.set_padding(1 - rl::tokens_of(samples_) / of_actor.tokens());
    rl_.jobs[kTrainerJob] = with_model({.program = shared(std::move(trainer_.program))}, std::move(placed));
  }

  // As in MaxText, each generation is prefilled by itself unless `prefix_cache` is asked for.
  ServingWorkload sampler_work() const {
    ServingWorkload own = work_.sampler().server_fields();
    refuse_fields(own, kOfSampler);
    choose_model(work_, *own.mutable_choice());
    if (!own.choice().has_images() && actor_.choice().images() > 0)
      own.mutable_choice()->set_images(actor_.choice().images());
    if (!own.has_prefix_cache()) own.set_prefix_cache(false);
    if (!own.has_max_model_len()) own.set_max_model_len(samples_.length_to_allow());
    return own;
  }

  // On shared chips the KV cache stays allocated while the trainer runs. With a `memory_share`, it gets what the
  // trainer's resident arrays leave of that share, as in vLLM. Otherwise it gets what the samples can use, up to what
  // the high end of the trainer's peak leaves.
  void fit_cache_beside_trainer(const serving::Deployment& alone, ServingWorkload& served) const {
    if (alone.shortfall()) return;
    const serving::Limits& limits = alone.limits();
    const auto of_request =
        static_cast<double>(limits.cache_size.of(limits.in_whole_pages(alone.site().server.model_len())));
    const auto room = static_cast<double>(limits.cache_bytes);
    if (served.server().has_memory_share())
      return served.set_kv_capacity(std::llround(std::max(1.0, room - trainer_.held_bytes)));
    const double ranks = alone.site().layout.replicas() * alone.site().layout.ranks();
    const double wanted = std::ceil(work_.prompts() / ranks) * work_.generations() * of_request;
    const double bytes = std::max({std::min(room - trainer_.peak_bytes, wanted), of_request, 1.0});
    served.set_kv_capacity(std::llround(bytes));
    if (4 * bytes >= wanted) return;
    input_.notices.warn("small_cache",
                        fmt::format("the trainer's peak leaves the sampler {} of cache on a device, where its samples "
                                    "could use {}; lower that peak, or give `sampler.kv_capacity`",
                                    format_bytes(bytes), format_bytes(wanted)));
  }

  void lower_sampler() {
    const Pod& pod = pod_of(kSamplerJob);
    const RunOptions& options = input_.draft.values().options().run();
    ScenarioDraft own = input_.draft;
    MeshSpec& mesh = *own.values().mutable_mesh_spec() = work_.sampler().mesh_spec();
    if (!mesh.has_mesh())  // More devices than KV heads would each hold a copy of the cache.
      mesh.set_mesh(
          fmt::format("data=-1,tensor={}", std::gcd(pod.fabric.devices_per_slice(), actor_.model.kv_heads())));
    LoweredWorkload& lowered = rl_.jobs[kSamplerJob];
    in_role(rl::kSampler, [&] {
      lowered = lower_serving(sampler_work(), "", {own, pod, input_.files, input_.notices}, &samples_);
      ServingWorkload& served = *lowered.completed.value().mutable_serving();
      if (served.prefix_cache() && !served.has_router()) served.set_router(ServingWorkload::PREFIX);
      Notices unheard;
      if (!is_split() && !served.has_kv_capacity())
        fit_cache_beside_trainer(PreparedServer(lowered, pod, options, nullptr, nullptr, unheard).deployment(), served);
      PreparedServer server(lowered, pod, options, nullptr, nullptr, input_.notices);
      lowered.program = shared(serving::hosting_program(server.deployment(), rl::kSampler, "generate", true));
      lower_sync(server.deployment());
    });
    work_.mutable_sampler()->mutable_mesh_spec()->set_mesh(lowered.mesh.value_or(""));
  }

  // With LoRA only the adapters travel, in bf16, and every device takes all of them.
  void lower_sync(const serving::Deployment& sampler) {
    const Fabric& fabric = input_.pod.fabric;
    const bool is_adapted = actor_.work.has_lora_rank();
    const double bytes =
        is_adapted ? all_trained_bytes(actor_) / 2 : all_weight_bytes(actor_.model, sampler.workload().choice());
    const Server& server = sampler.site().server;
    Notices unheard;
    const Placement system(fabric, MeshSpec(), unheard);
    const Placement trainer = rl_.jobs[kTrainerJob].placement.value().moved_to(rl_.sites[kTrainerJob].part, fabric);
    const Placement served = sampler.site().placement.moved_to(rl_.sites[kSamplerJob].part, fabric);
    rl_.jobs[kSyncJob].placement = system;
    const double conversion_s = rl::conversion_seconds(actor_.model, sampler.workload().choice(), server);
    const double of_adapters = bytes / 2 / count_parameters(actor_.model, sampler.workload().choice());
    rl_.jobs[kSyncJob].program =
        shared(rl::sync_program({system, trainer, served, pod_of(kSamplerJob).fabric.slices(), bytes,
                                 is_adapted ? bytes : sampler.weight_bytes(),
                                 work_.chunked_sync() ? HUGE_VAL : static_cast<double>(sampler.limits().cache_bytes),
                                 is_adapted ? of_adapters * conversion_s : conversion_s}));
    rl_.summary.set_sync_bytes(bytes);
    rl_.summary.set_kv_capacity_bytes(sampler.limits().cache_bytes);
  }

  RlWorkload& work_;
  const FrontEndInput& input_;
  serving::Traffic samples_;
  LoweredRl rl_;
  TransformerStep actor_;
  rl::TrainerProgram trainer_;
};

}  // namespace

std::vector<JobSite> allot_rl_chips(const RlWorkload& work, const Pod& system) {
  Job trainer;
  Job sampler;
  if (work.sampler_share() > 0)
    within(kRlField, [&] { split_chips(work.sampler_share(), system.fabric, trainer, sampler); });
  std::vector<JobSite> sites;
  sites.push_back(site_of(sampler, system, true));
  sites.push_back(site_of(trainer, system, false));
  sites.push_back(site_of(Job(), system, false));
  return sites;
}

PlacedModel place_trainer(const RlWorkload& work, const serving::Traffic& samples, const Pod& pod, InputFiles& files,
                          Notices& notices) {
  return in_role(rl::kTrainer, [&] {
    TransformerWorkload step = work.trainer().step();
    refuse_fields(step, kOfTrainer);
    choose_model(work, *step.mutable_choice());
    if (!step.has_sequence()) step.set_sequence(samples.length_to_allow());
    if (step.sequence() < samples.longest_request()) {
      throw InputError("sequence", fmt::format("a sample has {} tokens", samples.longest_request()),
                       "give a longer `sequence`, or cut the answers with `max_output_tokens`");
    }
    step.set_batch(std::ssize(samples.requests));
    if (work.packing())
      step.set_document_tokens(static_cast<int>(rl::tokens_of(samples) / static_cast<double>(step.batch())));
    if (work.has_steps()) step.set_total_tokens(1);
    PlacedModel placed = place_model(step, "", work.trainer().mesh_spec(), pod, files, notices);
    placed.work.set_batch(rl::trainer_batch(work, samples, placed.work, placed.placement, pod));
    if (work.has_steps())
      placed.work.set_total_tokens(static_cast<double>(work.steps()) * static_cast<double>(placed.work.batch()) *
                                   step.sequence());
    return placed;
  });
}

LoweredRl lower_rl(RlWorkload& work, const FrontEndInput& input) { return RlLowering(work, input).lower(); }

}  // namespace podsim
