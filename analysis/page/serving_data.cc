#include "analysis/page/serving_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "analysis/page/series.h"
#include "analysis/storage/stored_table.h"

namespace podsim {
namespace {

using Values = std::vector<double>;

constexpr std::size_t kMostReplicaLines = 6;

class RequestData {
 public:
  RequestData(const Hdf5Reader& file, double run_s)
      : table_(file, "requests", "request_id"),
        bins_(std::clamp<std::size_t>(table_.size() / kRequestsInBin, kFewestBins, kMostBins)),
        bin_s_(std::max(run_s, 1e-12) / static_cast<double>(bins_)),
        arrivals_(seconds("arrival_ps")),
        firsts_(seconds("first_token_ps")),
        lasts_(seconds("last_token_ps")) {}

  Json json() const {
    const Values tokens = table_.amounts("output_tokens");
    Values first_token(tokens.size());
    Values per_token(tokens.size());
    Values token_rates(tokens.size());
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      first_token[i] = firsts_[i] - arrivals_[i];
      token_rates[i] = lasts_[i] > firsts_[i] ? (tokens[i] - 1) / (lasts_[i] - firsts_[i]) : 0;
      per_token[i] = token_rates[i] > 0 ? 1 / token_rates[i] : NAN;
    }
    Values output = mean_level(firsts_, lasts_, token_rates);
    std::ranges::transform(output, rate_of(firsts_), output.begin(), std::plus());
    const Values ones(tokens.size(), 1);
    Json latencies = {{"first_token", latency(first_token)}, {"per_token", latency(per_token)}};
    if (table_.has("longest_gap_ps")) latencies["token_gap"] = latency(seconds("longest_gap_ps"));
    return {{"rates", series({{"arriving", rate_of(arrivals_)}, {"finishing", rate_of(lasts_)}})},
            {"tokens", series({{"", output}})},
            {"awaitingFirstToken", series({{"", mean_level(arrivals_, firsts_, ones)}})},
            {"decoding", series({{"", mean_level(firsts_, lasts_, ones)}})},
            {"latencies", std::move(latencies)}};
  }

 private:
  static constexpr std::size_t kRequestsInBin = 50;
  static constexpr std::size_t kFewestBins = 20;
  static constexpr std::size_t kMostBins = 400;

  Values seconds(const char* column) const {
    Values values = table_.amounts(column);
    for (double& value : values) value *= 1e-12;
    return values;
  }

  std::size_t bin_at(double time) const {
    return static_cast<std::size_t>(std::min(time / bin_s_, static_cast<double>(bins_ - 1)));
  }
  Json series(const std::vector<Line>& lines) const { return series_data(0, bin_s_, lines); }

  Values rate_of(const Values& times) const {
    Values rates(bins_);
    for (const double time : times) rates[bin_at(time)] += 1 / bin_s_;
    return rates;
  }

  // Each request adds its height from its start to its end. That is a step up and a step down, each of which changes
  // a part of its own bin and all of the later ones.
  Values mean_level(const Values& starts, const Values& ends, const Values& heights) const {
    Values changes(bins_ + 1);
    const auto step = [&](double time, double height) {
      const std::size_t bin = bin_at(time);
      const double before = time / bin_s_ - static_cast<double>(bin);
      changes[bin] += height * (1 - before);
      changes[bin + 1] += height * before;
    };
    for (std::size_t i = 0; i < starts.size(); ++i) {
      step(starts[i], heights[i]);
      step(ends[i], -heights[i]);
    }
    Values levels(bins_);
    std::partial_sum(changes.begin(), changes.end() - 1, levels.begin());
    for (double& level : levels) level = level < 1e-6 ? 0 : level;  // What rounding leaves of nothing.
    return levels;
  }

  // Over time, by when the requests arrived; and the whole distribution.
  Json latency(Values values) const {
    std::vector<Values> by_bin(bins_);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!std::isnan(values[i])) by_bin[bin_at(arrivals_[i])].push_back(values[i]);
    }
    std::vector<Line> lines = {{"median", {}}, {"slowest", {}}};
    for (Values& own : by_bin) {
      std::ranges::sort(own);
      lines[0].values.push_back(value_at_share(own, 0.5));
      lines[1].values.push_back(value_at_share(own, 1));
    }
    std::erase_if(values, [](double value) { return std::isnan(value); });
    return {{"overTime", series(lines)}, {"percentiles", percentiles_data(std::move(values))}};
  }

  StoredTable table_;
  std::size_t bins_;
  double bin_s_;
  Values arrivals_;
  Values firsts_;
  Values lasts_;
};

Json replica_levels(const MergedBins& bins, const std::string& name) {
  const std::size_t replicas = bins.columns(name);
  const bool is_each = replicas <= kMostReplicaLines;
  std::vector<Line> lines =
      bins.read(name, MergedBins::Merge::kPeak, is_each ? replicas : 2, [&](std::size_t line, const double* row) {
        if (is_each) return row[line];
        return line == 0 ? std::reduce(row, row + replicas) / static_cast<double>(replicas)
                         : *std::max_element(row, row + replicas);
      });
  for (std::size_t i = 0; i < lines.size() && replicas > 1; ++i)
    lines[i].name = is_each ? fmt::format("replica {}", i) : i == 0 ? "mean replica" : "fullest replica";
  return bins.data(lines);
}

Json usage_data(const Hdf5Reader& file, double run_s) {
  constexpr std::size_t kMostBins = 500;
  const MergedBins bins(file, "usage", run_s, kMostBins);
  const Values devices = StoredTable(file, "usage", "device_row").amounts("device_count");
  const auto summed = [&](const std::string& name, double scale) {
    if (bins.columns(name) != devices.size()) throw file.damaged("usage/" + name);
    return bins.data(bins.read(name, MergedBins::Merge::kMean, 1, [&](std::size_t /*line*/, const double* row) {
      return scale * std::inner_product(devices.begin(), devices.end(), row, 0.0);
    }));
  };
  const double each = 1 / std::reduce(devices.begin(), devices.end());
  return {{"waiting", replica_levels(bins, "waiting")},        {"running", replica_levels(bins, "running")},
          {"cacheBytes", replica_levels(bins, "cache_bytes")}, {"mxu", summed("mxu", each)},
          {"hbmBandwidth", summed("hbm_bandwidth", each)},     {"power", summed("power", 1)}};
}

Json target_data(const Hdf5Reader& file) {
  Json target = Json::object();
  if (!file.has("target/limit_id")) return target;
  const StoredTable table(file, "target", "limit_id");
  const std::vector<std::string> names = table.texts("name");
  const Values limits = table.amounts("limit_s");
  for (std::size_t i = 0; i < names.size(); ++i) target[names[i]] = limits[i];
  return target;
}

}  // namespace

Json serving_data(const Hdf5Reader& file, double run_s) {
  return {{"requests", RequestData(file, run_s).json()},
          {"usage", file.has("usage/time") ? usage_data(file, run_s) : Json()},
          {"target", target_data(file)}};
}

}  // namespace podsim
