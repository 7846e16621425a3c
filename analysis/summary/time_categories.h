#pragma once

#include <array>
#include <string_view>

#include "analysis/summary/summary.pb.h"
#include "models/pod/result/time_category.h"

namespace podsim {

// How a category of time is named and drawn, wherever it is shown.
struct TimeCategoryStyle {
  std::string_view key;         // In `bound_by`; with "_s", its field of the breakdown.
  std::string_view resource;    // What a run is bound by, in a summary.
  std::string_view part;        // In a report. Categories that share a name are shown as one.
  std::string_view bottleneck;  // In a report's sentence.
  std::string_view op_bound;    // What bounds the ops that take this time; empty if no op does.
  std::string_view colour;
  bool is_exposed_communication = false;
};

// In the order of TimeCategory.
inline constexpr std::array<TimeCategoryStyle, kTimeCategories> kTimeCategoryStyles = {{
    {"matrix", "the matrix units", "matrix", "the matrix units", "matrix", "#3b74c4"},
    {"vector", "the vector unit", "vector", "the vector unit", "vector", "#56b4a0"},
    {"dma", "issuing DMAs and look-ups", "DMA issue", "issuing a DMA or a look-up for each row or tile", "dma",
     "#d9683a"},
    {"memory", "HBM bandwidth", "memory", "HBM bandwidth", "memory", "#e5a33b"},
    {"on_chip", "moving data within the core", "on-chip moves", "moving data within the core", "on_chip", "#2f8fa8"},
    {"overhead", "kernels' fixed costs", "overhead", "the fixed costs of kernels", "overhead", "#667085"},
    {"delay", "fixed delays", "delay", "fixed delays", "delay", "#98a2b3"},
    {"ici", "ICI links", "exposed ICI", "ICI traffic that no compute hides", "network", "#cf5b7c", true},
    {"dcn", "the data-centre network", "exposed DCN", "DCN traffic that no compute hides", "network", "#8a5cc2", true},
    {"host", "PCIe", "host", "PCIe traffic to and from the host", "network", "#9c7a54", true},
    {"reconfiguration", "the optical switches", "reconfiguration", "reconfiguring the optical switches",
     "reconfiguration", "#7a9a3c"},
    {"peers", "waiting for other devices", "waiting for others", "waiting for other devices", "", "#c5ccd6", true},
    {"idle", "", "waiting for others", "waiting for other devices", "", "#c5ccd6"},
}};

// A report shows the time that no op takes in this way, if the run is a pipeline.
inline constexpr TimeCategoryStyle kPipelineBubble = {
    .part = "pipeline bubble", .bottleneck = "the pipeline's bubble", .colour = kTimeCategoryStyles.back().colour};

constexpr const TimeCategoryStyle& style_of(TimeCategory category) {
  return kTimeCategoryStyles[static_cast<int>(category)];
}

// The style of a report's part, by its name.
const TimeCategoryStyle& style_of_part(std::string_view part);

double seconds_in(const Summary::Breakdown& breakdown, const TimeCategoryStyle& category);
void set_seconds_in(Summary::Breakdown& breakdown, const TimeCategoryStyle& category, double seconds);

}  // namespace podsim
