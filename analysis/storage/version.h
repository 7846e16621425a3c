#pragma once

namespace podsim {

const char* version();

}  // namespace podsim
