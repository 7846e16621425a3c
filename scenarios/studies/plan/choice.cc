#include "scenarios/studies/plan/choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/base/text.h"
#include "models/chips/data_type.h"

namespace podsim {
namespace {

using Step = TransformerWorkload;

struct Saving {
  Step::Remat remat;
  std::vector<Step::Tensor> keep;
  std::vector<Step::Tensor> offload;
};

const std::vector<Saving>& savings() {
  static const std::vector<Saving> all = {
      {Step::NONE},
      {Step::CUSTOM, {Step::Q, Step::K, Step::V, Step::CONTEXT, Step::OUT_PROJ, Step::MLP_IN}},
      {Step::MINIMAL},
      {Step::CUSTOM, {Step::Q, Step::K, Step::V, Step::CONTEXT, Step::OUT_PROJ}},
      {Step::CUSTOM, {Step::Q, Step::K, Step::V, Step::CONTEXT}},
      {Step::CUSTOM, {Step::CONTEXT, Step::OUT_PROJ}},
      {Step::CUSTOM, {Step::CONTEXT}},
      {Step::FULL},
      {Step::CUSTOM, {Step::CONTEXT}, {Step::LAYER_INPUT}},
      {Step::CUSTOM, {}, {Step::LAYER_INPUT}},
      {Step::CUSTOM, {}, {Step::LAYER_INPUT, Step::CONTEXT}},
      {Step::CUSTOM, {}, {Step::LAYER_INPUT, Step::Q, Step::K, Step::V}},
      {Step::CUSTOM, {}, {Step::LAYER_INPUT, Step::Q, Step::K, Step::V, Step::CONTEXT}},
      {Step::CUSTOM, {}, {Step::LAYER_INPUT, Step::Q, Step::K, Step::V, Step::CONTEXT, Step::OUT_PROJ}},
      {Step::FULL, {}, {Step::OPTIMIZER}},
      {Step::CUSTOM, {}, {Step::LAYER_INPUT, Step::OPTIMIZER}}};
  return all;
}

// Each schedule, with its `virtual_stages`. GPipe is never faster than 1F1B, and needs more memory.
constexpr std::array<std::pair<Step::Schedule, int>, 4> kSchedules = {
    {{Step::ONE_F_ONE_B, 1}, {Step::ZERO_BUBBLE, 1}, {Step::INTERLEAVED, 2}, {Step::INTERLEAVED, 4}}};
constexpr std::array<std::pair<Step::Schedule, int>, 3> kSchedulesOfMaxText = {
    {{Step::GPIPE, 1}, {Step::GPIPE, 2}, {Step::GPIPE, 4}}};
constexpr std::array kContextMethods = {Step::ALL_GATHER, Step::RING, Step::ULYSSES};
constexpr std::array kLogitTileCounts = {1, 8, 32};
constexpr std::array kExpertChunkCounts = {1, 2, 4};

std::string names_of(const std::vector<Step::Tensor>& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const Step::Tensor tensor : tensors) names.push_back(lower_case(Step::Tensor_Name(tensor)));
  return join(names, ",");
}

}  // namespace

// Makes the scenario of a choice and its description together.
class ChoiceMeaning::Writer {
 public:
  explicit Writer(ScenarioDraft draft) : draft_(std::move(draft)) {}

  Scenario& change(const std::string& field, std::string words = "") {
    draft_.note_origin(field, "podsim plan");
    say(std::move(words));
    return draft_.values();
  }
  Step& change_step(const std::string& field, std::string words = "") {
    Workload& workload =
        *change((is_rl() ? kTrainer : "workload.transformer.") + field, std::move(words)).mutable_workload();
    return is_rl() ? *workload.mutable_rl()->mutable_trainer()->mutable_step() : *workload.mutable_transformer();
  }
  MeshSpec& change_meshes(const std::string& field, std::string words) {
    Scenario& scenario = change((is_rl() ? kTrainer : "") + field, std::move(words));
    return is_rl() ? *scenario.mutable_workload()->mutable_rl()->mutable_trainer()->mutable_mesh_spec()
                   : *scenario.mutable_mesh_spec();
  }
  void say(std::string words) {
    if (!words.empty()) words_.push_back(std::move(words));
  }
  std::pair<ScenarioDraft, std::string> take() {
    return {std::move(draft_), words_.empty() ? "as given" : join(words_, " ")};
  }

