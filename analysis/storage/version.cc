#include "analysis/storage/version.h"

namespace podsim {

const char* version() {
  return
#include "analysis/storage/version.inc"
      ;
}

}  // namespace podsim
