#include "scenarios/studies/calibration/measurements.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/profiles/readers.h"
#include "engine/base/text.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/upgrade.h"
#include "scenarios/run/simulation.h"
#include "scenarios/setup/system.h"
#include "scenarios/studies/parallel.h"

namespace podsim {
namespace {

ScenarioDraft with_constants(ScenarioDraft draft, const Calibration& constants) {
  draft.values().mutable_system()->mutable_override()->mutable_calibration()->MergeFrom(constants);
  return draft;
}

double simulated_s(const ScenarioDraft& draft, const Calibration& constants) {
  return Simulation(with_constants(draft, constants)).run(false).summary.time_s();
}

Document read_measurements(const std::filesystem::path& path) {
  refuse_profile(path);
  Document document = parse_document(decode_text(read_file(path, kLargestDocument), path.string()), path.string());
  const Document* workload = document.find("workload");
  if (workload == nullptr) return document;
  const std::string name = yaml_scalar(path.filename().string());
  if (workload->find("profile") == nullptr) {
    throw document.error("this is a scenario, and has no measured time",
                         fmt::format("list it in a file with `measurements: [{{scenario: {}, time: 1.5 s}}]`", name));
  }
  // A scenario of a profile is a measurement by itself.
  return parse_argument(fmt::format("measurements:\n- scenario: {}", name), path.string());
}

}  // namespace

Measurements::Measurements(const std::filesystem::path& path, int threads, const std::optional<std::string>& text)
    : document_(text ? parse_document(*text, path.string()) : read_measurements(path)) {
  inputs_->add(path);
  upgrade(document_, *CalibrationInput::descriptor(), notices_);
  read_message(document_, input_);
  check_kept_names();
  const auto cache = std::make_shared<InputCache>();
  const auto scenario_in = [&](const Document& value) {
    ScenarioDraft draft(value.kind == Document::Kind::kScalar
                            ? placed_in(value, [&] { return ScenarioFile::load(path.parent_path() / value.text); })
                            : ScenarioFile(value, path.parent_path()));
    if (value.kind == Document::Kind::kScalar) inputs_->add(path.parent_path() / value.text);
    draft.share_inputs(cache);
    draft.log_inputs_in(inputs_);
    return draft;
  };
  for (int i = 0; i < input_.measurements_size(); ++i) {
    CalibrationInput::Measurement& measurement = *input_.mutable_measurements(i);
    const Document& given = written(i, "scenario");
    runs_.push_back({scenario_in(given)});
    if (measurement.has_minus()) runs_.back().minus = scenario_in(written(i, "minus"));
    if (measurement.group().empty())
      measurement.set_group(given.kind == Document::Kind::kScalar ? given.text : fmt::format("measurement {}", i + 1));
    add_rows(i);
  }
  choose_chip(threads);
  start_.MergeFrom(input_.start());
  parallel_for(size(), threads, [&](int i) {
    if (predicted_s(i, start_) <= input_.measurements(rows_[i].entry).overhead())
      throw written(rows_[i].entry, "scenario").error("this scenario takes no time", "give it work to do");
  });
}

void Measurements::add_rows(int entry) {
  const CalibrationInput::Measurement& measurement = input_.measurements(entry);
  Runs& runs = runs_[entry];
  if (!runs.scenario.values().workload().has_profile()) {
    if (!measurement.has_time())
      throw written(entry, "time").error("`time` is missing", "give the time that was measured");
    return rows_.push_back({entry, measurement.time()});
  }
  if (measurement.has_time() || measurement.has_overhead() || measurement.has_minus())
    throw written(entry, "time").error("a profile has times of its own", "leave out `time`, `overhead` and `minus`");
  runs.profile = std::make_unique<ProfileRows>(runs.scenario);
  const std::vector<ProfileRows::Row>& ops = runs.profile->rows();
  if (ops.empty())
    throw written(entry, "scenario").error("no op of this profile can be predicted", "see `podsim compare`");
  double total = 0;
  for (const ProfileRows::Row& op : ops) total += op.measured_s;
  for (std::size_t i = 0; i < ops.size(); ++i)
    rows_.push_back({entry, ops[i].measured_s, ops[i].measured_s / total, ops[i].name, i});
}

const Document& Measurements::written(int index, const char* field) const {
  return document_.nearest(fmt::format("measurements[{}].{}", index, field));
}

void Measurements::check_kept_names() const {
  std::vector<std::string> names;
  names.reserve(Calibration::descriptor()->field_count());
  for (int i = 0; i < Calibration::descriptor()->field_count(); ++i)
    names.emplace_back(Calibration::descriptor()->field(i)->name());
  for (const std::string& name : input_.keep()) {
    if (std::ranges::count(names, name) == 0)
      throw document_.nearest("keep").error(fmt::format("there is no constant {}", in_quotes(name)),
                                            suggest(name, names));
  }
}

void Measurements::choose_chip(int threads) {
  const auto check = [&](int index, const ResolvedScenario& resolved) {
    const DeviceModel& device = resolved.pod().device;
    const Document& given = written(index, "scenario");
    if (device.ideal()) throw given.error("an ideal system has no constants to fit", "leave `ideal` out");
    const std::string& name =
        resolved.pod().before_override ? resolved.pod().before_override->name() : device.chip().name();
    if (name != chip_.name()) {
      throw given.error(fmt::format("this scenario is on {}, and the first on {}", name, chip_.name()),
                        "calibrate one chip at a time");
    }
  };
  const ResolvedScenario first(runs_.front().scenario);
  chip_ = first.pod().before_override.value_or(first.pod().device.chip());
  start_ = first.pod().device.calibration();
  InputFiles files = runs_.front().scenario.input_files();
  chip_file_ = chip_as_written(first.scenario().system().chip(), files);
  for (const Notices::Notice& notice : first.notices().all()) {
    if (notice.code == kUpgraded) notices_.add(notice);
  }
  check(0, first);
  parallel_for(input_.measurements_size() - 1, threads,
               [&](int i) { check(i + 1, ResolvedScenario(runs_[i + 1].scenario)); });
}

double Measurements::predicted_s(int index, const Calibration& constants) const {
  const Row& row = rows_[index];
  const Runs& runs = runs_[row.entry];
  if (runs.profile) return runs.profile->predicted_s(row.in_profile, constants);
  const std::pair key(index, constants.SerializeAsString());
  std::unique_lock lock(mutex_);
  if (const auto known = predictions_.find(key); known != predictions_.end()) return known->second;
  lock.unlock();
  const double less = runs.minus ? simulated_s(*runs.minus, constants) : 0;
  const double seconds = simulated_s(runs.scenario, constants) - less + input_.measurements(row.entry).overhead();
  lock.lock();
  return predictions_[key] = seconds;
}

PartShares Measurements::parts_of_entry(int entry, const Calibration& constants) const {
  PartShares shares{};
  if (runs_[entry].profile) {
    shares[FitError::MODELS] = 1;
    return shares;
  }
  const Simulation simulation(with_constants(runs_[entry].scenario, constants));
  const Program* program = simulation.resolved().program();
  return program == nullptr ? shares : shares_of_parts(*program, simulation.run(false).summary);
}

}  // namespace podsim
