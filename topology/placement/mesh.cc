#include "topology/placement/mesh.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/errors.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kRest = -1;
constexpr int kMostAxes = 32;

bool is_name(std::string_view text) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !text.empty() && text.size() <= 64 && std::all_of(text.begin(), text.end(), is_letter);
}

// Reads "data=2,fsdp=-1", whose sizes must multiply to `total` of `things`.
std::vector<MeshAxis> parse_axes(std::string_view text, int total, std::string_view things, const std::string& field) {
  std::vector<MeshAxis> axes;
  double product = 1;
  for (const std::string_view entry : split(text, ',')) {
    const auto sides = split(entry, '=');
    const std::string name = lower_case(trim(sides.front()));
    const std::int64_t size = sides.size() == 2 ? to_integer(trim(sides[1])).value_or(0) : 0;
    if (!is_name(name) || (size < 1 && size != kRest)) {
      throw InputError(field, fmt::format("{} is not an axis", in_quotes(trim(entry))),
                       "write name=size for each, as in fsdp=-1,tensor=4, where -1 takes the rest");
    }
    for (const MeshAxis& earlier : axes) {
      if (earlier.name == name)
        throw InputError(field, fmt::format("axis {} is given twice", in_quotes(name)), "keep one");
      if (earlier.in_slice == kRest && size == kRest) throw InputError(field, "two axes are -1", "give one its size");
    }
    if (std::ssize(axes) == kMostAxes) {
      throw InputError(field, fmt::format("the mesh passes the limit of {} axes", kMostAxes),
                       "leave out those of size 1");
    }
    product *= size == kRest ? 1 : static_cast<double>(size);
    axes.push_back({name, static_cast<int>(std::min<std::int64_t>(size, total))});
  }
  const auto rest = std::find_if(axes.begin(), axes.end(), [](const MeshAxis& axis) { return axis.in_slice == kRest; });
  if (product > total || (rest == axes.end() ? product != total : total % static_cast<int>(product) != 0)) {
    throw InputError(
        field,
        fmt::format("the sizes in {} multiply to {:.0f}, but there are {} {}", in_quotes(text), product, total, things),
        rest == axes.end() ? fmt::format("make them multiply to {}, or let one be -1 to take the rest", total)
                           : fmt::format("choose sizes that divide {}", total));
  }
  if (rest != axes.end()) rest->in_slice = total / static_cast<int>(product);
  return axes;
}

}  // namespace

std::vector<MeshAxis> physical_axes(const Fabric& fabric) {
  const Shape& shape = fabric.shape();
  return {{"slice", 1, fabric.slices()},
          {"z", shape[2]},
          {"y", shape[1]},
          {"x", shape[0]},
          {"core", fabric.devices_per_chip()}};
}

std::vector<MeshAxis> resolve_mesh(const MeshSpec& spec, const Fabric& fabric) {
  std::vector<MeshAxis> axes = physical_axes(fabric);
  if (spec.has_mesh()) axes = parse_axes(spec.mesh(), fabric.devices_per_slice(), "devices in a slice", "mesh");
  if (!spec.has_dcn_mesh()) {
    axes.front().across_slices = fabric.slices();
    return axes;
  }
  if (!spec.has_mesh()) axes.erase(axes.begin());
  int added = 0;
  for (const MeshAxis& outer : parse_axes(spec.dcn_mesh(), fabric.slices(), "slices", "dcn_mesh")) {
    auto axis = std::find_if(axes.begin(), axes.end(), [&](const MeshAxis& other) { return other.name == outer.name; });
    if (axis == axes.end()) axis = axes.insert(axes.begin() + added++, {outer.name});
    axis->across_slices = outer.in_slice;
  }
  return axes;
}

}  // namespace podsim
