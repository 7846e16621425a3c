#pragma once

#include <string>

#include "models/serving/serve.h"
#include "scenarios/setup/front_ends.h"

namespace podsim {

// Places the model, fills in the stack's defaults, and draws or reads the requests. `field` is the workload's; errors
// name fields of the scenario. With `given`, the workload's own traffic is not made.
LoweredWorkload lower_serving(ServingWorkload work, const std::string& field, const FrontEndInput& input,
                              const serving::Traffic* given = nullptr);

// A lowered server, ready to serve. It keeps references to its constructor's arguments.
class PreparedServer {
 public:
  // `system` and `job` are null unless it is one of several jobs. Errors name fields of the workload.
  PreparedServer(const LoweredWorkload& lowered, const Pod& pod, const RunOptions& options, const Pod* system,
                 const PlacedJob* job, Notices& notices);

  serving::Deployment& deployment() { return deployment_; }
  double parameters() const { return parameters_; }

 private:
  serving::Site site_;
  serving::Deployment deployment_;
  double parameters_;
};

// In tokens, with its answer. Errors name fields of the workload.
int longest_request_of(ServingWorkload work, InputFiles& files);

}  // namespace podsim
