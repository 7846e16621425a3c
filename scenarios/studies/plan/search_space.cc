#include "scenarios/studies/plan/search_space.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/summary/energy.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "models/workloads/transformer/bounds.h"
#include "scenarios/setup/model_choice.h"
#include "scenarios/setup/system.h"
#include "scenarios/studies/parallel.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

constexpr std::size_t kMostChoices = 2'000'000;

bool gives(const ScenarioFile& file, const std::string& field) {
  const Document* at = &file.document();
  for (const std::string_view part : split(field, '.')) at = at == nullptr ? nullptr : at->find(part);
  return at != nullptr;
}

Settings joined(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Slices of one chip and size.
struct SliceSize {
  Settings settings;
  std::vector<Shape> shapes;  // Empty where the scenario fixes the shape.
};

std::vector<SliceSize> list_families(const ScenarioFile& base, const PlanRequest& request) {
  if (gives(base, "system.slice") || gives(base, "system.links") ||
      (gives(base, "system.shape") && request.chips().empty()))
    return {{}};
  std::vector<std::string> names(request.chips().begin(), request.chips().end());
  if (names.empty() && gives(base, "system.chip")) names = {base.document().nearest("system.chip").text};
  for (const Chip& chip : all_chips()) {
    if (request.chips().empty() && !gives(base, "system.chip") && !chip.fabric().slice_shapes().empty())
      names.push_back(chip.name());
  }
  std::vector<SliceSize> families;
  for (const std::string& name : names) {
    System system;
    system.set_chip(name);
    system.mutable_layout()->set_shape("1");
    InputFiles files(base.folder());
    Warnings unheard;
    const FabricSpec spec = within(request.chips().empty() ? "system" : "plan.chips",
                                   [&] { return build_pod(system, files, unheard)->fabric.spec(); });
    std::vector<Shape> usual = offered_shapes(spec);
    for (int cards = 1; spec.slice_shapes().empty() && cards <= std::min(request.max_chips(), kMostChips); cards *= 2)
      usual.push_back({{cards, 1, 1}});
    for (const Shape& shape : usual) {
      if (shape.count() < request.min_chips() || shape.count() > request.max_chips() || why_not_offered(spec, shape))
        continue;
      families.push_back({{{"system.chip", yaml_scalar(name)}},
                          spec.slice_shapes().empty() ? std::vector{shape} : legal_shapes(spec, shape.count())});
    }
  }
  if (families.empty())
    throw InputError("plan", "no slice of these chips has such a size", "widen min_chips and max_chips");
  return families;
}

// A mesh, with the remat policy and microbatches that go with it.
struct Recipe {
  Settings settings;
  int tensor = 1;
  std::optional<StepBounds> least;
  std::optional<InputError> refusal;
  double least_steps = 1;
};

// `fsdp` takes what the other axes leave. Beside it, `data` goes in powers of two.
std::vector<Recipe> list_meshes(const PlanRequest& request, const Architecture& model, const TransformerWorkload& work,
                                int devices) {
  struct Partial {
    std::string text;
    int left;
    int tensor = 1;
  };
  std::vector<Partial> partials = {{"", devices}};
  const auto add_axis = [&](const std::string& name, int most, int divides) {
    for (std::size_t i = 0, count = partials.size(); i < count; ++i) {
      const Partial from = partials[i];
      for (int size = 2; size <= std::min(most, from.left); ++size) {
        if (from.left % size != 0 || (divides > 0 && divides % size != 0)) continue;
        partials.push_back(
            {fmt::format(",{}={}{}", name, size, from.text), from.left / size, name == "tensor" ? size : from.tensor});
      }
    }
  };
  add_axis("tensor", request.max_tensor(), model.heads());
  add_axis("expert", model.experts(), model.experts());
  add_axis("context", request.max_context(), work.sequence());
  std::vector<Recipe> recipes;
  for (const Partial& partial : partials) {
    for (int stage = 1; stage <= std::min(request.max_stage(), model.layers()); ++stage) {
      const int left = partial.left / stage;
      for (int data = 1; partial.left % stage == 0 && data <= left; ++data) {
        const bool is_power =
            std::has_single_bit(static_cast<unsigned>(data)) && work.phase() == TransformerWorkload::TRAIN;
        if (left % data != 0 || (!is_power && data != left)) continue;
        const std::string mesh = fmt::format("data={}{}{}{}", data, stage > 1 ? fmt::format(",stage={}", stage) : "",
                                             data < left ? fmt::format(",fsdp={}", left / data) : "", partial.text);
        recipes.push_back({{{"mesh", yaml_scalar(mesh)}}, partial.tensor});
      }
    }
  }
  return recipes;
}

void multiply(std::vector<Recipe>& recipes, const std::string& field, const std::vector<std::string>& values) {
  std::vector<Recipe> product;
  for (const Recipe& recipe : recipes) {
    for (const std::string& value : values)
      product.push_back({joined(recipe.settings, {{field, value}}), recipe.tensor});
  }
  recipes = std::move(product);
}

// Replicas of each size, for which no bound is known.
std::vector<Recipe> list_replicas(const ScenarioFile& file, PlanRequest request, const Pod& pod) {
  TransformerWorkload step = decode_step_of(file.read().workload().serving().choice());
  MeshSpec mesh;
  InputFiles files(file.folder());
  Warnings unheard;
  const Architecture model = place_model(step, "workload.serving", mesh, pod, files, unheard).model;
  request.set_max_context(1);
  request.set_max_stage(1);
  std::vector<Recipe> recipes = list_meshes(request, model, step, pod.fabric.devices_per_slice());
  for (Recipe& recipe : recipes) recipe.least = StepBounds();
  return recipes;
}

std::vector<Recipe> list_recipes(const ScenarioFile& file, const PlanRequest& request, const Pod& pod, int threads) {
  const std::string field = "workload.transformer";
  Scenario scenario = file.read();
  if (scenario.workload().has_serving() && !gives(file, "mesh")) return list_replicas(file, request, pod);
  if (!scenario.workload().has_transformer()) return {{.least = StepBounds()}};
  TransformerWorkload work = scenario.workload().transformer();
  InputFiles files(file.folder());
  Warnings unheard;
  const Architecture model = place_model(work, field, *scenario.mutable_mesh_spec(), pod, files, unheard).model;

  std::vector<Recipe> recipes =
      gives(file, "mesh") ? std::vector<Recipe>(1) : list_meshes(request, model, work, pod.fabric.devices_per_slice());
  if (work.phase() == TransformerWorkload::TRAIN && !gives(file, field + ".remat") &&
      work.remat() != TransformerWorkload::CUSTOM) {
    multiply(recipes, field + ".remat", {"none", "minimal", "full"});
  }
  std::vector<std::string> counts;
  for (int count = 1; count <= request.max_microbatches(); count *= 2) counts.push_back(std::to_string(count));
  if (!gives(file, field + ".microbatches")) multiply(recipes, field + ".microbatches", counts);

  const FabricSpec& spec = pod.fabric.spec();
  const bool is_ici_alone = pod.fabric.style() == Fabric::Style::kTorus && pod.fabric.slices() == 1;
  const int axes = pod.fabric.shape()[2] > 1 ? kAxes : std::max(2, spec.torus_dimensions());
  const double inflow =
      is_ici_alone ? 2 * axes * spec.ici_bandwidth() * pod.device.calibration().ici_efficiency() : HUGE_VAL;
  parallel_for(static_cast<int>(recipes.size()), threads, [&](int index) {
    Recipe& recipe = recipes[index];
    try {
      const Scenario own = with_settings(file, recipe.settings).read();
      TransformerWorkload step = work;
      step.MergeFrom(own.workload().transformer());
      Warnings of_this_thread;
      const Placement placement(pod.fabric, own.mesh_spec(), of_this_thread);
      const TransformerStep resolved = within(field, [&] { return resolve_step(step, model, placement, pod.device); });
      recipe.least = within(field, [&] { return least_of_step(resolved, pod.device, inflow); });
      recipe.least_steps = std::max(1.0, step.total_tokens() / (resolved.batch * step.sequence()));
    } catch (const InputError& error) {
      recipe.refusal = error;
    }
  });
  return recipes;
}

// JAX gives `tensor` as many whole axes as it can. These are the other sets of whole axes of that size.
std::vector<Settings> list_placements(const Shape& shape, int tensor) {
  std::vector<Settings> placements = {{}};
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
    if (size == tensor && seen.insert(lengths).second && seen.size() > 1)
      placements.push_back({{"placement.axes.tensor", "[" + join(names) + "]"}});
  }
  return placements;
}