 private:
  static constexpr const char* kTrainer = "workload.rl.trainer.";

  bool is_rl() const { return draft_.values().workload().has_rl(); }

  ScenarioDraft draft_;
  std::vector<std::string> words_;
};

std::span<const std::pair<Step::Schedule, int>> ChoiceMeaning::schedules() const {
  if (request_.launchable()) return kSchedulesOfMaxText;
  return kSchedules;
}

// Empty where there is nothing to choose.
std::vector<PlannedMesh::Axis> ChoiceMeaning::axes_across_slices() const {
  const int slices = system_.pod->fabric.slices();
  if (slices == 1 || !system_.model || system_.given_meshes().has_dcn_mesh()) return {};
  if (!system_.chooses_mesh && given().system().layout().slices() > 1 && request_.max_slices() == 1) return {};
  if (!system_.batch) return {PlannedMesh::kData};
  std::vector<PlannedMesh::Axis> axes;
  if (*system_.batch % (std::int64_t{mesh().batch_ways()} * slices) == 0)
    axes = {PlannedMesh::kData, PlannedMesh::kFsdp};
  if (mesh()[PlannedMesh::kStage] * slices <= std::min(request_.max_stage(), system_.model->layers()))
    axes.push_back(PlannedMesh::kStage);
  if (axes.empty()) axes = {PlannedMesh::kData};
  return axes;
}

int ChoiceMeaning::axis_size(PlannedMesh::Axis axis) const {
  const std::vector<PlannedMesh::Axis> across = axes_across_slices();
  const bool crosses = !across.empty() && across[choice_[Choice::kAcrossSlices]] == axis;
  return mesh()[axis] * (crosses ? system_.pod->fabric.slices() : 1);
}

// The placements of `tensor` to try. The first is empty, for JAX's own, which takes as many whole axes as it can. The
// other sets of whole axes of that size follow.
std::vector<std::vector<std::string>> ChoiceMeaning::tensor_axes() const {
  std::vector<std::vector<std::string>> placements(1);
  if (!system_.chooses_mesh || system_.sampler || request_.launchable() || system_.given_meshes().has_placement() ||
      mesh()[PlannedMesh::kTensor] == 1 || system_.pod->fabric.style() != Fabric::Style::kTorus)
    return placements;
  const Shape& shape = system_.layouts[choice_[Choice::kLayout]].shape;
  std::set<std::multiset<int>> seen;
  for (const std::vector<int>& axes : {std::vector{0, 1, 2}, {0, 1}, {0, 2}, {1, 2}, {0}, {1}, {2}}) {
    std::multiset<int> lengths;
    std::vector<std::string> names;
    int size = 1;
    for (const int axis : axes) {
      if (shape[axis] > 1) lengths.insert(shape[axis]);
      names.emplace_back(kAxisNames[axis]);
      size *= shape[axis];
    }
    if (size == mesh()[PlannedMesh::kTensor] && seen.insert(lengths).second && seen.size() > 1)
      placements.push_back(names);
  }
  return placements;
}

int ChoiceMeaning::microbatch_options() const {
  if (!system_.batch || system_.given_step().has_microbatches()) return 1;
  const bool counts_experts = system_.work.choice().expert_axis_splits() == ModelChoice::BATCH;
  const std::int64_t ways = std::int64_t{axis_size(PlannedMesh::kData)} * axis_size(PlannedMesh::kFsdp) *
                            (counts_experts ? axis_size(PlannedMesh::kExpert) : 1);
  int count = 1;
  while (1 << count <= request_.max_microbatches() && *system_.batch % (ways << count) == 0) ++count;
  return count;
}

