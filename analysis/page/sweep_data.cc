#include "analysis/page/sweep_data.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/summary/stored_notices.h"
#include "engine/base/notices.h"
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
  std::vector<std::string> codes = results.texts("warning_codes");
  const std::vector<std::string> texts = results.texts("warnings");
  codes.resize(texts.size());
  for (std::size_t point = 0; point < texts.size(); ++point) {
    const std::string lines = replace_all(texts[point], " | ", "\n");
    const std::vector<std::string_view> own = split(lines, '\n');
    std::vector<std::string_view> own_codes = split(codes[point], ' ');
    own_codes.resize(own.size());
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (own_codes[i].empty() && notice_of_uncoded(std::string(own[i])).level == Notices::Level::kNote) continue;
      if (!own[i].empty() && own_codes[i] != kDoesNotFit) ++counts[std::string(own[i])];  // The status shows that.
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
    if (array.type == Hdf5Reader::Array::Type::kText && !array.name.starts_with("warning") && array.name != "timeline")
      texts[array.name] = results.texts(array.name);
  }
  return {
      {"sweep", json_of(report)},      {"varied", results.varied()},          {"texts", std::move(texts)},
      {"numbers", std::move(numbers)}, {"warnings", sweep_warnings(results)}, {"scenario", results.file().scenario()}};
}

}  // namespace podsim
