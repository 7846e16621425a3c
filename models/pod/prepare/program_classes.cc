#include "models/pod/prepare/program_classes.h"

#include "engine/base/hash.h"

namespace podsim {

ProgramClasses::ProgramClasses(const ResolvedProgram& program, const DeviceSets& device_sets, int device_count) {
  std::vector<std::uint64_t> colours(device_count);
  for (DeviceSetId set; set < device_sets.end_id(); ++set) {
    for (const DeviceId device : device_sets[set]) colours[device] += mix(0, set);
  }
  devices = Classes::by_colour(colours);

  IdVector<DeviceSetId, std::vector<int>> classes_in(device_sets.size());
  for (DeviceSetId set; set < device_sets.end_id(); ++set) {
    for (const DeviceId device : device_sets[set]) {
      if (devices.first[devices.of[device]] == device) classes_in[set].push_back(devices.of[device]);
    }
  }
  op_lists.resize(devices.count());
  for (OpId id; id < program.ops.end_id(); ++id) {
    if (const RunsOn runs_on = program.ops[id].runs_on) {
      for (const int program_class : classes_in[*runs_on]) op_lists[program_class].push_back(id);
    } else {
      for (std::vector<OpId>& list : op_lists) list.push_back(id);
    }
  }
}

}  // namespace podsim
