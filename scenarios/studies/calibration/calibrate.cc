#include "scenarios/studies/calibration/calibrate.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "analysis/text/scalars.h"
#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/run/simulation.h"
#include "scenarios/setup/system.h"
#include "scenarios/studies/calibration/least_squares.h"

namespace podsim {
namespace {

using google::protobuf::FieldDescriptor;

// The constants are fitted by their logarithms. A share is expected within about a third of its start, a cost within
// a factor of three.
constexpr double kShareWidth = 0.3;
constexpr double kCostWidth = 1.1;

void set_constant(Calibration& constants, const FieldDescriptor& field, double value) {
  const double rounded = parse_number(fmt::format("{:.4g}", value));
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_INT64)
    return Calibration::GetReflection()->SetInt64(&constants, &field, std::llround(rounded));
  Calibration::GetReflection()->SetDouble(&constants, &field, rounded);
}

class Calibrator {
 public:
  explicit Calibrator(const std::filesystem::path& path)
      : document_(parse_document(decode_text(read_file(path, kLargestDocument)), path.string())) {
    read_message(document_, input_);
    for (int i = 0; i < input_.measurements_size(); ++i) add_scenario(i, path.parent_path());
    start_ = chip_.calibration();
    start_.MergeFrom(input_.start());
    for (int i = 0; i < Calibration::descriptor()->field_count(); ++i) {
      const FieldDescriptor* field = Calibration::descriptor()->field(i);
      const double value = parse_number(scalar_text(start_, *field));
      if (value == 0) continue;  // Stays off.
      const bool is_share = field->has_default_value();
      fields_.push_back(field);
      unknowns_.push_back({std::log(value), is_share ? kShareWidth : kCostWidth,
                           field->options().HasExtension(field::most) ? 0 : HUGE_VAL});
    }
  }

  Calibrated run(bool cross_validate) {
    RobustFit fit(unknowns_, [&](const Vector& x) {
      Vector errors(scenarios_.size());
      for (int i = 0; i < std::ssize(errors); ++i)
        errors[i] = std::log(predict(i, constants_at(x)) / input_.measurements(i).time());
      return errors;
    });
    CalibrationReport report;
    report.set_chip(chip_.name());
    *report.mutable_constants() = constants_at(fit.solve(weights_without("")));
    for (std::size_t j = 0; j < fields_.size(); ++j) {
      if (fit.matters(j)) report.add_fitted(std::string(fields_[j]->name()));
    }
    std::map<std::string, Calibration> held_out;
    for (int i = 0; i < input_.measurements_size(); ++i) {
      const std::string& group = input_.measurements(i).group();
      CalibrationReport::Row& row = *report.add_rows();
      row.set_group(group);
      row.set_measured_s(input_.measurements(i).time());
      row.set_before_s(predict(i, start_));
      row.set_after_s(predict(i, report.constants()));
      if (!cross_validate) continue;
      if (!held_out.contains(group)) held_out[group] = constants_at(fit.solve_again(weights_without(group)));
      row.set_held_out_s(predict(i, held_out[group]));
    }
    return {report, chip_file(report)};
  }

 private:
  void add_scenario(int index, const std::filesystem::path& folder) {
    const auto scenario_in = [&](const Document& value) {
      return value.kind == Document::Kind::kScalar
                 ? placed_in(value, [&] { return ScenarioFile::load(folder / value.text); })
                 : ScenarioFile(value, folder);
    };
    const Document& given = document_.nearest(fmt::format("measurements[{}].scenario", index));
    scenarios_.push_back(scenario_in(given));
    if (input_.measurements(index).has_minus())
      subtracted_.emplace(index, scenario_in(document_.nearest(fmt::format("measurements[{}].minus", index))));
    const Simulation simulation(scenarios_.back());
    const Chip& chip = simulation.pod().device.chip();
    if (simulation.pod().device.ideal())
      throw given.error("an ideal system has no constants to fit", "leave `ideal` out");
    if (index > 0 && chip.name() != chip_.name())
      throw given.error(fmt::format("this scenario is on {}, and the first on {}", chip.name(), chip_.name()),
                        "calibrate one chip at a time");
    if (index == 0) {
      chip_ = chip;
      is_built_in_ = !is_file_name(simulation.scenario().system().chip());
    }
    CalibrationInput::Measurement& measurement = *input_.mutable_measurements(index);
    if (measurement.group().empty())
      measurement.set_group(given.kind == Document::Kind::kScalar ? given.text
                                                                  : fmt::format("measurement {}", index + 1));
    if (predict(index, {}) <= measurement.overhead())
      throw given.error("this scenario takes no time", "give it work to do");
  }

