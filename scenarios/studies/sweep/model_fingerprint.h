#pragma once

namespace podsim {

// A hash of the sources, schemas and data of this build that can change a result.
// cmake/ModelFingerprint.cmake generates the definition.
const char* model_fingerprint();

}  // namespace podsim