// Tiles cost time, so more are tried only while one tile takes a good part of HBM.
int ChoiceMeaning::logit_tile_options() const {
  constexpr double kShareWorthTiling = 1.0 / 16;
  if (!system_.trains() || system_.given_step().has_logit_tiles()) return 1;
  const double tokens = static_cast<double>(*system_.batch >> choice_[Choice::kMicrobatches]) * system_.work.sequence();
  const double devices = static_cast<double>(system_.pod->fabric.devices()) / axis_size(PlannedMesh::kStage);
  const double bytes = tokens * system_.model->vocab() * bytes_per_element(BF16) / devices;
  const double worth_tiling = kShareWorthTiling * static_cast<double>(system_.pod->device.hbm_capacity());
  int count = 1;
  while (count < std::ssize(kLogitTileCounts) && bytes / kLogitTileCounts[count - 1] > worth_tiling) ++count;
  return count;
}

// Whether tokens travel to dropless experts. `expert_buffer` is never chosen, since it drops tokens.
bool ChoiceMeaning::routes_tokens() const {
  const ModelChoice& choice = system_.work.choice();
  return system_.batch && axis_size(PlannedMesh::kExpert) > 1 && !choice.has_capacity_factor() &&
         choice.expert_method() != ModelChoice::DENSE && choice.expert_axis_splits() != ModelChoice::TENSOR;
}

std::vector<int> ChoiceMeaning::prefill_replica_counts() const {
  std::vector<int> counts = {0};
  if (!given().workload().has_serving() || given().workload().serving().has_prefill_replicas() || request_.launchable())
    return counts;
  const int replicas = axis_size(PlannedMesh::kData);
  for (int eighths = 1; eighths <= 6; ++eighths) {
    if (const int count = replicas * eighths / 8; count > counts.back()) counts.push_back(count);
  }
  return counts;
}

// The first is the stack's own.
std::vector<int> ChoiceMeaning::step_token_budgets() const {
  const ServingWorkload& serving = given().workload().serving();
  if (!given().workload().has_serving() || serving.has_max_step_tokens() || serving.has_max_prefill_tokens())
    return {0};
  std::vector<int> budgets = {0, 8192, 4096, 2048, 1024, 512, 256};
  if (const Server& server = system_.pod->stack.server(); server.has_max_step_tokens() && !serving.has_scheduler())
    std::erase(budgets, server.max_step_tokens());
  return budgets;
}

int ChoiceMeaning::options(Choice::Decision decision) const {
  const Step& step = system_.given_step();
  const ServingWorkload& serving = given().workload().serving();
  const auto count = [](const auto& options) { return std::max(1, static_cast<int>(options.size())); };
  const auto if_open = [&](bool is_open, const auto& options) { return is_open ? count(options) : 1; };
  switch (decision) {
    case Choice::kSystem: return systems_;
    case Choice::kMesh: return count(system_.meshes);
    case Choice::kAcrossSlices: return count(axes_across_slices());
    case Choice::kLayout: return count(system_.layouts);
    case Choice::kTensorAxes: return count(tensor_axes());
    case Choice::kMicrobatches: return microbatch_options();
    case Choice::kSaving:
      return if_open(system_.trains() && !step.has_remat() && system_.work.remat() != Step::CUSTOM, savings());
    case Choice::kLogitTiles: return logit_tile_options();
    case Choice::kSchedule:
      return if_open(
          system_.trains() && axis_size(PlannedMesh::kStage) > 1 && !step.has_schedule() && !step.has_virtual_stages(),
          schedules());
    case Choice::kContextMethod:
      return if_open(system_.batch && step.phase() != Step::DECODE && axis_size(PlannedMesh::kContext) > 1 &&
                         !step.has_context_method(),
                     kContextMethods);
    case Choice::kShardOptimizer:
      if (request_.launchable() && axis_size(PlannedMesh::kFsdp) > 1) return 1;
      return system_.trains() && axis_size(PlannedMesh::kData) > 1 && !step.has_shard_optimizer() ? 2 : 1;
    case Choice::kExpertMethod: {
      const bool has_cache = step.phase() == Step::PREFILL || step.phase() == Step::DECODE;
      const bool is_ring_anyway = has_cache && system_.pod->stack.server().gather_for_experts();
      return routes_tokens() && !step.choice().has_expert_method() && !is_ring_anyway ? 2 : 1;
    }
    case Choice::kExpertChunks:
      if (request_.launchable() && choice_[Choice::kExpertMethod] == 0 &&
          step.choice().expert_method() != ModelChoice::RING)
        return 1;
      return if_open(routes_tokens() && step.phase() != Step::DECODE && !step.choice().has_expert_chunks(),
                     kExpertChunkCounts);
    case Choice::kStepTokens: return count(step_token_budgets());
    case Choice::kExpertAxisSplits: {
      const int devices = axis_size(PlannedMesh::kExpert) * axis_size(PlannedMesh::kTensor);
      const bool is_open =
          given().workload().has_serving() && system_.model && !serving.choice().has_expert_axis_splits();
      return is_open && axis_size(PlannedMesh::kExpert) > 1 && system_.model->heads() % devices == 0 ? 2 : 1;
    }
    case Choice::kSamplerMesh: return system_.sampler ? count(system_.sampler->meshes) : 1;
    default: return count(prefill_replica_counts());
  }
}

