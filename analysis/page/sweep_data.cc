#include "analysis/page/sweep_data.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr std::array kSweepNumbers = {"chips",
                                      "baseline_point",
                                      "time_s",
                                      "time_low_s",
                                      "time_high_s",
                                      "total_time_s",
                                      "total_cost_usd",
                                      "tokens_per_s",
                                      "images_per_s",
                                      "examples_per_s",
                                      "mfu",
                                      "scaling_efficiency",
                                      "hbm_peak_bytes",
                                      "hbm_capacity_bytes",
                                      "fleet.optical.goodput.mean",
                                      "fleet.fixed.goodput.mean",
                                      "fleet.optical.availability.mean",
                                      "fleet.fixed.availability.mean",
                                      "serving.first_token.p99_s",
                                      "serving.per_token.p99_s",
                                      "serving.token_gap.p99_s",
                                      "serving.max_requests_per_s",
                                      "flows.completion.p99_s"};

// Each with the number of points that give it, the most common first.
Json sweep_warnings(const SweepResults& results) {
  constexpr std::size_t kMostWarnings = 200;
  std::map<std::string, int> counts;
  for (const std::string& cell : results.texts("warnings")) {
    const std::string lines = replace_all(cell, " | ", "\n");
    for (const std::string_view warning : split(lines, '\n')) {
      if (!warning.empty() && !warning.starts_with("DOES NOT FIT")) ++counts[std::string(warning)];
    }
  }
  std::vector<std::pair<std::string, int>> warnings(counts.begin(), counts.end());
  std::ranges::stable_sort(warnings, std::greater(), [](const auto& warning) { return warning.second; });
  warnings.resize(std::min(warnings.size(), kMostWarnings));
  return warnings;
}

}  // namespace

Json sweep_data(const SweepResults& results, const SweepReport& report) {
  Json numbers;
  for (const char* name : kSweepNumbers) numbers[name] = json_numbers(results.numbers(name), 6);
  const SweepResults::Prices prices = results.prices();
  numbers["seconds"] = json_numbers(prices.seconds, 6);
  numbers["dollars"] = json_numbers(prices.dollars, 6);

  Json texts;  // All, so that the page shows whatever a point chose for itself, such as its mesh.
  for (const Hdf5Reader::Array& array : results.file().arrays()) {
    if (array.type == Hdf5Reader::Array::Type::kText && array.name != "warnings" && array.name != "timeline")
      texts[array.name] = results.texts(array.name);
  }
  return {{"sweep", json_of(report)},
          {"varied", results.varied()},
          {"texts", std::move(texts)},
          {"numbers", std::move(numbers)},
          {"warnings", sweep_warnings(results)},
          {"scenario", results.file().scenario_attribute()}};
}

}  // namespace podsim