void add_family(const ScenarioFile& base, const PlanRequest& request, const SliceSize& family, int threads,
                SearchSpace& space) {
  const auto on_shape = [&](const Shape& shape) {
    return family.shapes.empty() ? Settings() : joined(family.settings, {{"system.shape", shape.text()}});
  };
  // One shape gives the bounds of all, so it must not be refused for what suits only another.
  ScenarioFile file = with_settings(base, on_shape(family.shapes.empty() ? Shape() : family.shapes.front()));
  for (const char* field : {"placement", "system.twisted", "system.faults"}) file.set(field, {});
  System system = file.read().system();
  InputFiles files(base.folder());
  Warnings unheard;
  const auto pod = within("system", [&] { return build_pod(system, files, unheard); });
  const double chips = pod->fabric.chips();
  const std::optional<double> price = chip_price(pod->device.chip(), system.billing().pricing(), unheard);

  for (const Recipe& recipe : list_recipes(file, request, *pod, threads)) {
    if (!recipe.least) {
      if (!space.first_refusal) space.first_refusal = recipe.refusal;
      continue;
    }
    for (const Shape& shape : family.shapes.empty() ? std::vector{pod->fabric.shape()} : family.shapes) {
      std::vector<Settings> systems = {on_shape(shape)};
      if (is_twistable(pod->fabric.spec(), shape) && !gives(base, "system.twisted") && !gives(base, "system.wrap")) {
        systems.push_back(joined(systems.front(), {{"system.twisted", "true"}}));
      }
      for (const Settings& wiring : systems) {
        for (const Settings& placement : list_placements(shape, gives(base, "placement") ? 1 : recipe.tensor)) {
          space.choices.push_back({joined(joined(wiring, recipe.settings), placement), recipe.least->seconds,
                                   chips * price.value_or(0) / 3600, chips * pod->device.chip().power_idle(),
                                   recipe.least->hbm_bytes - static_cast<double>(pod->device.hbm_capacity()),
                                   recipe.least_steps, price.has_value()});
        }
      }
    }
  }
}

}  // namespace

ScenarioFile with_settings(ScenarioFile file, const Settings& settings) {
  for (const auto& [field, value] : settings) file.set(field, parse_argument(value, "podsim plan"));
  return file;
}

SearchSpace list_choices(const ScenarioFile& base, const PlanRequest& request, int threads) {
  SearchSpace space;
  for (const SliceSize& family : list_families(base, request)) {
    try {
      add_family(base, request, family, threads, space);
    } catch (const InputError& error) {
      if (!space.first_refusal) space.first_refusal = error;
    }
    if (space.choices.size() > kMostChoices) {
      throw InputError("plan", fmt::format("the search passes the limit of {} choices", format_count(kMostChoices)),
                       "narrow its chips and sizes");
    }
  }
  return space;
}

}  // namespace podsim
