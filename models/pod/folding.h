#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "engine/sim/fair_share.h"
#include "models/pod/built_slices.h"
#include "models/pod/ids.h"
#include "topology/symmetry/symmetry.h"

namespace podsim {

// The resources of a device, in the order of their ids. The core paces work that its units cannot overlap. An op with a
// measured time has its HBM traffic on a resource apart, since that time already holds what it lost to others.
enum class Unit : std::uint8_t { kMxu, kVpu, kHbm, kLookup, kCore, kMeasuredHbm };
inline constexpr int kUnits = 6;

// The equivalence classes of a system's devices or links. The first member of each is simulated for all.
template <typename Member, typename ClassId>
class Partition {
 public:
  Partition() = default;

  // `classes` covers the slices that are built.
  Partition(Classes classes, BuiltSlices slices)
      : classes_(std::move(classes)),
        slices_(std::move(slices)),
        per_slice_(static_cast<int>(classes_.of.size()) / slices_.count()),
        sizes_(classes_.size) {
    if (slices_.left_out() == 0) return;
    for (const int id : std::span(classes_.of).last(per_slice_)) sizes_[id] += slices_.left_out();
  }

  int count() const { return classes_.count(); }
  ClassId class_of(Member member) const { return class_of_built(Member(slices_.stand_in(member, per_slice_))); }
  Member representative(ClassId id) const { return original(built_representative(id)); }
  int size(ClassId id) const { return sizes_[id]; }

  // The same, with members numbered as in the slices that are built.
  ClassId class_of_built(Member member) const { return ClassId(classes_.of[member]); }
  Member built_representative(ClassId id) const { return Member(classes_.first[id]); }
  int built_size(ClassId id) const { return classes_.size[id]; }
  Member original(Member built) const { return Member(slices_.original(built, per_slice_)); }

  // The class that a member of a built slice stands for, if it is the representative.
  std::optional<ClassId> represented_by(Member member) const {
    const int id = classes_.of[member];
    return classes_.first[id] == member ? std::optional(ClassId(id)) : std::nullopt;
  }

 private:
  Classes classes_;
  BuiltSlices slices_;
  int per_slice_ = 1;
  std::vector<int> sizes_;
};

// Which devices and links stand for which. The engine has a resource for each unit of each class of devices, then one
// for each class of links.
struct Folding {
  Partition<DeviceId, DeviceClassId> devices;
  Partition<LinkId, LinkClassId> links;

  static ResourceId resource(DeviceClassId id, Unit unit) { return ResourceId(id * kUnits + static_cast<int>(unit)); }
  ResourceId resource(LinkClassId id) const { return ResourceId(devices.count() * kUnits + id); }
  std::optional<LinkClassId> link_class_at(ResourceId resource) const {
    const int id = resource - devices.count() * kUnits;
    return id >= 0 && id < links.count() ? std::optional(LinkClassId(id)) : std::nullopt;
  }

  // It has no capacity, so traffic that has no path waits on it.
  ResourceId no_path() const { return resource(LinkClassId(links.count())); }
  int resources() const { return no_path() + 1; }
};

}  // namespace podsim
