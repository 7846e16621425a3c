#pragma once

#include <vector>

#include "topology/graph/fabric.h"

namespace podsim {

// A fabric of whole cubes, after its optical switches have joined the same cubes into another shape or twist.
//
// The cubes keep their order, with x fastest. The new fabric numbers chips and links by their new positions, and this
// translates between those ids and the ones that the same chips and ports had as built.
class Rewiring {
 public:
  // Errors name fields of `layout`, which is the new one. `built` must outlive this.
  Rewiring(const Fabric& built, const Layout& layout);

  const Fabric& fabric() const { return fabric_; }

  DeviceId rewired(DeviceId device) const;
  LinkId rewired(LinkId link) const;
  ChipId as_built(ChipId chip) const;
  LinkId as_built(LinkId link) const;

 private:
  void match_links(Node before, Node after);

  const Fabric& built_;
  Fabric fabric_;
  std::vector<int> rewired_links_;  // Within a slice, as are the next.
  std::vector<int> built_links_;
};

}  // namespace podsim
