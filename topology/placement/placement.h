#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/base/notices.h"
#include "topology/placement/mesh.h"

namespace podsim {

// The part of a system that a job has.
struct Allotment {
  std::vector<int> slices;
  std::vector<DeviceId> in_slice;  // For each device of one of the job's slices, its id within the system's slice.
};

// A logical mesh laid on the devices. Programs name a device by its rank: its row-major position in the mesh.
class Placement {
 public:
  // Without a mesh in `spec`, the axes are the physical ones. Errors name fields of `spec`.
  Placement(const Fabric& fabric, const MeshSpec& spec, Notices& notices);

  // The same mesh, on a part of a larger system. Its devices then have that system's ids.
  Placement moved_to(const Allotment& part, const Fabric& system) const;

  int devices() const { return static_cast<int>(order_.size() * slices_.size()); }
  bool holds(DeviceId device) const {
    const int slice = device / per_slice_ - first_slice_;
    return slice >= 0 && slice < std::ssize(slice_place_) && slice_place_[slice] >= 0 &&
           place_[device % per_slice_] >= 0;
  }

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

  // The groups of devices that differ only along the given axes, each in row-major order over them. Only the first
  // `slices` slices are listed. Unless that is one or all, only one axis may cross slices.
  std::vector<std::vector<DeviceId>> groups(std::span<const int> axes, int slices) const;

 private:
  struct Strides {
    int in_slice = 1;
    int across_slices = 1;
    int rank = 1;
  };

  void invert();

  std::vector<MeshAxis> axes_;
  std::vector<Strides> strides_;
  std::vector<DeviceId> order_;  // The devices of a slice, in the order of its part of the mesh.
  std::vector<int> slices_;      // In the order of the mesh.
  int per_slice_;                // Devices, in a slice of the system.

  // The inverses of order_ and slices_; negative for what the mesh does not hold.
  std::vector<int> place_;
  std::vector<int> slice_place_;  // From its lowest slice on.
  int first_slice_ = 0;
};

}  // namespace podsim
