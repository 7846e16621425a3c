#pragma once

#include <string>

#include "scenarios/scenario.pb.h"

namespace podsim {

ModelList list_models();
std::string format_models(const ModelList& list);

}  // namespace podsim