void ChoiceMeaning::apply_system(Writer& writer) const {
  const auto& [shape, twisted] = system_.layouts[choice_[Choice::kLayout]];
  writer.say(system_.title.ends_with(' ') ? system_.title + "the slice" : system_.title);
  if (system_.chooses_shape)
    writer.change("system.shape", shape.text()).mutable_system()->mutable_layout()->set_shape(shape.text());
  if (twisted) writer.change("system.twisted", "twisted").mutable_system()->mutable_layout()->set_twisted(true);
  if (system_.chooses_mesh) {
    const std::string text = mesh().text(request_.launchable());
    writer.change_meshes("mesh", replace_all(text, "data=1,", "")).set_mesh(text);
  }
  if (const std::vector<PlannedMesh::Axis> across = axes_across_slices(); !across.empty()) {
    const std::string text =
        fmt::format("{}={}", PlannedMesh::kNames[across[choice_[Choice::kAcrossSlices]]], system_.pod->fabric.slices());
    writer.change_meshes("dcn_mesh", "dcn:" + text).set_dcn_mesh(text);
  }
}

void ChoiceMeaning::apply_transformer(Writer& writer) const {
  if (options(Choice::kSaving) > 1) {
    // A launch skips the first option, no remat, which only MaxText's latest release has.
    const Saving& saving = savings()[std::max(choice_[Choice::kSaving], request_.launchable() ? 1 : 0)];
    writer
        .change_step("remat", saving.remat == Step::CUSTOM ? "" : "remat:" + lower_case(Step::Remat_Name(saving.remat)))
        .set_remat(saving.remat);
    if (!saving.keep.empty())
      writer.change_step("keep", "keep:" + names_of(saving.keep))
          .mutable_keep()
          ->Assign(saving.keep.begin(), saving.keep.end());
    if (!saving.offload.empty()) {
      auto& offload = *writer.change_step("offload", "offload:" + names_of(saving.offload)).mutable_offload();
      for (const Step::Tensor tensor : saving.offload) {
        if (std::ranges::count(offload, tensor) == 0) offload.Add(tensor);
      }
    }
  }
  if (const int count = 1 << choice_[Choice::kMicrobatches]; count > 1)
    writer.change_step("microbatches", fmt::format("microbatches:{}", count)).set_microbatches(count);
  if (const int tiles = kLogitTileCounts[choice_[Choice::kLogitTiles]]; tiles > 1)
    writer.change_step("logit_tiles", fmt::format("logit_tiles:{}", tiles)).set_logit_tiles(tiles);
  const bool needs_gpipe = request_.launchable() && system_.trains() && axis_size(PlannedMesh::kStage) > 1 &&
                           !system_.given_step().has_schedule();
  if (choice_[Choice::kSchedule] > 0 || needs_gpipe) {
    const auto [schedule, runs] = schedules()[choice_[Choice::kSchedule]];
    writer
        .change_step("schedule", lower_case(Step::Schedule_Name(schedule)) + (runs > 1 ? fmt::format(":{}", runs) : ""))
        .set_schedule(schedule);
    if (runs > 1) writer.change_step("virtual_stages").set_virtual_stages(runs);
  }
  if (const Step::ContextMethod method = kContextMethods[choice_[Choice::kContextMethod]];
      choice_[Choice::kContextMethod] > 0)
    writer.change_step("context_method", lower_case(Step::ContextMethod_Name(method))).set_context_method(method);
  if (choice_[Choice::kExpertMethod] > 0)
    writer.change_step("expert_method", "expert_method:ring").mutable_choice()->set_expert_method(ModelChoice::RING);
  if (const int chunks = kExpertChunkCounts[choice_[Choice::kExpertChunks]]; chunks > 1)
    writer.change_step("expert_chunks", fmt::format("expert_chunks:{}", chunks))
        .mutable_choice()
        ->set_expert_chunks(chunks);
  if (choice_[Choice::kShardOptimizer] > 0)
    writer.change_step("shard_optimizer", "shard_optimizer").set_shard_optimizer(true);
}

