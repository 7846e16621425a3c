#include "engine/sim/time.h"

#include "engine/base/errors.h"

namespace podsim {

void refuse_long_run() {
  throw InputError("", "the run passes the limit of 100 days of simulated time",
                   "check the units of its times, sizes and rates, or simulate one step of many");
}

}  // namespace podsim
