#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/base/errors.h"
#include "topology/placement/mesh.h"

namespace podsim {

// A logical mesh laid on the devices. Programs name a device by its rank: its row-major position in the mesh.
class Placement {
 public:
  // Without a mesh in `spec`, the axes are the physical ones. Errors name fields of `spec`.
  Placement(const Fabric& fabric, const MeshSpec& spec, Warnings& warnings);

  const std::vector<MeshAxis>& axes() const { return axes_; }
  std::vector<std::string> axis_names() const;
  std::string text() const;  // As in "fsdp=64,tensor=4", without axes of size 1.
  std::optional<int> find_axis(std::string_view name) const;

  // 1 if there is no such axis.
  int axis_size(std::string_view name) const;

  DeviceId device_of(int rank) const;
  int rank_of(DeviceId device) const;
  int coordinate(DeviceId device, int axis) const;

  // The device this many steps further along an axis, going round at its end.
  DeviceId shifted(DeviceId device, int axis, int steps) const;

  // The groups of devices that differ only along the given axes, each in row-major order over them. `slices` is 1 to
  // list only devices of the first slice, or else the number of all slices.
  std::vector<std::vector<DeviceId>> groups(std::span<const int> axes, int slices) const;

 private:
  struct Strides {
    int in_slice = 1;
    int across_slices = 1;
    int rank = 1;
  };

  std::vector<MeshAxis> axes_;
  std::vector<Strides> strides_;
  std::vector<DeviceId> order_;  // The devices of a slice, in the order of its part of the mesh.
  std::vector<int> place_;       // The inverse of order_.
};

}  // namespace podsim
