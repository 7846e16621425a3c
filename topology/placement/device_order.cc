#include "topology/placement/device_order.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "engine/base/errors.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kPhysicalAxes = kAxes + 1;  // x, y, z and the core within a chip.

// How much of each physical axis something takes.
using Factors = std::array<int, kPhysicalAxes>;
using Assignment = std::vector<std::optional<Factors>>;  // For each logical axis.

Factors sides_of(const Fabric& fabric) {
  return {fabric.shape()[0], fabric.shape()[1], fabric.shape()[2], fabric.devices_per_chip()};
}

Factors left_over(Factors sides, const Assignment& assignment) {
  for (const auto& taken : assignment) {
    for (int i = 0; taken && i < kPhysicalAxes; ++i) sides[i] /= (*taken)[i];
  }
  return sides;
}

// Every way to make `size` of factors of `available`.
void list_factorings(const Factors& available, int size, int axis, Factors& chosen, std::vector<Factors>& all) {
  if (axis == kPhysicalAxes) {
    if (size == 1) all.push_back(chosen);
    return;
  }
  const int common = std::gcd(size, available[axis]);
  for (chosen[axis] = 1; chosen[axis] <= common; ++chosen[axis]) {
    if (common % chosen[axis] == 0) list_factorings(available, size / chosen[axis], axis + 1, chosen, all);
  }
}

// JAX's order of preference; higher is better. Without splitting: more axes, then earlier ones. With it: more devices
// in whole axes, more whole axes, more in axes that are already partly used, then larger factors on earlier axes.
auto preference(const Factors& choice, const Factors& sides, const Factors& available, bool may_split) {
  int in_whole = 1;
  int whole = 0;
  int in_used = 1;
  for (int i = 0; i < kPhysicalAxes; ++i) {
    if (choice[i] == sides[i] && sides[i] > 1) {
      in_whole *= choice[i];
      ++whole;
    }
    if (available[i] < sides[i]) in_used *= choice[i];
  }
  return std::tuple(in_whole, whole, may_split ? in_used : 1, choice);
}

// Places the mesh axes that are not yet assigned. The last goes first, since it has the most traffic.
std::optional<Assignment> assign(const Factors& sides, const std::vector<MeshAxis>& axes, Assignment assignment,
                                 bool may_split) {
  for (auto axis = std::ssize(axes) - 1; axis >= 0; --axis) {
    if (assignment[axis]) continue;
    const Factors available = left_over(sides, assignment);
    std::vector<Factors> choices;
    Factors scratch{};
    list_factorings(available, axes[axis].in_slice, 0, scratch, choices);
    std::erase_if(choices, [&](const Factors& choice) {
      return !may_split && !std::equal(choice.begin(), choice.end(), available.begin(),
                                       [](int taken, int all) { return taken == 1 || taken == all; });
    });
    if (choices.empty()) return std::nullopt;
    assignment[axis] = *std::max_element(choices.begin(), choices.end(), [&](const Factors& a, const Factors& b) {
      return preference(a, sides, available, may_split) < preference(b, sides, available, may_split);
    });
  }
  return assignment;
}

Assignment pinned_by_user(const Factors& sides, const std::vector<MeshAxis>& axes, const MeshSpec::Choice& choice) {
  const std::vector<std::string> physical = {"x", "y", "z", "core"};
  std::vector<std::string> names;
  names.reserve(axes.size());
  for (const MeshAxis& axis : axes) names.push_back(axis.name);
  for (const auto& [name, unused] : choice.axes()) {
    if (std::find(names.begin(), names.end(), name) != names.end()) continue;
    throw InputError("placement.axes." + name, fmt::format("the mesh has no axis {}", in_quotes(name)),
                     suggest(name, names));
  }
  Assignment assignment(axes.size());
  for (auto axis = std::ssize(axes) - 1; axis >= 0; --axis) {
    const auto pinned = choice.axes().find(names[axis]);
    if (pinned == choice.axes().end()) continue;
    const std::string field = "placement.axes." + names[axis];
    const Factors available = left_over(sides, assignment);
    Factors taken = {1, 1, 1, 1};
    int rest = axes[axis].in_slice;
    for (const std::string& name : pinned->second.on()) {
      const auto i = std::find(physical.begin(), physical.end(), lower_case(name)) - physical.begin();
      if (i == kPhysicalAxes)
        throw InputError(field, fmt::format("{} is no physical axis", in_quotes(name)), suggest(name, physical));
      const int factor = std::gcd(rest, available[i] / taken[i]);
      taken[i] *= factor;
      rest /= factor;
    }
    if (rest > 1) {
      throw InputError(field, fmt::format("{}={} does not fit on these axes", names[axis], axes[axis].in_slice),
                       fmt::format("x, y, z and core have {}, {}, {} and {} left", available[0], available[1],
                                   available[2], available[3]));
    }
    assignment[axis] = taken;
  }
  return assignment;
}

