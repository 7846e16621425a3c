#include "models/pod/prepare/slices_to_build.h"

#include <algorithm>
#include <set>

#include "models/pod/prepare/addressing.h"

namespace podsim {
namespace {

bool is_in_all_slices(const Fault& fault) { return fault.has_optical_switch() && !fault.has_slice(); }

}  // namespace

BuiltSlices slices_to_build(const Pod& pod, const Placement& placement, const Program& program,
                            const RunOptions& options) {
  const int all = pod.fabric.slices();
  std::set<int> faulty;
  for (const Fault& fault : pod.layout.faults()) {
    if (!is_in_all_slices(fault)) faulty.insert(fault.slice());
  }
  // With two axes across slices, or a core that they share, it matters which healthy slice is which.
  const auto crossing =
      std::ranges::count_if(placement.axes(), [](const MeshAxis& axis) { return axis.across_slices > 1; });
  const bool are_interchangeable = faulty.empty() || (crossing == 1 && !pod.fabric.dcn_core());
  if (std::ssize(faulty) + 1 >= all || !options.fold() || options.jitter() > 0 || !are_interchangeable ||
      !treats_slices_alike(program, placement))
    return BuiltSlices::every_one(all);
  std::vector<int> built(faulty.begin(), faulty.end());
  int healthy = 0;
  while (faulty.contains(healthy)) ++healthy;
  built.push_back(healthy);
  return {all, std::move(built)};
}

Pod with_faults_in(const BuiltSlices& built, const Pod& pod) {
  Pod moved = pod;
  moved.layout.clear_faults();
  for (const Fault& fault : pod.layout.faults()) {
    for (int slice = 0; slice < built.count(); ++slice) {
      if (!is_in_all_slices(fault) && built.original(slice) != fault.slice()) continue;
      Fault& own = *moved.layout.add_faults() = fault;
      own.set_slice(slice);
    }
  }
  moved.faults = Faults(moved.fabric, moved.layout);
  return moved;
}

}  // namespace podsim
