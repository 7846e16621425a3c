#include "topology/placement/placement.h"

#include <algorithm>
#include <numeric>

#include "engine/base/text.h"
#include "topology/placement/device_order.h"

namespace podsim {

Placement::Placement(const Fabric& fabric, const MeshSpec& spec, Notices& notices)
    : axes_(resolve_mesh(spec, fabric)),
      strides_(axes_.size()),
      order_(order_devices(fabric, axes_, spec, notices)),
      slices_(fabric.slices()),
      per_slice_(fabric.devices_per_slice()) {
  for (auto axis = std::ssize(axes_) - 1; axis > 0; --axis) {
    strides_[axis - 1] = {strides_[axis].in_slice * axes_[axis].in_slice,
                          strides_[axis].across_slices * axes_[axis].across_slices,
                          strides_[axis].rank * axes_[axis].size()};
  }
  std::iota(slices_.begin(), slices_.end(), 0);
  invert();
}

void Placement::invert() {
  place_.assign(per_slice_, -1);
  first_slice_ = std::ranges::min(slices_);
  slice_place_.assign(std::ranges::max(slices_) - first_slice_ + 1, -1);
  for (int place = 0; place < std::ssize(order_); ++place) place_[order_[place]] = place;
  for (int place = 0; place < std::ssize(slices_); ++place) slice_place_[slices_[place] - first_slice_] = place;
}

Placement Placement::moved_to(const Allotment& part, const Fabric& system) const {
  Placement moved = *this;
  for (DeviceId& device : moved.order_) device = part.in_slice[device];
  moved.slices_ = part.slices;
  moved.per_slice_ = system.devices_per_slice();
  moved.invert();
  return moved;
}

std::vector<std::string> Placement::axis_names() const {
  std::vector<std::string> names;
  names.reserve(axes_.size());
  for (const MeshAxis& axis : axes_) names.push_back(axis.name);
  return names;
}

std::string Placement::text() const {
  std::vector<std::string> parts;
  for (const MeshAxis& axis : axes_) {
    if (axis.size() > 1) parts.push_back(axis.name + "=" + std::to_string(axis.size()));
  }
  return join(parts, ",");
}

std::optional<int> Placement::find_axis(std::string_view name) const {
  const std::string wanted = lower_case(name);
  for (int axis = 0; axis < std::ssize(axes_); ++axis) {
    if (axes_[axis].name == wanted) return axis;
  }
  return std::nullopt;
}

int Placement::axis_size(std::string_view name) const {
  const auto axis = find_axis(name);
  return axis ? axes_[*axis].size() : 1;
}

DeviceId Placement::device_of(int rank) const {
  int slice = 0;
  int place = 0;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    const int at = rank / strides_[axis].rank % axes_[axis].size();
    slice += at / axes_[axis].in_slice * strides_[axis].across_slices;
    place += at % axes_[axis].in_slice * strides_[axis].in_slice;
  }
  return DeviceId(slices_[slice] * per_slice_ + order_[place]);
}

int Placement::rank_of(DeviceId device) const {
  int rank = 0;
  for (int axis = 0; axis < std::ssize(axes_); ++axis) rank += coordinate(device, axis) * strides_[axis].rank;
  return rank;
}

int Placement::coordinate(DeviceId device, int axis) const {
  const int outer =
      slice_place_[device / per_slice_ - first_slice_] / strides_[axis].across_slices % axes_[axis].across_slices;
  return outer * axes_[axis].in_slice + place_[device % per_slice_] / strides_[axis].in_slice % axes_[axis].in_slice;
}

DeviceId Placement::shifted(DeviceId device, int axis, int steps) const {
  const int size = axes_[axis].size();
  const int here = coordinate(device, axis);
  return device_of(rank_of(device) + ((here + steps % size + size) % size - here) * strides_[axis].rank);
}

std::vector<std::vector<DeviceId>> Placement::groups(std::span<const int> axes, int slices) const {
  // Ranks of the group at the origin, and of each group's first member.
  std::vector<int> offsets = {0};
  std::vector<int> origins = {0};
  const auto extend = [&](std::vector<int>& ranks, int axis) {
    const int length = axes_[axis].in_slice * std::min(slices, axes_[axis].across_slices);
    std::vector<int> longer;
    longer.reserve(ranks.size() * length);
    for (const int rank : ranks) {
      for (int at = 0; at < length; ++at) longer.push_back(rank + at * strides_[axis].rank);
    }
    ranks = std::move(longer);
  };
  for (const int axis : axes) extend(offsets, axis);
  for (int axis = 0; axis < std::ssize(axes_); ++axis) {
    if (std::find(axes.begin(), axes.end(), axis) == axes.end()) extend(origins, axis);
  }
  std::vector<std::vector<DeviceId>> groups(origins.size());
  for (std::size_t group = 0; group < origins.size(); ++group) {
    groups[group].reserve(offsets.size());
    for (const int offset : offsets) groups[group].push_back(device_of(origins[group] + offset));
  }
  return groups;
}

}  // namespace podsim
