#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "models/workloads/hlo/hlo.pb.h"
#include "models/workloads/hlo/module/module.h"
#include "scenarios/input/files.h"
#include "topology/placement/mesh.h"

namespace podsim {

// What XLA has made of a module from before partitioning.
struct PartitionedHlo {
  std::string text;
  std::vector<MeshAxis> axes;  // Empty unless the module names them.
  Notices notices;
};

// Takes StableHLO, HLO text or an HLO proto. Many threads may call it at once. Its errors name fields of the workload.
using Partitioner = std::function<PartitionedHlo(std::string_view module, const Pod&)>;

// XLA comes with JAX, so only the Python package has a partitioner. It calls this once, when it is imported.
void provide_partitioner(Partitioner partitioner);

// A partitioned module. Unless it comes from a proto, it points into its text, which therefore must not move.
struct HloFile {
  std::unique_ptr<const std::string> text;
  hlo::Module module;
  std::vector<MeshAxis> axes;
  Notices notices;
};

// Reads the workload's module, and has it partitioned if it is not yet. Errors name fields of the workload.
std::shared_ptr<const HloFile> read_hlo(const HloWorkload& workload, const Pod& pod, InputFiles& files);

}  // namespace podsim