// Within a logical axis devices run in row-major order over its physical axes. On a shared physical axis, the later
// logical axis gets adjacent chips.
std::vector<DeviceId> expand(const Factors& sides, const Assignment& assignment) {
  const Factors step = {sides[3], sides[3] * sides[0], sides[3] * sides[0] * sides[1], 1};
  Factors remaining = sides;
  std::vector<DeviceId> order = {DeviceId(0)};
  for (const auto& taken : assignment) {
    for (int i = 0; i < kPhysicalAxes; ++i) {
      remaining[i] /= (*taken)[i];
      std::vector<DeviceId> longer;
      longer.reserve(order.size() * (*taken)[i]);
      for (const DeviceId device : order) {
        for (int k = 0; k < (*taken)[i]; ++k) longer.emplace_back(device + k * remaining[i] * step[i]);
      }
      order = std::move(longer);
    }
  }
  return order;
}

std::vector<DeviceId> in_blocks(int devices, std::span<const int> block) {
  const int size = static_cast<int>(block.size());
  std::vector<DeviceId> order(devices);
  for (int i = 0; i < devices; ++i) order[i] = DeviceId(i - i % size + block[i % size]);
  return order;
}

bool is_permutation(const google::protobuf::RepeatedField<int>& order) {
  std::vector<int> sorted(order.begin(), order.end());
  std::sort(sorted.begin(), sorted.end());
  return !sorted.empty() && sorted.back() == order.size() - 1 &&
         std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end();
}

bool applies(const FabricSpec::MeshOrder& fixed, const Fabric& fabric, const std::vector<MeshAxis>& axes) {
  const auto is_ours = [&](const std::string& shape) { return Shape::parse(shape) == fabric.shape(); };
  const auto spans_all = [&](const MeshAxis& axis) { return axis.in_slice == fabric.devices_per_slice(); };
  return (fixed.shapes().empty() || std::any_of(fixed.shapes().begin(), fixed.shapes().end(), is_ours)) &&
         (!fixed.has_last_axis() || fixed.last_axis() == axes.back().in_slice) &&
         (!fixed.one_axis_only() || std::any_of(axes.begin(), axes.end(), spans_all)) &&
         is_permutation(fixed.order()) && fabric.devices_per_slice() % fixed.order_size() == 0;
}

}  // namespace

std::vector<DeviceId> order_devices(const Fabric& fabric, const std::vector<MeshAxis>& axes, const MeshSpec& spec,
                                    Notices& notices) {
  const int devices = fabric.devices_per_slice();
  const MeshSpec::Choice& choice = spec.placement();
  if (!choice.order().empty()) {
    if (!choice.axes().empty()) throw InputError("placement", "both `order` and `axes` are given", "keep one");
    if (choice.order_size() != devices || !is_permutation(choice.order())) {
      throw InputError("placement.order", "the order does not list each device of a slice once",
                       fmt::format("list 0 to {}, in the mesh's row-major order", devices - 1));
    }
    return {choice.order().begin(), choice.order().end()};
  }
  if (choice.axes().empty()) {
    if (!spec.has_mesh() || fabric.style() != Fabric::Style::kTorus) return in_blocks(devices, std::array{0});
    for (const auto& fixed : fabric.spec().mesh_orders()) {
      if (applies(fixed, fabric, axes))
        return in_blocks(devices, {fixed.order().data(), fixed.order().data() + fixed.order_size()});
    }
  }
  const Factors sides = sides_of(fabric);
  const Assignment pinned = pinned_by_user(sides, axes, choice);
  if (const auto whole = assign(sides, axes, pinned, false)) return expand(sides, *whole);
  notices.add({"split_physical_axes", choice.axes().empty() ? Notices::Level::kNote : Notices::Level::kWarning,
               fmt::format("mesh {} does not fit on whole axes of {}, so physical axes are split, as JAX does with "
                           "allow_split_physical_axes",
                           spec.mesh(), fabric.shape().text(fabric.spec().torus_dimensions()))});
  return expand(sides, *assign(sides, axes, pinned, true));
}

}  // namespace podsim
