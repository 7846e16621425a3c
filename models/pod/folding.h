#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "engine/sim/fair_share.h"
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

  // `classes` covers the slices that are built, and the system holds that many copies of those.
  Partition(Classes classes, int copies) : classes_(std::move(classes)), copies_(copies) {}

  int count() const { return classes_.count(); }
  int copies() const { return copies_; }
  ClassId class_of(Member member) const { return ClassId(classes_.of[member % std::ssize(classes_.of)]); }
  Member representative(ClassId id) const { return Member(classes_.first[id]); }
  int size(ClassId id) const { return classes_.size[id] * copies_; }

  // The class that a member of a built slice stands for, if it is the representative.
  std::optional<ClassId> represented_by(Member member) const {
    const int id = classes_.of[member];
    return classes_.first[id] == member ? std::optional(ClassId(id)) : std::nullopt;
  }

  bool operator==(const Partition&) const = default;

 private:
  Classes classes_;
  int copies_ = 1;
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

  bool operator==(const Folding&) const = default;
};

}  // namespace podsim