void ChoiceMeaning::apply_serving(Writer& writer) const {
  const auto change = [&](const std::string& field, const auto& value) -> ServingWorkload& {
    return *writer.change("workload.serving." + field, fmt::format("{}:{}", field, value))
                .mutable_workload()
                ->mutable_serving();
  };
  const auto change_model = [&](const std::string& field, const char* value) -> ModelChoice& {
    return *change(field, value).mutable_choice();
  };
  if (const int budget = step_token_budgets()[choice_[Choice::kStepTokens]]; budget > 0)
    change("max_step_tokens", budget).set_max_step_tokens(budget);
  if (choice_[Choice::kExpertAxisSplits] > 0)
    change_model("expert_axis_splits", "tensor").set_expert_axis_splits(ModelChoice::TENSOR);
  const ServingWorkload& serving = given().workload().serving();
  if (request_.launchable() && given().workload().has_serving()) {
    if (axis_size(PlannedMesh::kExpert) > 1 && axis_size(PlannedMesh::kTensor) > 1 &&
        !serving.choice().has_whole_experts())
      change_model("whole_experts", "true").set_whole_experts(true);
    if (axis_size(PlannedMesh::kData) > 1 && !serving.has_router())
      change("router", "least_loaded").set_router(ServingWorkload::LEAST_LOADED);
  }
  if (!request_.launchable() && serving.has_conversation() && !serving.has_router() &&
      axis_size(PlannedMesh::kData) > 1)
    change("router", "prefix").set_router(ServingWorkload::PREFIX);
  if (const int count = prefill_replica_counts()[choice_[Choice::kPrefillReplicas]]; count > 0)
    change("prefill_replicas", count).set_prefill_replicas(count);
}

const PlannedMesh* ChoiceMeaning::sampler_mesh() const {
  const bool is_open = system_.sampler && !system_.sampler->meshes.empty();
  return is_open ? &system_.sampler->meshes[choice_[Choice::kSamplerMesh]] : nullptr;
}

std::string ChoiceMeaning::layout_text() const {
  const auto& [shape, twisted] = system_.layouts[choice_[Choice::kLayout]];
  const std::vector<std::string> axes = tensor_axes()[choice_[Choice::kTensorAxes]];
  return shape.text() + (twisted ? " twisted" : "") + (axes.empty() ? "" : fmt::format(" tensor:[{}]", join(axes)));
}

std::pair<ScenarioDraft, std::string> ChoiceMeaning::applied() const {
  Writer writer(system_.draft);
  apply_system(writer);
  writer.say(system_.name.variant);
  apply_transformer(writer);
  writer.say(system_.tuning);
  apply_serving(writer);
  if (const PlannedMesh* own = sampler_mesh()) {
    const std::string text = own->text(false);
    RlWorkload& work = *writer.change("workload.rl.sampler.mesh", "sampler:" + text).mutable_workload()->mutable_rl();
    work.mutable_sampler()->mutable_mesh_spec()->set_mesh(text);
  }
  if (const std::vector<std::string> axes = tensor_axes()[choice_[Choice::kTensorAxes]]; !axes.empty()) {
    MeshSpec& spec =
        *writer.change("placement.axes.tensor", fmt::format("tensor:[{}]", join(axes))).mutable_mesh_spec();
    (*spec.mutable_placement()->mutable_axes())["tensor"].mutable_on()->Assign(axes.begin(), axes.end());
  }
  return writer.take();
}

}  // namespace podsim
