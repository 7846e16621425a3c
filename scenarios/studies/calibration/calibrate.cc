#include "scenarios/studies/calibration/calibrate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>

#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/studies/calibration/constants.h"
#include "scenarios/studies/parallel.h"

namespace podsim {
namespace {

using Digits = FreeConstants::Digits;

double log_ratio(double predicted_s, double measured_s) {
  constexpr double kLeastRatio = 1e-9;  // With `minus`, a prediction can be zero or less, and has no logarithm.
  return std::log(std::max(predicted_s / measured_s, kLeastRatio));
}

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
  const auto error = [&](int i, const std::vector<double>& x) {
    return log_ratio(measurements.predicted_s(i, unknowns.at(x, Digits::kAll)), measurements.measured_s(i));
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

double mean_error(const Measurements& measurements, const CalibrationReport& report,
                  double (CalibrationReport::Row::*predicted_s)() const) {
  const std::vector<double> weights = weights_without(measurements, std::nullopt);
  double sum = 0;
  for (int i = 0; i < report.rows_size(); ++i)
    sum += weights[i] * std::abs((report.rows(i).*predicted_s)() / report.rows(i).measured_s() - 1);
  return sum / std::accumulate(weights.begin(), weights.end(), 0.0);
}

// Attributes each run's residual error to its parts, in proportion to their shares of its time.
void add_fit_errors(const Measurements& measurements, const CalibrationReport& report, int threads,
                    Chip::Source& source) {
  constexpr double kSpreadPerMeanError =
      1.606;  // Of normal errors, 80% lie within 1.2816 deviations, and the mean is 0.7979.
  constexpr double kLeastGroups = 0.01;
  struct Run {
    double measured_s = 0;
    double after_s = 0;
    double weight = 0;
    PartShares parts{};
  };
  const std::vector<double> weights = weights_without(measurements, std::nullopt);
  std::vector<Run> runs(measurements.entry(measurements.size() - 1) + 1);
  for (int i = 0; i < measurements.size(); ++i) {
    Run& run = runs[measurements.entry(i)];
    run.measured_s += report.rows(i).measured_s();
    run.after_s += report.rows(i).after_s();
    run.weight += weights[i];
  }
  parallel_for(static_cast<int>(runs.size()), threads,
               [&](int i) { runs[i].parts = measurements.parts_of_entry(i, report.constants()); });

  // Corrects for the degrees of freedom that the fit has used, one for each fitted constant.
  const double optimism =
      std::sqrt(report.rows_size() / std::max(1.0, 1.0 * report.rows_size() - report.fitted_size()));
  for (int part = 0; part < FitError::Part_ARRAYSIZE; ++part) {
    double groups = 0;
    double errors = 0;
    for (const Run& run : runs) {
      groups += run.weight * run.parts[part];
      errors += run.weight * run.parts[part] * std::abs(log_ratio(run.after_s, run.measured_s));
    }
    if (groups < kLeastGroups) continue;
    FitError& error = *source.add_errors();
    error.set_part(static_cast<FitError::Part>(part));
    error.set_groups(std::round(100 * groups) / 100);
    error.set_spread(std::min(100.0, std::round(1000 * kSpreadPerMeanError * optimism * errors / groups) / 1000));
  }
}

// The file that the scenarios name, with the constants that were fitted or given another start.
std::string chip_file(const Measurements& measurements, const CalibrationReport& report, int threads) {
  ChipFile file = measurements.chip_file();
  Chip& figures = *file.mutable_figures();
  Calibration changed = report.constants();
  for (int i = 0; i < Calibration::descriptor()->field_count(); ++i) {
    const auto& field = *Calibration::descriptor()->field(i);
    if (std::ranges::count(report.fitted(), field.name()) == 0 &&
        number_in(changed, field) == number_in(measurements.chip().calibration(), field))
      Calibration::GetReflection()->ClearField(&changed, &field);
  }
  // A fitted `ici_efficiency` is valid only with the `collective_copy` that the fit assumed.
  if (changed.has_ici_efficiency()) changed.set_collective_copy(report.constants().collective_copy());
  figures.mutable_calibration()->MergeFrom(changed);
  Chip::Source& source = *figures.add_sources();
  *source.mutable_figures() = report.fitted();
  source.set_status(Chip::Source::FITTED);
  source.set_from(fmt::format("podsim calibrate, on {}", format_count(report.rows_size(), "measurement")));
  add_fit_errors(measurements, report, threads, source);
  return to_yaml(file);
}

}  // namespace

Calibrated calibrate(const Measurements& measurements, bool cross_validate, int threads, const Progress& progress) {
  const FreeConstants unknowns(measurements.start(), measurements.kept());
  const FitResult fit = fit_without(measurements, unknowns, std::nullopt, threads);
  CalibrationReport report = report_of(measurements, unknowns, fit, threads);
  report.set_error_before(mean_error(measurements, report, &CalibrationReport::Row::before_s));
  report.set_error_after(mean_error(measurements, report, &CalibrationReport::Row::after_s));
  if (cross_validate) {
    predict_held_out(measurements, unknowns, threads, progress, report);
    report.set_error_held_out(mean_error(measurements, report, &CalibrationReport::Row::held_out_s));
  }
  return {report, chip_file(measurements, report, threads)};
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
  const auto percent = [](double error) { return fmt::format("{:.1f}%", 100 * error); };
  rows.push_back({"mean error", "", percent(report.error_before()), percent(report.error_after()),
                  report.has_error_held_out() ? percent(report.error_held_out()) : ""});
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