  Calibration constants_at(const Vector& x) const {
    Calibration constants = start_;
    for (std::size_t j = 0; j < x.size(); ++j) set_constant(constants, *fields_[j], std::exp(x[j]));
    return constants;
  }

  double seconds_of(ScenarioFile file, const Calibration& constants) const {
    for (const FieldDescriptor* field : fields_) {
      file.set(fmt::format("system.override.{}", field->name()),
               {.kind = Document::Kind::kScalar, .text = quantity_text(constants, *field)});
    }
    return Simulation(file).run(false).summary.time_s();
  }

  double predict(int index, const Calibration& constants) const {
    const double less = subtracted_.contains(index) ? seconds_of(subtracted_.at(index), constants) : 0;
    return seconds_of(scenarios_[index], constants) - less + input_.measurements(index).overhead();
  }

  Vector weights_without(const std::string& left_out) const {
    std::map<std::string, int> sizes;
    for (const auto& measurement : input_.measurements()) ++sizes[measurement.group()];
    Vector weights;
    for (const auto& measurement : input_.measurements())
      weights.push_back(measurement.group() == left_out ? 0 : 1.0 / sizes[measurement.group()]);
    return weights;
  }

  std::string chip_file(const CalibrationReport& report) const {
    ChipFile file;
    Chip& figures = *file.mutable_figures();
    if (is_built_in_) {
      file.set_base(chip_.name());
    } else {
      figures = chip_;
    }
    *figures.mutable_calibration() = report.constants();
    Chip::Source& source = *figures.add_sources();
    *source.mutable_figures() = report.fitted();
    source.set_status(Chip::Source::FITTED);
    source.set_from(fmt::format("podsim calibrate, on {} measurements", report.rows_size()));
    return to_yaml(file);
  }

  Document document_;
  CalibrationInput input_;
  std::vector<ScenarioFile> scenarios_;
  std::map<int, ScenarioFile> subtracted_;
  Chip chip_;
  bool is_built_in_ = true;
  Calibration start_;
  std::vector<const FieldDescriptor*> fields_;
  std::vector<RobustFit::Unknown> unknowns_;
};

}  // namespace

Calibrated calibrate(const std::filesystem::path& path, bool cross_validate) {
  return Calibrator(path).run(cross_validate);
}

std::string format_calibration(const CalibrationReport& report) {
  std::vector<std::vector<std::string>> rows = {
      {"group", "measured", "before", "after", report.rows(0).has_held_out_s() ? "held out" : ""}};
  for (const CalibrationReport::Row& row : report.rows()) {
    const auto error = [&](double seconds) { return fmt::format("{:+.1f}%", 100 * (seconds / row.measured_s() - 1)); };
    rows.push_back({row.group(), format_seconds(row.measured_s()), error(row.before_s()), error(row.after_s()),
                    row.has_held_out_s() ? error(row.held_out_s()) : ""});
  }
  std::vector<std::vector<std::string>> constants;
  for (const std::string& name : report.fitted())
    constants.push_back({name, quantity_text(report.constants(), *Calibration::descriptor()->FindFieldByName(name))});
  return fmt::format("{}\nThe constants of {} that these measurements depend on:\n{}", format_table(rows, "lrrrr"),
                     report.chip(), format_table(constants, "", 2));
}

}  // namespace podsim
