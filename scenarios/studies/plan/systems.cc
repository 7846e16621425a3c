#include "scenarios/studies/plan/systems.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "analysis/summary/energy.h"
#include "engine/base/notices.h"
#include "engine/base/quantity.h"
#include "models/chips/catalog.h"
#include "models/chips/data_type.h"
#include "models/rl/samples.h"
#include "models/rl/trainer_program.h"
#include "models/rl/weight_sync.h"
#include "models/workloads/diffusion/diffusion_models.h"
#include "models/workloads/transformer/lower_transformer.h"
#include "scenarios/input/launch/maxtext/model.h"
#include "scenarios/input/launch/maxtext/objections.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/setup/launch_input.h"
#include "scenarios/setup/model_choice.h"
#include "scenarios/setup/rl_input.h"
#include "scenarios/setup/serving_input.h"
#include "scenarios/setup/system.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

constexpr int kLeastContextTokens = 1024;

// The slices of one chip and size. Both parts are empty where the scenario fixes the slice.
struct SliceSize {
  std::optional<std::string> chip;
  std::vector<Shape> shapes;
};

std::vector<SliceSize> list_slice_sizes(const ScenarioDraft& base, const PlanRequest& request) {
  const System& given = base.values().system();
  const Layout& layout = given.layout();
  if (given.has_slice() || !layout.links().empty() || layout.has_topology() ||
      (layout.has_shape() && request.chips().empty()))
    return {{}};
  std::vector<std::string> names(request.chips().begin(), request.chips().end());
  if (names.empty() && given.has_chip()) names = {given.chip()};
  if (names.empty()) {
    for (const Chip& chip : all_chips()) {
      if (!chip.fabric().slice_shapes().empty() && chip.has_price()) names.push_back(chip.name());
    }
  }
  std::vector<SliceSize> sizes;
  for (const std::string& name : names) {
    System system;
    system.set_chip(name);
    system.mutable_layout()->set_shape("1");
    InputFiles files = base.input_files();
    Notices unheard;
    const FabricSpec spec = within(request.chips().empty() ? "system" : "plan.chips",
                                   [&] { return build_pod(system, files, unheard)->fabric.spec(); });
    std::vector<Shape> usual = offered_shapes(spec);
    for (int cards = 1; spec.slice_shapes().empty() && cards <= std::min(request.max_chips(), kMostChips); cards *= 2)
      usual.push_back({{cards, 1, 1}});
    for (const Shape& shape : usual) {
      if (shape.count() < request.min_chips() || shape.count() > request.max_chips() || why_not_offered(spec, shape))
        continue;
      sizes.push_back({name, spec.slice_shapes().empty() ? std::vector{shape} : legal_shapes(spec, shape.count())});
    }
  }
  if (sizes.empty())
    throw InputError("plan", "no slice of these chips has such a size", "widen min_chips and max_chips");
  return sizes;
}

// Past eight, only powers of two, their halfway points and the limit itself. None where the scenario gives it.
std::vector<std::optional<int>> list_slice_counts(const ScenarioDraft& base, const PlanRequest& request) {
  if (base.values().system().layout().has_slices() || request.max_slices() == 1) return {std::nullopt};
  std::vector<std::optional<int>> counts;
  for (unsigned count = 1; std::cmp_less_equal(count, request.max_slices()); ++count) {
    if (count <= 8 || count >> std::countr_zero(count) <= 3 || std::cmp_equal(count, request.max_slices()))
      counts.emplace_back(count);
  }
  return counts;
}

// One of the plan's `batches` with one of its `precisions`.
struct WorkVariant {
  std::optional<std::int64_t> batch;
  std::optional<DataType> precision;
  std::optional<double> sampler_share;
};

std::vector<WorkVariant> list_variants(const Workload& workload, const PlanRequest& request) {
  std::vector<WorkVariant> variants;
  if (workload.has_rl() && !workload.rl().has_sampler_share()) {
    for (const double share : {0.0, 0.25, 0.5, 0.75}) {
      if (share > 0 || workload.rl().staleness() == 0) variants.push_back({.sampler_share = share});
    }
    return variants;
  }
  for (int b = 0; b < std::max(1, request.batches_size()); ++b) {
    for (int p = 0; p < std::max(1, request.precisions_size()); ++p) {
      WorkVariant& variant = variants.emplace_back();
      if (!request.batches().empty()) variant.batch = request.batches(b);
      if (!request.precisions().empty()) variant.precision = request.precisions(p);
    }
  }
  return variants;
}

