#pragma once

#include <string>
#include <vector>

#include "analysis/timeline/timeline.h"

namespace podsim {

struct LayerMark {
  std::string name;  // "layer 3 of 80", "layer 3 of 80, backward", or in any other loop "trip 3 of 20".
  std::int64_t start_ps;
  std::int64_t end_ps;
};

// The layers that a core ran, given its spans in order and without holes. They are the scopes such as "layers_3" in
// its ops' names, or else the trips of its innermost loops. A loop that is recorded only in part has no numbers.
std::vector<LayerMark> find_layers(const Timeline& timeline, const Timeline::Spans& spans, const std::vector<int>& core,
                                   bool lacks_start, bool lacks_end);

}  // namespace podsim
