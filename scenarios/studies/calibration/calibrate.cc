#include "scenarios/studies/calibration/calibrate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <optional>

#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/studies/calibration/constants.h"
#include "scenarios/studies/parallel.h"

namespace podsim {
namespace {

using Digits = FreeConstants::Digits;

// Each group counts once, however many measurements it has.
std::vector<double> weights_without(const Measurements& measurements, const std::optional<std::string>& left_out) {
  std::map<std::string, double> sizes;
  for (int i = 0; i < measurements.size(); ++i) sizes[measurements.group(i)] += measurements.share(i);
  std::vector<double> weights(measurements.size());
  for (int i = 0; i < measurements.size(); ++i)
    weights[i] = measurements.group(i) == left_out ? 0 : measurements.share(i) / sizes[measurements.group(i)];
  return weights;
}

// Every fit begins at the start and never evaluates the group that it leaves out, so that group cannot leak into it.
FitResult fit_without(const Measurements& measurements, const FreeConstants& unknowns,
                      const std::optional<std::string>& left_out, int threads) {
  constexpr double kLeastRatio = 1e-9;  // With `minus`, a prediction can be zero or less, and has no logarithm.
  const auto error = [&](int i, const std::vector<double>& x) {
    const double predicted_s = measurements.predicted_s(i, unknowns.at(x, Digits::kAll));
    return std::log(std::max(predicted_s / measurements.measured_s(i), kLeastRatio));
  };
  return robust_fit({unknowns.parameters(), weights_without(measurements, left_out), error}, threads);
}

CalibrationReport report_of(const Measurements& measurements, const FreeConstants& unknowns, const FitResult& fit,
                            int threads) {
  CalibrationReport report;
  report.set_chip(measurements.chip().name());
  *report.mutable_constants() = unknowns.at(fit.x, Digits::kFour);
  for (std::size_t j = 0; j < fit.x.size(); ++j) {
    if (!fit.is_fitted[j]) continue;
    report.add_fitted(std::string(unknowns.fields()[j]->name()));
    report.add_uncertainties(std::sqrt(fit.covariance[j][j]));
  }
  for (int i = 0; i < measurements.size(); ++i) report.add_rows()->set_group(measurements.group(i));
  parallel_for(measurements.size(), threads, [&](int i) {
    CalibrationReport::Row& row = *report.mutable_rows(i);
    if (!measurements.op(i).empty()) row.set_op(measurements.op(i));
    row.set_measured_s(measurements.measured_s(i));
    row.set_before_s(measurements.predicted_s(i, measurements.start()));
    row.set_after_s(measurements.predicted_s(i, report.constants()));
  });
  return report;
}

void predict_held_out(const Measurements& measurements, const FreeConstants& unknowns, int threads,
                      const Progress& progress, CalibrationReport& report) {
  std::vector<std::string> groups;
  for (int i = 0; i < measurements.size(); ++i) {
    if (std::ranges::find(groups, measurements.group(i)) == groups.end()) groups.push_back(measurements.group(i));
  }
  const int folds = static_cast<int>(groups.size());
  std::mutex mutex;
  int done = 0;
  parallel_for(folds, threads, [&](int fold) {
    const FitResult fit = fit_without(measurements, unknowns, groups[fold], std::max(1, threads / folds));
    const Calibration constants = unknowns.at(fit.x, Digits::kFour);
    for (int i = 0; i < measurements.size(); ++i) {
      if (measurements.group(i) == groups[fold])
        report.mutable_rows(i)->set_held_out_s(measurements.predicted_s(i, constants));
    }
    const std::lock_guard lock(mutex);
    if (progress) progress((++done + 1.0) / (folds + 1));
  });
}

std::string chip_file(const Measurements& measurements, const CalibrationReport& report) {
  ChipFile file;
  Chip& figures = *file.mutable_figures();
  if (measurements.is_chip_built_in()) {
    file.set_base(measurements.chip().name());
  } else {
    figures = measurements.chip();
  }
  *figures.mutable_calibration() = report.constants();
  Chip::Source& source = *figures.add_sources();
  *source.mutable_figures() = report.fitted();
  source.set_status(Chip::Source::FITTED);
  source.set_from(fmt::format("podsim calibrate, on {} measurements", report.rows_size()));
  return to_yaml(file);
}

}  // namespace

Calibrated calibrate(const Measurements& measurements, bool cross_validate, int threads, const Progress& progress) {
  const FreeConstants unknowns(measurements.start(), measurements.kept());
  const FitResult fit = fit_without(measurements, unknowns, std::nullopt, threads);
  CalibrationReport report = report_of(measurements, unknowns, fit, threads);
  if (cross_validate) predict_held_out(measurements, unknowns, threads, progress, report);
  return {report, chip_file(measurements, report)};
}

std::string format_calibration(const CalibrationReport& report) {
  std::vector<std::vector<std::string>> rows = {
      {"group", "measured", "before", "after", report.rows(0).has_held_out_s() ? "held out" : ""}};
  for (const CalibrationReport::Row& row : report.rows()) {
    const auto error = [&](double seconds) { return fmt::format("{:+.1f}%", 100 * (seconds / row.measured_s() - 1)); };
    rows.push_back({row.has_op() ? fmt::format("{}: {:.48}", row.group(), printable(row.op())) : row.group(),
                    format_seconds(row.measured_s()), error(row.before_s()), error(row.after_s()),
                    row.has_held_out_s() ? error(row.held_out_s()) : ""});
  }
  std::vector<std::vector<std::string>> constants;
  for (int i = 0; i < report.fitted_size(); ++i) {
    const auto& field = *Calibration::descriptor()->FindFieldByName(report.fitted(i));
    constants.push_back({report.fitted(i), quantity_text(report.constants(), field),
                         fmt::format("+/- {:.0f}%", 100 * report.uncertainties(i))});
  }
  return fmt::format("{}\nThe constants of {} that these measurements pin down:\n{}", format_table(rows, "lrrrr"),
                     report.chip(), format_table(constants, "", 2));
}

}  // namespace podsim
