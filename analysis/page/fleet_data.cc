#include "analysis/page/fleet_data.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "analysis/page/series.h"

namespace podsim {
namespace {

constexpr std::size_t kMostSeeds = 8;
constexpr std::size_t kMostFleetBins = 500;

// The curves of one wiring. Each has a line for the mean of all seeds, and then one for each of the first few.
class WiringCurves {
 public:
  WiringCurves(const Hdf5Reader& file, const std::string& group, double horizon_s)
      : file_(file), group_(group), bins_(file, group, horizon_s, kMostFleetBins), seeds_(bins_.columns("goodput")) {}

  const MergedBins& bins() const { return bins_; }
  std::size_t seeds() const { return seeds_; }
  std::size_t views() const { return 1 + std::min(seeds_, kMostSeeds); }

  std::vector<Line> in_each_bin(const std::string& name) const {
    check(name);
    return bins_.read(name, MergedBins::Merge::kMean, views(),
                      [&](std::size_t view, const double* row) { return in_view(view, row); });
  }

  // From the start to the end of each bin, weighted by wanted chip-time as the summary is. It ends at that figure.
  std::vector<Line> so_far(const std::string& name) const {
    const std::vector<double> shares = matrix(name);
    const std::vector<double> running = matrix("running_chips");
    const std::vector<double> waiting = matrix("waiting_chips");
    std::vector<Line> lines(views(), {"", std::vector<double>(bins_.count())});
    std::vector<double> got(seeds_);
    std::vector<double> wanted(seeds_);
    std::vector<double> ratios(seeds_);
    for (std::size_t i = 0; i < shares.size(); ++i) {
      const std::size_t seed = i % seeds_;
      got[seed] += shares[i] * (running[i] + waiting[i]);
      wanted[seed] += running[i] + waiting[i];
      ratios[seed] = wanted[seed] > 0 ? got[seed] / wanted[seed] : 1;
      for (std::size_t view = 0; seed + 1 == seeds_ && view < lines.size(); ++view)
        lines[view].values[bins_.merged_into(i / seeds_)] = in_view(view, ratios.data());
    }
    return lines;
  }

 private:
  void check(const std::string& name) const {
    if (bins_.columns(name) != seeds_) throw file_.damaged(group_ + "/" + name);
  }

  std::vector<double> matrix(const std::string& name) const {
    check(name);
    return file_.read<double>(group_ + "/" + name);
  }

  double in_view(std::size_t view, const double* row) const {
    return view == 0 ? std::reduce(row, row + seeds_) / static_cast<double>(seeds_) : row[view - 1];
  }

  const Hdf5Reader& file_;
  std::string group_;
  MergedBins bins_;
  std::size_t seeds_;
};

}  // namespace

Json fleet_data(const Hdf5Reader& file, double horizon_s) {
  const WiringCurves optical(file, "optical", horizon_s);
  const WiringCurves fixed(file, "fixed", horizon_s);
  if (fixed.seeds() != optical.seeds()) throw file.damaged("fixed");
  std::vector<Json> views(optical.views());
  const auto add = [&](const std::string& key, const std::vector<Line>& switched, const std::vector<Line>& wired) {
    for (std::size_t view = 0; view < views.size(); ++view)
      views[view][key] = optical.bins().data({{"optical", switched[view].values}, {"fixed", wired[view].values}});
  };
  for (const char* name : {"goodput", "availability", "healthy_chips", "running_chips", "waiting_chips"})
    add(name, optical.in_each_bin(name), fixed.in_each_bin(name));
  for (const std::string name : {"goodput", "availability"})
    add(name + "_so_far", optical.so_far(name), fixed.so_far(name));
  return {{"seeds", optical.seeds()}, {"views", views}};
}

}  // namespace podsim
