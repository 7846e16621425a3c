#include "analysis/summary/fleet_results.h"

#include "analysis/storage/hdf5_writer.h"
#include "analysis/text/json.h"

namespace podsim {
namespace {

void add_wiring(Hdf5Writer& file, const std::string& group, const std::vector<PodLife>& lives, double horizon) {
  const std::size_t bins = lives.front().kept.size();
  const double width = horizon / static_cast<double>(bins);
  file.add_group(group);
  file.set_attribute(group, "bin_s", width);
  file.add_time_dimension(group + "/time", bins, 0, width);
  file.add_dimension(group + "/seed", lives.size());
  const auto series = [&](const char* name, const char* meaning, auto value) {
    file.add_matrix<float>(
        group + "/" + name, group + "/time", group + "/seed", {"1", meaning},
        [&](std::size_t bin, std::size_t seed) { return static_cast<float>(value(lives[seed], bin)); });
  };
  const auto of_wanted = [](double part, double wanted) { return wanted > 0 ? part / wanted : 1; };
  series("healthy_chips", "mean chips in healthy cubes",
         [&](const PodLife& life, std::size_t bin) { return life.healthy[bin] / width; });
  series("running_chips", "mean chips that jobs hold",
         [&](const PodLife& life, std::size_t bin) { return life.held[bin] / width; });
  series("waiting_chips", "mean chips that jobs wait for",
         [&](const PodLife& life, std::size_t bin) { return (life.wanted[bin] - life.held[bin]) / width; });
  series("availability", "held over wanted chip-time",
         [&](const PodLife& life, std::size_t bin) { return of_wanted(life.held[bin], life.wanted[bin]); });
  series("goodput", "work, less what failures take back, over wanted chip-time",
         [&](const PodLife& life, std::size_t bin) { return of_wanted(life.kept[bin], life.wanted[bin]); });
}

}  // namespace

Spool build_fleet_file(const FleetOutcome& outcome, const Summary& summary, const std::string& scenario) {
  Hdf5Writer file(kFleetFormat);
  file.add_text("scenario", scenario);
  file.add_text("summary", to_json(summary));
  add_wiring(file, "optical", outcome.optical, summary.time_s());
  add_wiring(file, "fixed", outcome.fixed, summary.time_s());
  return file.finish();
}

}  // namespace podsim
