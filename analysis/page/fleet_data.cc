#include "analysis/page/fleet_data.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "analysis/page/series.h"

namespace podsim {

Json fleet_data(const Hdf5Reader& file, double horizon_s) {
  constexpr std::size_t kMostSeeds = 8;
  constexpr std::size_t kMostBins = 500;
  const MergedBins optical(file, "optical", horizon_s, kMostBins);
  const MergedBins fixed(file, "fixed", horizon_s, kMostBins);
  const std::size_t seeds = optical.columns("goodput");
  std::vector<Json> views(1 + std::min(seeds, kMostSeeds));
  for (const char* name : {"goodput", "availability", "healthy_chips", "running_chips", "waiting_chips"}) {
    const auto read = [&](const MergedBins& bins) {
      if (bins.columns(name) != seeds) throw file.damaged(name);
      return bins.read(name, MergedBins::Merge::kMean, views.size(), [&](std::size_t view, const double* row) {
        return view == 0 ? std::reduce(row, row + seeds) / static_cast<double>(seeds) : row[view - 1];
      });
    };
    const std::vector<Line> with_switches = read(optical);
    const std::vector<Line> without = read(fixed);
    for (std::size_t view = 0; view < views.size(); ++view)
      views[view][name] = optical.data({{"optical", with_switches[view].values}, {"fixed", without[view].values}});
  }
  return {{"seeds", seeds}, {"views", views}};
}

}  // namespace podsim
