#pragma once

#include <string>
#include <vector>

#include "analysis/profiles/comparison.pb.h"
#include "analysis/report/report_text.h"

namespace podsim {

std::string name_of_kind(const Comparison::Total& kind);  // "fusion.3 and 63 like it"

// One sentence on how well the ops are predicted.
std::string headline_of(const Comparison& comparison);

// The tables that the terminal and the page share, each with at most `rows` rows.
std::vector<Section> sections_of(const Comparison& comparison, int rows);

std::string format_comparison(const Comparison& comparison);

}  // namespace podsim