SystemName name_system(const ScenarioDraft& base, const PlanRequest& request, const SliceSize& size,
                       std::optional<int> slices, const WorkVariant& variant) {
  std::vector<std::string> words;
  if (variant.batch && request.batches_size() > 1) words.push_back(fmt::format("batch:{}", *variant.batch));
  if (variant.precision && request.precisions_size() > 1) words.push_back("precision:" + name_of(*variant.precision));
  if (variant.sampler_share)
    words.push_back(variant.sampler_share == 0 ? "shared" : fmt::format("sampler_share:{:g}", *variant.sampler_share));
  const std::int64_t count = slices.value_or(base.values().system().layout().slices());
  return {size.chip.value_or(""), size.chip ? count * size.shapes.front().count() : 0, join(words, " ")};
}

void apply_variant(const WorkVariant& variant, const PlanRequest& request, PlannedSystem& system) {
  Workload& workload = *system.draft.values().mutable_workload();
  if (workload.has_rl() && (variant.batch || variant.precision))
    throw InputError("plan", "a plan chooses neither the batch nor the precision of reinforcement learning",
                     "sweep them");
  if (variant.batch) {
    workload.mutable_transformer()->clear_batch_per_device();
    workload.mutable_transformer()->set_batch(*variant.batch);
    system.draft.note_origin("workload.transformer.batch", "plan.batches");
  }
  if (variant.sampler_share) workload.mutable_rl()->set_sampler_share(*variant.sampler_share);
  if (!variant.precision) return;
  const bool serves = workload.has_serving();
  (serves ? workload.mutable_serving()->mutable_choice() : workload.mutable_transformer()->mutable_choice())
      ->set_precision(*variant.precision);
  system.draft.note_origin(serves ? "workload.serving.precision" : "workload.transformer.precision", "plan.precisions");

  // A type that the chip runs as another is no alternative to that one.
  Notices substituted;
  system.pod->device.matrix_rate(*variant.precision, DEFAULT, substituted);
  if (request.precisions_size() > 1 && !substituted.all().empty()) {
    throw InputError("plan.precisions",
                     fmt::format("{} has no {} matmul", system.pod->device.chip().name(), name_of(*variant.precision)),
                     "`podsim chips` lists the types of each chip");
  }
}

MeshLimits server_mesh_limits(const Architecture& model, const PlanRequest& request) {
  MeshLimits limits;
  limits[PlannedMesh::kData] = {INT32_MAX};
  limits[PlannedMesh::kTensor] = {request.max_tensor(), model.heads()};
  limits[PlannedMesh::kExpert] = {model.experts(), model.experts()};
  return limits;
}

MeshLimits mesh_limits(const PlannedSystem& system, const PlanRequest& request) {
  const Architecture& model = *system.model;
  MeshLimits limits = server_mesh_limits(model, request);
  if (system.draft.values().workload().has_serving()) return limits;
  const int sequence = system.work.sequence();
  const int context = request.has_max_context() ? request.max_context() : std::max(4, sequence / kLeastContextTokens);
  if (request.launchable() && model.kv_rank() == 0) limits[PlannedMesh::kTensor].divides = model.kv_heads();
  limits[PlannedMesh::kFsdp] = {INT32_MAX};
  limits[PlannedMesh::kContext] = {context, sequence};
  limits[PlannedMesh::kStage] = {std::min(request.max_stage(), model.layers())};
  return limits;
}

// Sets `max_model_len` to the longest request, since a larger value only makes the server slower.
void allow_longest_request(PlannedSystem& system, InputFiles& files) {
  constexpr int kLargestPage = 256;
  if (!system.draft.values().workload().has_serving() || !system.pod->stack.server().has_decode_block_bytes()) return;
  ServingWorkload& work = *system.draft.values().mutable_workload()->mutable_serving();
  if (work.has_max_model_len()) return;
  const int longest = within("workload.serving", [&] { return longest_request_of(work, files); });
  work.set_max_model_len((longest + kLargestPage - 1) / kLargestPage * kLargestPage);
  system.draft.note_origin("workload.serving.max_model_len", "podsim plan");
  system.tuning = fmt::format("max_model_len:{}", work.max_model_len());
}

