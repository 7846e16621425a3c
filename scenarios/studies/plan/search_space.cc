#include "scenarios/studies/plan/search_space.h"

#include <algorithm>
#include <cmath>

#include "engine/base/notices.h"
#include "models/rl/samples.h"
#include "models/serving/settings.h"
#include "models/workloads/transformer/bounds.h"
#include "models/workloads/transformer/lower_transformer.h"
#include "models/workloads/transformer/resolve_step.h"
#include "scenarios/input/launch/maxtext/objections.h"
#include "scenarios/input/launch/vllm/write.h"

namespace podsim {
namespace {

using MeshAxisName = PlannedMesh::Axis;

constexpr int kLastOption = 1 << 20;  // within_options() clamps it to the last option.
constexpr int kComfortableContextTokens = 16384;

PlannedMesh mesh_with(std::initializer_list<std::pair<MeshAxisName, int>> sizes) {
  PlannedMesh mesh;
  for (const auto& [axis, size] : sizes) mesh.sizes[axis] = std::max(1, size);
  return mesh;
}

// The most that a chip can take in over ICI each second; infinite where that is not simple to say.
double ici_inflow(const Pod& pod) {
  const FabricSpec& spec = pod.fabric.spec();
  if (pod.fabric.style() != Fabric::Style::kTorus || pod.fabric.slices() > 1) return HUGE_VAL;
  const int axes = pod.fabric.shape()[2] > 1 ? kAxes : std::max(2, spec.torus_dimensions());
  return 2 * axes * std::max(spec.ici_bandwidth(), spec.z_bandwidth()) * pod.device.calibration().ici_efficiency();
}

void object_to_server(Scenario scenario, const PlannedSystem& system) {
  Notices unheard;
  const Placement placement(system.pod->fabric, scenario.mesh_spec(), unheard);
  ServingWorkload& work = *scenario.mutable_workload()->mutable_serving();
  ModelChoice types = system.work.choice();
  types.MergeFrom(work.choice());
  *work.mutable_choice() = std::move(types);
  const Architecture model = system.model.value_or(Architecture());
  within("workload.serving", [&] { serving::complete_serving(work, model, *system.pod, placement, unheard); });
  throw_if_any(vllm::objections_to({work, model, placement, *system.pod}));
}

// Each token of the longest answer takes a step, which reads all weights of a dense model.
ChoiceBounds with_sampler(ChoiceBounds trainer, const RlWorkload& work, const PlannedSystem::Sampler& sampler,
                          const PlannedMesh* mesh, const TransformerStep& step, const Pod& pod) {
  const double replica = mesh != nullptr && !work.sampler().mesh_spec().has_dcn_mesh()
                             ? (*mesh)[MeshAxisName::kTensor] * (*mesh)[MeshAxisName::kExpert]
                             : sampler.devices;
  const double on_device = sampler.weight_bytes / replica;
  const double embedding = 2.0 * step.model.vocab() * step.model.d_model() / replica;
  const bool reads_all = step.model.experts() == 0 && step.model.layer_embedding_dim() == 0 && sampler.token_s > 0;
  const double token_s =
      std::max(sampler.token_s, reads_all ? (on_device - embedding) / pod.device.hbm_bandwidth() : 0);
  const double generate = token_s * (sampler.samples->longest_request() - work.input_tokens() - 1);
  if (work.sampler_share() == 0) return {trainer.seconds + generate + sampler.sync_s, trainer.hbm_bytes + on_device};
  return {std::max(trainer.seconds, generate) + sampler.sync_s, std::max(trainer.hbm_bytes, on_device)};
}

}  // namespace

Choice SearchSpace::within_options(Choice choice) const {
  Choice valid;
  for (int decision = 0; decision < Choice::kDecisions; ++decision) {
    const int options =
        decision == Choice::kSystem ? systems() : meaning(valid).options(static_cast<Choice::Decision>(decision));
    valid.options[decision] = std::clamp(choice.options[decision], 0, options - 1);
  }
  return valid;
}

bool SearchSpace::add_all(const Choice& choice, int decision, std::size_t most, std::vector<Choice>& choices) const {
  if (decision == Choice::kDecisions) {
    choices.push_back(choice);
    return choices.size() <= most;
  }
  const auto which = static_cast<Choice::Decision>(decision);
  for (int option = 0, count = meaning(choice).options(which); option < count; ++option) {
    if (!add_all(choice.with(which, option), decision + 1, most, choices)) return false;
  }
  return true;
}

std::optional<std::vector<Choice>> SearchSpace::all(std::size_t most) const {
  std::vector<Choice> choices;
  if (systems_.empty() || add_all({}, 0, most, choices)) return choices;
  return std::nullopt;
}

// A ring brings a device each token once for each position of `expert`, and an all-to-all once for each expert that it
// picks. So a short axis starts with the ring, and a long one with an all-to-all that overlaps the matmuls.
Choice SearchSpace::with_usual_routing(const Choice& choice) const {
  const std::optional<Architecture>& model = system_of(choice).model;
  const bool is_short = model && meaning(choice).axis_size(MeshAxisName::kExpert) <= model->experts_per_token();
  return within_options(
      choice.with(Choice::kExpertMethod, is_short ? 1 : 0).with(Choice::kExpertChunks, is_short ? 0 : 1));
}

// A new `expert` axis needs its routing. A pipeline needs many microbatches, and a mesh without one needs none.
Choice SearchSpace::on_mesh(const Choice& choice, Choice::Decision decision, int option) const {
  Choice next = within_options(choice.with(decision, option));
  if (meaning(choice).axis_size(MeshAxisName::kExpert) == 1) next = with_usual_routing(next);
  const int stages = meaning(next).axis_size(MeshAxisName::kStage);
  if (stages == meaning(choice).axis_size(MeshAxisName::kStage)) return next;
  return within_options(next.with(Choice::kMicrobatches, stages > 1 ? kLastOption : 0));
}

// The first guess for reinforcement learning: microbatches of about kTokensOnDevice, and sampler replicas whose weights
// fill a quarter of their HBM.
Choice SearchSpace::for_samples(Choice choice) const {
  constexpr double kTokensOnDevice = 16384;
  const PlannedSystem& system = system_of(choice);
  const double tokens =
      static_cast<double>(system.batch.value_or(1)) * system.work.sequence() / system.pod->fabric.devices();
  choice = within_options(
      choice.with(Choice::kMicrobatches, static_cast<int>(std::ceil(std::log2(tokens / kTokensOnDevice)))));
  if (!system.sampler || system.sampler->meshes.empty()) return choice;
  const double devices =
      std::max(4.0, 4 * system.sampler->weight_bytes / static_cast<double>(system.pod->device.hbm_capacity()));
  const auto tensor = static_cast<int>(std::min(devices, system.model && system.model->experts() > 0 ? 4.0 : 1024.0));
  const PlannedMesh wanted = mesh_with(
      {{MeshAxisName::kTensor, tensor}, {MeshAxisName::kExpert, static_cast<int>(std::min(1e6, devices / tensor))}});
  return choice.with(Choice::kSamplerMesh, nearest_mesh(system.sampler->meshes, wanted, MeshAxisName::kData));
}

std::vector<Choice> SearchSpace::first_guesses(int index) const {
  const PlannedSystem& system = systems_[index];
  std::vector<Choice> guesses;
  const auto guess = [&](const PlannedMesh& wanted, MeshAxisName rest) {
    Choice choice = within_options(Choice().with(Choice::kSystem, index).with(Choice::kSaving, Choice::kFullRemat));
    choice = with_usual_routing(within_options(choice.with(Choice::kMesh, nearest_mesh(system.meshes, wanted, rest))));
    if (meaning(choice).axis_size(MeshAxisName::kStage) > 1)
      choice = within_options(choice.with(Choice::kMicrobatches, kLastOption));
    if (system.sampler) choice = for_samples(choice);
    guesses.push_back(choice);
    // Where memory is to spare, it pays to recompute less.
    if (system.trains() && !system.sampler) guesses.push_back(within_options(choice.with(Choice::kSaving, 0)));
  };
  if (system.draft.values().workload().has_diffusion()) guess({}, MeshAxisName::kContext);
  if (system.batch) {
    const int context = system.work.sequence() / kComfortableContextTokens;
    for (const int tensor : {1, 4})
      guess(mesh_with({{MeshAxisName::kTensor, tensor}, {MeshAxisName::kContext, context}}), MeshAxisName::kFsdp);
    for (const int expert : {8, 64})
      guess(mesh_with({{MeshAxisName::kExpert, expert}, {MeshAxisName::kContext, context}}), MeshAxisName::kFsdp);
  }
  guess({}, MeshAxisName::kData);
  if (!system.trains()) {
    for (const int tensor : {4, 8, 16}) guess(mesh_with({{MeshAxisName::kTensor, tensor}}), MeshAxisName::kData);
    for (const auto& [expert, tensor] : {std::pair(8, 1), {4, 4}, {64, 4}}) {
      guess(mesh_with({{MeshAxisName::kExpert, expert}, {MeshAxisName::kTensor, tensor}}), MeshAxisName::kData);
      guesses.push_back(within_options(guesses.back().with(Choice::kExpertAxisSplits, 1)));  // As vLLM is usually run.
    }
  }
  return guesses;
}

std::vector<Choice> SearchSpace::neighbours(const Choice& choice, Choice::Decision decision, Needs needs) const {
  const std::vector<PlannedMesh>& meshes = system_of(choice).meshes;
  const int own = choice[decision];
  const auto is_worth_trying = [&](int option) {
    switch (decision) {
      case Choice::kMesh: return meshes[option].is_next_to(meshes[own]);
      case Choice::kSamplerMesh:
        return meaning(choice.with(decision, option)).sampler_mesh()->is_next_to(*meaning(choice).sampler_mesh());
      case Choice::kSaving:
        // Heavy offloads mostly stall on PCIe, so one stands for them all until it leads.
        return needs.room || option <= std::max(own, Choice::kOffloadInputsAndAttention) ||
               option == Choice::kOffloadAllOfAttention ||
               (own > Choice::kOffloadInputsAndAttention && option < Choice::kOffloadOptimizer);
      case Choice::kExpertChunks: return needs.room || option <= own + 1;
      case Choice::kLogitTiles: return needs.smaller_logits || option < own;
      case Choice::kMicrobatches:
        return needs.room || option <= own + 1 || meaning(choice).axis_size(MeshAxisName::kStage) > 1;
      default: return true;
    }
  };
  std::vector<Choice> others;
  for (int option = 0, count = meaning(choice).options(decision); option < count; ++option) {
    if (option != own && is_worth_trying(option)) others.push_back(on_mesh(choice, decision, option));
  }
  return others;
}

std::vector<Choice> SearchSpace::leaner(const Choice& choice, Needs needs) const {
  const int saving = choice[Choice::kSaving];
  const int next_saving = saving < Choice::kFullRemat ? std::min(saving + 2, Choice::kFullRemat)
                          : saving < Choice::kOffloadInputsAndAttention
                              ? Choice::kOffloadInputsAndAttention
                              : std::max(saving + 1, Choice::kOffloadOptimizer);
  const auto next = [&](Choice::Decision decision) {
    return within_options(choice.with(decision, choice[decision] + 1));
  };
  std::vector<Choice> others = {within_options(choice.with(Choice::kSaving, next_saving)), next(Choice::kMicrobatches),
                                next(Choice::kShardOptimizer), next(Choice::kExpertChunks)};
  if (const PlannedMesh* sampler = meaning(choice).sampler_mesh()) {
    for (const Choice& other : neighbours(choice, Choice::kSamplerMesh, needs)) {
      if ((*meaning(other).sampler_mesh())[MeshAxisName::kData] * 2 == (*sampler)[MeshAxisName::kData])
        others.push_back(other);
    }
  }
  if (needs.smaller_logits) others.push_back(next(Choice::kLogitTiles));
  // What is offloaded is not recomputed, and so is not held all at once in the backward pass.
  if (saving == Choice::kOffloadInputsAndAttention)
    others.push_back(within_options(choice.with(Choice::kSaving, Choice::kOffloadMostActivations)));
  return others;
}

Choice SearchSpace::moved_to(int system, const Choice& choice) const {
  const PlannedMesh& mesh = system_of(choice).meshes[choice[Choice::kMesh]];
  const MeshAxisName rest = mesh[MeshAxisName::kFsdp] > 1 ? MeshAxisName::kFsdp : MeshAxisName::kData;
  // A larger batch keeps the size of a microbatch, and with it the memory that the choice needs.
  const auto batch_on = [](const PlannedSystem& one) { return static_cast<double>(one.batch.value_or(1)); };
  const double growth = request_.batches_size() > 1 ? batch_on(systems_[system]) / batch_on(system_of(choice)) : 1;
  const PlannedMesh* sampler = meaning(choice).sampler_mesh();
  const std::optional<PlannedSystem::Sampler>& other = systems_[system].sampler;
  return within_options(
      choice.with(Choice::kSystem, system)
          .with(Choice::kSamplerMesh,
                sampler != nullptr && other ? nearest_mesh(other->meshes, *sampler, MeshAxisName::kData) : 0)
          .with(Choice::kMesh, nearest_mesh(systems_[system].meshes, mesh, rest))
          .with(Choice::kMicrobatches, choice[Choice::kMicrobatches] + static_cast<int>(std::ceil(std::log2(growth)))));
}

ChoiceBounds SearchSpace::bounds(const Choice& choice) const {
  const PlannedSystem& system = system_of(choice);
  if (!system.model) return {};
  const Pod& pod = *system.pod;
  if (!system.batch) {
    const double replica = static_cast<double>(pod.fabric.devices()) / meaning(choice).axis_size(MeshAxisName::kData);
    if (request_.launchable()) object_to_server(meaning(choice).draft().values(), system);
    const Architecture& served = *system.model;
    return {.hbm_bytes = served.encoder_layers() > 0 ? 0 : all_weight_bytes(served, system.work.choice()) / replica};
  }
  const Scenario scenario = meaning(choice).draft().values();
  const RlWorkload& rl = scenario.workload().rl();
  MeshSpec meshes = system.sampler ? rl.trainer().mesh_spec() : scenario.mesh_spec();
  meshes.clear_placement();
  TransformerWorkload chosen = system.sampler ? rl.trainer().step() : scenario.workload().transformer();
  chosen.clear_teacher_override();
  TransformerWorkload work = system.work;
  work.clear_keep();
  work.clear_offload();
  work.clear_checkpoints();
  *work.mutable_choice()->mutable_override() = {};
  work.MergeFrom(chosen);
  Notices unheard;
  const Placement placement(pod.fabric, meshes, unheard);
  const char* field = system.sampler ? "workload.rl.trainer" : "workload.transformer";
  if (system.sampler) work.set_batch(rl::trainer_batch(rl, *system.sampler->samples, work, placement, pod));
  const TransformerStep step = within(field, [&] { return resolve_step(work, *system.model, placement, pod); });
  if (request_.launchable()) throw_if_any(objections_to(step, system.decoder_block, pod));
  const StepBounds least = within(field, [&] { return least_of_step(step, pod, ici_inflow(pod)); });
  if (!system.sampler) return {least.seconds, least.hbm_bytes};
  return with_sampler({rl.iterations() * least.seconds, least.hbm_bytes}, rl, *system.sampler,
                      meaning(choice).sampler_mesh(), step, pod);
}

}  // namespace podsim
