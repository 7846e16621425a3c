#include "analysis/report/sweep_results.h"

#include <algorithm>
#include <cmath>

#include "analysis/summary/memory.h"
#include "engine/base/text.h"

namespace podsim {

SweepResults::SweepResults(const Hdf5Reader& file) : file_(file), status_(file.read<std::string>("status")) {
  const double varied = file.attribute("", "varied_columns");
  for (const Hdf5Reader::Array& array : file.arrays()) {
    if (array.name == "point" || static_cast<double>(varied_.size()) >= varied) continue;
    varied_.push_back(array.name);
    if (texts(array.name).size() != points()) throw file.damaged(array.name);
  }
}

template <typename T>
std::vector<T> SweepResults::column(const std::string& name, bool is_text) const {
  for (const Hdf5Reader::Array& array : file_.arrays()) {
    if (array.path() != name || (array.type == Hdf5Reader::Array::Type::kText) != is_text) continue;
    if (array.sides != std::vector{points()}) throw file_.damaged(name);
    return file_.read<T>(name);
  }
  return {};
}

template std::vector<double> SweepResults::column(const std::string&, bool) const;
template std::vector<std::string> SweepResults::column(const std::string&, bool) const;

SweepResults::Prices SweepResults::prices() const {
  Prices prices = stated_prices();
  std::replace(prices.dollars.begin(), prices.dollars.end(), 0.0, std::nan(""));  // The chip has no known price.
  return prices;
}

SweepResults::Prices SweepResults::stated_prices() const {
  struct Work {
    const char* per;
    const char* rate;
    const char* cost;
    double amount;
  };
  for (const Work& work : {Work{"a million tokens", "tokens_per_s", "cost_usd_per_million_tokens", 1e6},
                           Work{"an image", "images_per_s", "cost_usd_per_image", 1}}) {
    Prices prices{work.per, numbers(work.rate), numbers(work.cost)};
    for (double& seconds : prices.seconds) seconds = work.amount / seconds;
    if (!prices.seconds.empty() && !prices.dollars.empty()) return prices;
  }
  Prices prices{"a run", numbers("time_s"), numbers("cost_usd")};
  prices.seconds.resize(points(), NAN);
  prices.dollars.resize(points(), NAN);

  // Every fleet runs for its horizon, so fleets differ only in the work that they get done.
  const std::vector<double> in_use = numbers("fleet.optical.utilization.mean");
  const std::vector<double> chips = numbers("chips");
  if (in_use.empty() || chips.empty()) return prices;
  prices.per = "a million chip-hours of useful work";
  for (std::size_t point = 0; point < points(); ++point) {
    const double horizons = 1e6 * 3600 / (in_use[point] * chips[point] * prices.seconds[point]);
    prices.seconds[point] *= horizons;
    prices.dollars[point] *= horizons;
  }
  return prices;
}

SweepReport SweepResults::report() const {
  const Prices price = prices();
  const std::vector<std::string> meets_target = texts("serving.meets_target");
  const std::vector<std::string> fit = texts("fit");
  int misses = 0;
  std::vector<std::tuple<double, double, int>> by_time;
  for (int point = 0; point < std::ssize(status_); ++point) {
    if (!is_ok(point)) continue;
    if (!meets_target.empty() && meets_target[point] == "false") {
      ++misses;
    } else if (std::isfinite(price.seconds[point] + price.dollars[point])) {
      by_time.emplace_back(price.seconds[point], price.dollars[point], point);
    }
  }
  std::sort(by_time.begin(), by_time.end());
  std::vector<std::vector<std::string>> values(varied_.size());
  std::transform(varied_.begin(), varied_.end(), values.begin(), [&](const std::string& name) { return texts(name); });

  SweepReport report;
  report.set_points(static_cast<int>(points()));
  report.set_points_ok(static_cast<int>(std::count(status_.begin(), status_.end(), "ok")));
  if (misses > 0) report.set_points_missing_target(misses);
  report.set_per(price.per);
  for (const auto& [seconds, dollars, point] : by_time) {
    if (!report.frontier().empty() && dollars >= report.frontier().rbegin()->cost_usd()) continue;
    std::vector<std::string> choices(varied_.size());
    for (std::size_t i = 0; i < choices.size(); ++i)
      choices[i] = varied_[i].substr(varied_[i].rfind('.') + 1) + " " + values[i][point];
    SweepReport::Point& row = *report.add_frontier();
    row.set_point(point);
    row.set_choices(join(choices) + (!fit.empty() && fit[point] == kMarginal ? " (marginal)" : ""));
    row.set_time_s(seconds);
    row.set_cost_usd(dollars);
  }
  return report;
}

}  // namespace podsim
