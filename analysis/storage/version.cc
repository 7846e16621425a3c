#include "analysis/storage/version.h"

namespace podsim {

const char* version() { return PODSIM_VERSION; }

}  // namespace podsim
