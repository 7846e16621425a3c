#include "scenarios/run/experiment.h"

namespace podsim {

void warn_of_late_faults(const Pod& pod, Duration run_time, Notices& notices) {
  for (const Fault& fault : pod.layout.faults())
    notices.no_effect(fault.at() > to_seconds(run_time), "faults", "where `at` is past the run's end");
}

}  // namespace podsim