// From here on, the system's pod is the trainer's.
PlacedModel add_roles(const PlanRequest& request, InputFiles& files, PlannedSystem& system) {
  RlWorkload work = system.draft.values().workload().rl();
  work.mutable_trainer()->mutable_mesh_spec()->clear_placement();
  std::vector<JobSite> sites = allot_rl_chips(work, *system.pod);
  system.pod = std::move(sites[rl::kTrainerJob].pod);
  PlannedSystem::Sampler& sampler = system.sampler.emplace();
  sampler.samples = within(kRlField, [&] { return std::make_shared<const serving::Traffic>(rl::draw_samples(work)); });
  Notices unheard;
  PlacedModel placed = place_trainer(work, *sampler.samples, *system.pod, files, unheard);

  const Pod& pod = *sites[rl::kSamplerJob].pod;
  const ServingWorkload& served = work.sampler().server_fields();
  Server server = pod.stack.server();
  server.MergeFrom(served.server());
  sampler.devices = pod.fabric.devices();
  // A checkpoint may be narrower than the scenario says.
  if (!is_file_name(placed.work.choice().model()))
    sampler.weight_bytes = all_weight_bytes(placed.model, served.choice());
  if (!placed.work.has_lora_rank()) sampler.sync_s = rl::conversion_seconds(placed.model, served.choice(), server);
  if (!served.has_speculation()) sampler.token_s = server.host_time();
  if (work.sampler().mesh_spec().has_mesh()) return placed;
  sampler.meshes = list_meshes(pod.fabric.devices_per_slice(), server_mesh_limits(placed.model, request));
  return placed;
}

// With `counts_steps`, the whole run is a number of steps, whatever their batch.
void add_model(const PlanRequest& request, bool counts_steps, InputFiles& files, PlannedSystem& system) {
  const Scenario& scenario = system.draft.values();
  const bool serves = scenario.workload().has_serving();
  if (!serves && !scenario.workload().has_transformer() && !scenario.workload().has_rl()) return;
  if (scenario.workload().has_rl() && request.launchable())
    throw InputError("workload", "podsim writes no launch of reinforcement learning", "plan without one");
  MeshSpec spec = system.given_meshes();
  spec.clear_placement();  // It may suit only another shape.
  Notices unheard;
  PlacedModel placed =
      scenario.workload().has_rl()
          ? add_roles(request, files, system)
          : place_model(
                serves ? decode_step_of(scenario.workload().serving().choice()) : scenario.workload().transformer(),
                serves ? "workload.serving" : "workload.transformer", spec, *system.pod, files, unheard);
  system.model = std::move(placed.model);
  system.work = std::move(placed.work);
  if (request.launchable() && !serves) {
    system.decoder_block = within("workload.transformer.model", [&] { return decoder_block_of(*system.model); });
    settle_for_maxtext(*system.draft.values().mutable_workload()->mutable_transformer(), *system.model,
                       system.decoder_block);
  }
  const Fabric& fabric = system.pod->fabric;
  if (!serves)
    system.batch =
        system.work.has_batch() ? system.work.batch() : std::llround(system.work.batch_per_device() * fabric.devices());
  if (system.batch && system.work.has_total_tokens()) {
    const double tokens = static_cast<double>(*system.batch) * system.work.sequence();
    system.steps = std::max(1.0, system.work.total_tokens() / tokens);
  }
  if (system.sampler) system.batch = std::ssize(system.sampler->samples->requests);  // However they are packed.
  const bool grows = !system.work.has_batch() && (system.chooses_shape || request.max_slices() > 1);
  if (system.batch && (system.work.has_total_tokens() ? grows && counts_steps : grows || request.batches_size() > 1))
    system.weight = 1 / static_cast<double>(*system.batch);
  system.chooses_mesh = !spec.has_mesh();
  if (system.chooses_mesh) {
    system.meshes = list_meshes(fabric.devices_per_slice(), mesh_limits(system, request));
    const auto splits_batch = [&](const PlannedMesh& mesh) {
      const bool counts_experts = system.work.choice().expert_axis_splits() == ModelChoice::BATCH;
      const int ways = mesh.batch_ways() / (counts_experts ? 1 : mesh[PlannedMesh::kExpert]);
      return system.batch.value_or(0) % (std::int64_t{ways} * system.work.microbatches()) == 0;
    };
    const auto splits_width = [&](const PlannedMesh& mesh) {
      return system.model->d_model() %
                 (mesh[PlannedMesh::kFsdp] * mesh[PlannedMesh::kContext] * mesh[PlannedMesh::kExpert]) ==
             0;
    };
    // If no mesh passes, all are kept, so that their errors reach the user.
    const auto keep_if = [&](const auto& holds) {
      if (std::ranges::any_of(system.meshes, holds)) std::erase_if(system.meshes, std::not_fn(holds));
    };
    keep_if(splits_batch);
    if (request.launchable() && !serves && !system.work.has_rules() && system.work.axis_rules().empty())
      keep_if(splits_width);
    return;
  }
  for (const MeshAxis& axis : placed.placement.axes()) {
    const auto* name = std::ranges::find(PlannedMesh::kNames, axis.name);
    if (name != PlannedMesh::kNames.end()) system.meshes[0].sizes[name - PlannedMesh::kNames.begin()] = axis.in_slice;
  }
}

