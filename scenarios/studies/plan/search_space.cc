#include "scenarios/studies/plan/search_space.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/summary/energy.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "models/workloads/transformer/bounds.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/setup/model_choice.h"
#include "scenarios/setup/system.h"
#include "scenarios/studies/parallel.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

constexpr std::size_t kMostChoices = 2'000'000;

// The slices of one chip and size. Both parts are empty where the scenario fixes the slice.
struct SliceSize {
  std::optional<std::string> chip;
  std::vector<Shape> shapes;
};

std::vector<SliceSize> list_slice_sizes(const ScenarioDraft& base, const PlanRequest& request) {
  const System& given = base.values().system();
  if (given.has_slice() || !given.layout().links().empty() || (given.layout().has_shape() && request.chips().empty()))
    return {{}};
  std::vector<std::string> names(request.chips().begin(), request.chips().end());
  if (names.empty() && given.has_chip()) names = {given.chip()};
  if (names.empty()) {
    for (const Chip& chip : all_chips()) {
      if (!chip.fabric().slice_shapes().empty()) names.push_back(chip.name());
    }
  }
  std::vector<SliceSize> sizes;
  for (const std::string& name : names) {
    System system;
    system.set_chip(name);
    system.mutable_layout()->set_shape("1");
    InputFiles files = base.input_files();
    Warnings unheard;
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

// A strategy on slices of one size, with its lower bounds or else the reason why it cannot work.
struct BoundedStrategy {
  Strategy strategy;
  int tensor = 1;
  std::optional<StepBounds> least;
  std::optional<InputError> refusal;
  double least_steps = 1;
};

// `fsdp` takes what the other axes leave. Beside it, `data` goes in powers of two.
std::vector<BoundedStrategy> list_meshes(const PlanRequest& request, const Architecture& model,
                                         const TransformerWorkload& work, int devices) {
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
  std::vector<BoundedStrategy> strategies;
  for (const Partial& partial : partials) {
    for (int stage = 1; stage <= std::min(request.max_stage(), model.layers()); ++stage) {
      const int left = partial.left / stage;
      for (int data = 1; partial.left % stage == 0 && data <= left; ++data) {
        const bool is_power =
            std::has_single_bit(static_cast<unsigned>(data)) && work.phase() == TransformerWorkload::TRAIN;
        if (left % data != 0 || (!is_power && data != left)) continue;
        const std::string mesh = fmt::format("data={}{}{}{}", data, stage > 1 ? fmt::format(",stage={}", stage) : "",
                                             data < left ? fmt::format(",fsdp={}", left / data) : "", partial.text);
        strategies.push_back({{.mesh = mesh}, partial.tensor});
      }
    }
  }
  return strategies;
}

// Gives each strategy each of the values in turn.
template <typename Value>
void multiply(std::vector<BoundedStrategy>& strategies, std::optional<Value> Strategy::*field,
              const std::vector<Value>& values) {
  std::vector<BoundedStrategy> product;
  for (const BoundedStrategy& bounded : strategies) {
    for (const Value& value : values) product.emplace_back(bounded).strategy.*field = value;
  }
  strategies = std::move(product);
}

// Replicas of each size, for which no bound is known.
std::vector<BoundedStrategy> list_replicas(const ScenarioDraft& draft, PlanRequest request, const Pod& pod) {
  InputFiles files = draft.input_files();
  Warnings unheard;
  const PlacedModel placed = place_model(decode_step_of(draft.values().workload().serving().choice()),
                                         "workload.serving", MeshSpec(), pod, files, unheard);
  request.set_max_context(1);
  request.set_max_stage(1);
  std::vector<BoundedStrategy> strategies =
      list_meshes(request, placed.model, placed.work, pod.fabric.devices_per_slice());
  for (BoundedStrategy& bounded : strategies) bounded.least = StepBounds();
  return strategies;
}

std::vector<BoundedStrategy> list_strategies(const ScenarioDraft& draft, const PlanRequest& request, const Pod& pod,
                                             int threads) {
  using Work = TransformerWorkload;
  const std::string field = "workload.transformer";
  const Scenario& scenario = draft.values();
  const bool has_mesh = scenario.mesh_spec().has_mesh();
  if (scenario.workload().has_serving() && !has_mesh) return list_replicas(draft, request, pod);
  if (!scenario.workload().has_transformer()) return {{.least = StepBounds()}};
  const Work& given = scenario.workload().transformer();
  InputFiles files = draft.input_files();
  Warnings unheard;
  const PlacedModel placed = place_model(given, field, scenario.mesh_spec(), pod, files, unheard);
  const Work& work = placed.work;
  const Architecture& model = placed.model;

  std::vector<BoundedStrategy> strategies =
      has_mesh ? std::vector<BoundedStrategy>(1) : list_meshes(request, model, work, pod.fabric.devices_per_slice());
  if (work.phase() == Work::TRAIN && !given.has_remat() && work.remat() != Work::CUSTOM)
    multiply(strategies, &Strategy::remat, {Work::NONE, Work::MINIMAL, Work::FULL});
  std::vector<int> counts;
  for (int count = 1; count <= request.max_microbatches(); count *= 2) counts.push_back(count);
  if (!given.has_microbatches()) multiply(strategies, &Strategy::microbatches, counts);

  const FabricSpec& spec = pod.fabric.spec();
  const bool is_ici_alone = pod.fabric.style() == Fabric::Style::kTorus && pod.fabric.slices() == 1;
  const int axes = pod.fabric.shape()[2] > 1 ? kAxes : std::max(2, spec.torus_dimensions());
  const double inflow =
      is_ici_alone ? 2 * axes * spec.ici_bandwidth() * pod.device.calibration().ici_efficiency() : HUGE_VAL;
  parallel_for(static_cast<int>(strategies.size()), threads, [&](int index) {
    BoundedStrategy& bounded = strategies[index];
    try {
      const Scenario own = Configuration{.strategy = bounded.strategy}.applied_to(draft).values();
      TransformerWorkload step = work;
      step.MergeFrom(own.workload().transformer());
      Warnings of_this_thread;
      const Placement placement(pod.fabric, own.mesh_spec(), of_this_thread);
      const TransformerStep resolved = within(field, [&] { return resolve_step(step, model, placement, pod); });
      bounded.least = within(field, [&] { return least_of_step(resolved, pod.device, inflow); });
      bounded.least_steps = std::max(1.0, step.total_tokens() / (resolved.batch * step.sequence()));
    } catch (const InputError& error) {
      bounded.refusal = error;
    }
  });
  return strategies;
}

// JAX gives `tensor` as many whole axes as it can, for which the empty list stands. The other sets of whole axes of
// that size follow.
std::vector<std::vector<std::string>> list_tensor_axes(const Shape& shape, int tensor) {
  std::vector<std::vector<std::string>> placements(1);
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
    if (size == tensor && seen.insert(lengths).second && seen.size() > 1) placements.push_back(names);
  }
  return placements;
}

void add_choices(const ScenarioDraft& base, const PlanRequest& request, const SliceSize& size, int threads,
                 SearchSpace& space) {
  const auto on_shape = [&](const Shape& shape) {
    return size.shapes.empty() ? SliceChoice() : SliceChoice{size.chip, shape.text()};
  };
  // One shape gives the bounds of all, so it must not be refused for what suits only another.
  ScenarioDraft draft = Configuration{on_shape(size.shapes.empty() ? Shape() : size.shapes.front())}.applied_to(base);
  check_needed_fields(draft.values());
  draft.values().mutable_mesh_spec()->clear_placement();
  System system = draft.values().system();
  system.mutable_layout()->clear_twisted();
  system.mutable_layout()->clear_faults();
  InputFiles files = base.input_files();
  Warnings unheard;
  const auto pod = within("system", [&] { return build_pod(system, files, unheard); });
  const double chips = pod->fabric.chips();
  const std::optional<double> price = chip_price(pod->device.chip(), system.billing().pricing(), unheard);

  const Layout& given = base.values().system().layout();
  const bool is_placed = base.values().mesh_spec().has_placement();
  for (const BoundedStrategy& bounded : list_strategies(draft, request, *pod, threads)) {
    if (!bounded.least) {
      if (!space.first_refusal) space.first_refusal = bounded.refusal;
      continue;
    }
    for (const Shape& shape : size.shapes.empty() ? std::vector{pod->fabric.shape()} : size.shapes) {
      std::vector<SliceChoice> slices = {on_shape(shape)};
      if (is_twistable(pod->fabric.spec(), shape) && !given.has_twisted() && given.wrap().empty())
        slices.emplace_back(on_shape(shape)).twisted = true;
      for (const SliceChoice& slice : slices) {
        for (const std::vector<std::string>& axes : list_tensor_axes(shape, is_placed ? 1 : bounded.tensor)) {
          space.choices.push_back({{slice, bounded.strategy, axes},
                                   bounded.least->seconds,
                                   chips * price.value_or(0) / 3600,
                                   chips * pod->device.chip().power_idle(),
                                   bounded.least->hbm_bytes - static_cast<double>(pod->device.hbm_capacity()),
                                   bounded.least_steps,
                                   price.has_value()});
        }
      }
    }
  }
}

}  // namespace

SearchSpace list_choices(const ScenarioDraft& base, const PlanRequest& request, int threads) {
  SearchSpace space;
  for (const SliceSize& size : list_slice_sizes(base, request)) {
    try {
      add_choices(base, request, size, threads, space);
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