void add_diffusion_meshes(const PlanRequest& request, PlannedSystem& system) {
  const Scenario& scenario = system.draft.values();
  if (!scenario.workload().has_diffusion() || scenario.mesh_spec().has_mesh()) return;
  const std::string& name = scenario.workload().diffusion().model();
  if (!within("workload.diffusion", [&] { return find_diffusion_model(name).has_transformer(); })) return;
  MeshLimits limits;
  limits[PlannedMesh::kData] = limits[PlannedMesh::kContext] = {INT32_MAX};
  limits[PlannedMesh::kTensor] = {request.max_tensor()};
  if (request.has_max_context()) limits[PlannedMesh::kContext] = {request.max_context()};
  if (scenario.workload().diffusion().phase() == DiffusionWorkload::TRAIN) limits[PlannedMesh::kFsdp] = {INT32_MAX};
  system.meshes = list_meshes(system.pod->fabric.devices_per_slice(), limits);
  system.chooses_mesh = true;
}

PlannedSystem system_of(const ScenarioDraft& base, const PlanRequest& request, const SliceSize& size,
                        std::optional<int> slices, const WorkVariant& variant) {
  PlannedSystem system{.draft = base,
                       .name = name_system(base, request, size, slices, variant),
                       .chooses_shape = !size.shapes.empty(),
                       .meshes = {PlannedMesh()}};
  System& chosen = *system.draft.values().mutable_system();
  if (slices) chosen.mutable_layout()->set_slices(*slices);
  if (slices > 1) system.title = fmt::format("{} x ", *slices);
  if (size.chip) {
    chosen.set_chip(*size.chip);
    chosen.mutable_layout()->set_shape(size.shapes.front().text());
    for (const char* field : {"system.chip", "system.shape"}) system.draft.note_origin(field, "podsim plan");
    system.title += *size.chip;
  }
  check_needed_fields(system.draft.values());

  System healthy = chosen;
  healthy.mutable_layout()->clear_twisted();
  healthy.mutable_layout()->clear_faults();
  InputFiles files = base.input_files();
  Notices unheard;
  const Stack stack = choose_stack(base.values(), files, unheard);
  system.pod = within("system", [&] { return build_pod(healthy, files, unheard, stack); });
  const std::shared_ptr<const Pod> whole = system.pod;
  const Fabric& fabric = whole->fabric;
  if (const auto price = chip_price(system.pod->device.chip(), chosen.billing().pricing(), unheard))
    system.usd_per_second = fabric.chips() * *price / 3600;

  const bool may_twist =
      fabric.style() == Fabric::Style::kTorus && !chosen.layout().has_twisted() && chosen.layout().wrap().empty();
  for (const Shape& shape : system.chooses_shape ? size.shapes : std::vector{fabric.shape()}) {
    system.layouts.push_back({shape});
    if (may_twist && is_twistable(fabric.spec(), shape)) system.layouts.push_back({shape, true});
  }
  if (system.draft.values().workload().has_maxtext())
    translate_maxtext(system.draft, fabric, MaxTextDefaults::kLeftOpen, files, system.draft.notices());
  apply_variant(variant, request, system);
  add_model(request, base.values().workload().has_maxtext(), files, system);
  allow_longest_request(system, files);
  add_diffusion_meshes(request, system);
  return system;
}

}  // namespace

const TransformerWorkload& PlannedSystem::given_step() const {
  const Workload& workload = draft.values().workload();
  return workload.has_rl() ? workload.rl().trainer().step() : workload.transformer();
}

const MeshSpec& PlannedSystem::given_meshes() const {
  const Workload& workload = draft.values().workload();
  return workload.has_rl() ? workload.rl().trainer().mesh_spec() : draft.values().mesh_spec();
}

std::string SystemName::text() const {
  if (chip.empty()) return variant.empty() ? "as given" : variant;
  return fmt::format("{} on {}{}{}", chip, format_count(chips, "chip"), variant.empty() ? "" : " ", variant);
}

std::vector<PlannedSystem> list_systems(const ScenarioDraft& base, const PlanRequest& request,
                                        std::vector<Refusal>& refusals) {
  std::vector<PlannedSystem> systems;
  for (const SliceSize& size : list_slice_sizes(base, request)) {
    for (const std::optional<int> slices : list_slice_counts(base, request)) {
      for (const WorkVariant& variant : list_variants(base.values().workload(), request)) {
        try {
          systems.push_back(system_of(base, request, size, slices, variant));
        } catch (const InputError& error) {
          refusals.push_back({name_system(base, request, size, slices, variant), error});
        }
      }
    }
  }
  std::ranges::stable_sort(systems, {},
                           [](const PlannedSystem& system) { return system.usd_per_second.value_or(HUGE_VAL); });
  return systems;
}

}  // namespace podsim
