#include "analysis/summary/ranges.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/summary/held_out_errors.pb.h"
#include "analysis/summary/time_categories.h"
#include "engine/base/check.h"
#include "engine/base/embedded.h"
#include "engine/base/notices.h"
#include "models/chips/catalog.h"

namespace podsim {
namespace {

using Part = FitError::Part;

// Measurements are assumed to say nothing of a system with a figure that is this many times larger or smaller.
constexpr double kUnrelatedRatio = 2;

// The built-in spread is a prior with the weight of this many groups of the user's measurements.
constexpr double kBuiltInGroups = 4;

const HeldOutErrors& held_out_errors() {
  static const std::vector<HeldOutErrors> files = parse_embedded<HeldOutErrors>({
#include "analysis/summary/data.inc"
  });
  return files.front();
}

bool is_kernels(Part part) { return part == FitError::KERNELS || part == FitError::MODELS; }

bool bears_on(const google::protobuf::FieldDescriptor& figure, Part part) {
  const auto names = [&](std::string_view word) { return figure.name().find(word) != std::string::npos; };
  if (names("devices_per_chip")) return true;
  if (names("dcn")) return part == FitError::DCN;
  if (names("pcie")) return part == FitError::HOST;
  const bool is_of_links =
      figure.containing_type() == FabricSpec::descriptor() || names("ici_") || names("collective") || names("permute");
  return is_of_links ? part == FitError::ICI : is_kernels(part);
}

// A distance runs from 0, for what was measured, to 1, for what is unrelated to it.
double distance_of(double log_ratio) { return std::min(1.0, std::abs(log_ratio) / std::log(kUnrelatedRatio)); }

// The distance of the figure that differs most. Constants that were fitted to measurements do not count.
double distance_between(const Chip& chip, const Chip& measured, Part part) {
  double distance = 0;
  for (const auto& [figure, log_ratio] : differences(chip, measured)) {
    const Chip::Source* source = source_of(chip, figure->name());
    const bool is_fitted = figure->containing_type() == Calibration::descriptor() && source != nullptr &&
                           source->status() == Chip::Source::FITTED;
    if (!is_fitted && bears_on(*figure, part)) distance = std::max(distance, distance_of(log_ratio));
  }
  return distance;
}

// A chip's measurements hold for both of its clock states.
double distance_at_any_clock(const Chip& chip, Chip measured, Part part) {
  const double at_highest = distance_between(chip, measured, part);
  if (at_highest == 0 || !measured.has_standard_clock()) return at_highest;
  Notices unheard;
  lower_clock(measured, 0, unheard);
  return std::min(at_highest, distance_between(chip, measured, part));
}

// A change in kernel speed exposes other waits, so it counts for every part. The recorded pod has no faults.
double distance_from_recording(const Pod& pod, const Pod& recorded, Part part) {
  Chip chip = pod.device.chip();
  *chip.mutable_calibration() = recorded.device.calibration();
  double distance = std::max(distance_between(chip, recorded.device.chip(), part),
                             distance_between(chip, recorded.device.chip(), FitError::KERNELS));
  if (is_kernels(part)) return distance;
  Layout healthy = pod.layout;
  healthy.clear_faults();
  if (healthy.SerializeAsString() != recorded.layout.SerializeAsString()) return 1;
  for (const Fault& fault : pod.layout.faults()) distance = std::max(distance, distance_of(std::log(fault.factor())));
  return distance;
}

double listed_spread(Part part, const std::optional<std::string>& chip) {
  std::optional<double> unmeasured;
  for (const HeldOutErrors::Entry& entry : held_out_errors().entries()) {
    if (entry.part() != part) continue;
    if (!entry.has_chip()) unmeasured = entry.spread();
    if (entry.has_chip() && entry.chip() == chip) return entry.spread();
  }
  if (!unmeasured) fail_invariant("every part has a spread for chips that were not measured");
  return *unmeasured;
}

// The error that the chip's latest calibration left in this part, or null.
const FitError* fit_error_of(const Chip& chip, Part part) {
  const FitError* latest = nullptr;
  for (const Chip::Source& source : chip.sources()) {
    for (const FitError& error : source.errors()) {
      if (error.part() == part) latest = &error;
    }
  }
  return latest;
}

double spread_of_part(const Pod& pod, Part part) {
  const Chip& chip = pod.device.chip();
  double spread = listed_spread(part, std::nullopt);
  if (chip.has_generation()) {
    spread = std::lerp(listed_spread(part, chip.generation()), spread,
                       distance_at_any_clock(chip, find_chip(chip.generation()), part));
  }
  const FitError* fit = fit_error_of(chip, part);
  if (fit == nullptr) return spread;
  const double groups =
      fit->groups() * (1 - (pod.before_override ? distance_at_any_clock(chip, *pod.before_override, part) : 0));
  // Even after a perfect fit, a run with other settings has the error of a predicted ratio between two runs.
  const double fitted = std::max(fit->spread(), held_out_errors().ratio_spread());
  return std::lerp(spread, fitted, groups / (groups + kBuiltInGroups));
}

// It goes by the program's `yield` and its ops' `origin`, which a program keeps when it is converted to a file.
bool is_whole_model(const Program& program) {
  return program.has_yield() || std::ranges::any_of(program.ops(), &Op::has_origin);
}

// None for waiting, which lasts as long as the other devices' work, and so shares the error of the rest.
std::optional<Part> part_of(TimeCategory category, bool in_whole_model) {
  switch (category) {
    case TimeCategory::kIci:
    case TimeCategory::kReconfiguration: return FitError::ICI;
    case TimeCategory::kDcn: return FitError::DCN;
    case TimeCategory::kHost: return FitError::HOST;
    case TimeCategory::kPeers:
    case TimeCategory::kIdle: return std::nullopt;
    default: return in_whole_model ? FitError::MODELS : FitError::KERNELS;
  }
}

// Servers are compared by their gaps between tokens, or by whether they meet a target.
double spread_in(const Summary& summary) {
  const auto& gaps = summary.serving().ranges().per_token_s();
  if (gaps.size() == 2 && gaps[0] > 0) return std::log(gaps[1] / gaps[0]) / 2;
  return std::log(summary.time_range_s(1) / summary.time_s());
}

}  // namespace

Spread spread_of_program(const Pod& pod, const Program& program, const Summary& summary, const GivenTime& given,
                         const Pod* recorded_on) {
  constexpr double kRoundingShare = 1e-9;
  if (pod.device.ideal()) return {};
  const bool in_whole_model = is_whole_model(program);
  double seconds = 0;
  PartShares predicted{};
  for (int category = 0; category < kTimeCategories; ++category) {
    const auto part = part_of(static_cast<TimeCategory>(category), in_whole_model);
    const double own = seconds_in(summary.breakdown(), kTimeCategoryStyles[category]);
    if (!part || own == 0) continue;
    seconds += own;
    // A replay's transfers are simulated, and yet anchored to their measured times.
    double known = recorded_on != nullptr && !is_kernels(*part) ? own : given.stated[category];
    if (recorded_on != nullptr) known = std::min(known, own) * (1 - distance_from_recording(pod, *recorded_on, *part));
    if (own - known > kRoundingShare * own) predicted[*part] += own - known;
  }
  Spread spread{.unknown_share = seconds > 0 ? std::min(1.0, given.unknown / seconds) : 0};
  for (int part = 0; part < std::ssize(predicted); ++part) {
    if (predicted[part] > 0)
      spread.both_ways += predicted[part] / seconds * spread_of_part(pod, static_cast<Part>(part));
  }
  return spread;
}

// A server's spread is at least that of a model's step on the same chip.
void add_serving_ranges(const Pod& pod, double paced_share, Summary& summary) {
  const auto spread = [&](double of_servers) {
    return pod.device.ideal() ? 0 : std::max(of_servers, spread_of_part(pod, FitError::MODELS));
  };
  const auto set = [](double value, double own_spread, google::protobuf::RepeatedField<double>* range) {
    range->Add(value * std::exp(-own_spread));
    range->Add(value * std::exp(own_spread));
  };
  const HeldOutErrors& errors = held_out_errors();
  const double of_run = (1 - paced_share) * spread(errors.throughput_spread());
  add_ranges(of_run, summary);
  ServingSummary& served = *summary.mutable_serving();
  ServingSummary::Ranges& ranges = *served.mutable_ranges();
  set(served.first_token().median_s(), spread(errors.first_token_spread()), ranges.mutable_first_token_s());
  set(served.per_token().median_s(), spread(errors.token_gap_spread()), ranges.mutable_per_token_s());
  set(summary.tokens_per_s(), of_run, ranges.mutable_tokens_per_s());
  if (served.has_max_requests_per_s())
    set(served.max_requests_per_s(), spread(errors.throughput_spread()), ranges.mutable_max_requests_per_s());
}

double spread_of_rl(const Pod& pod, double sampling_share, double sync_share) {
  if (pod.device.ideal()) return 0;
  const double of_sync = std::log(2.7 / 1.1);  // The two rates that are published, in GB/s.
  const double of_training = spread_of_part(pod, FitError::MODELS);
  return sampling_share * std::max(held_out_errors().throughput_spread(), of_training) + sync_share * of_sync +
         std::max(0.0, 1 - sampling_share - sync_share) * of_training;
}

PartShares shares_of_parts(const Program& program, const Summary& summary) {
  PartShares shares{};
  double seconds = 0;
  for (int category = 0; category < kTimeCategories; ++category) {
    const auto part = part_of(static_cast<TimeCategory>(category), is_whole_model(program));
    if (!part) continue;
    const double own = seconds_in(summary.breakdown(), kTimeCategoryStyles[category]);
    shares[*part] += own;
    seconds += own;
  }
  for (double& share : shares) share = seconds > 0 ? share / seconds : 0;
  return shares;
}

void add_ranges(double spread, Summary& summary, double unknown_share) {
  // A kernel of unknown work takes at least the time of its HBM traffic, so it raises only the top of the range.
  const double factor = std::exp(spread);
  const double beyond = unknown_share * std::expm1(held_out_errors().unknown_spread());
  const auto set = [&](double value, google::protobuf::RepeatedField<double>* range) {
    range->Add(value / factor);
    range->Add(value * (factor + beyond));
  };
  set(summary.time_s(), summary.mutable_time_range_s());
  set(summary.cost_usd(), summary.mutable_cost_range_usd());
  if (summary.has_cost_usd_per_million_tokens())
    set(summary.cost_usd_per_million_tokens(), summary.mutable_cost_range_usd_per_million_tokens());
  if (summary.has_cost_usd_per_image()) set(summary.cost_usd_per_image(), summary.mutable_cost_range_usd_per_image());
  if (!summary.has_total_time_s()) return;
  set(summary.total_time_s(), summary.mutable_total_time_range_s());
  set(summary.total_cost_usd(), summary.mutable_total_cost_range_usd());
}

bool is_too_close_to_call(double ratio, const Summary& a, const Summary& b) {
  if (a.time_range_s_size() != 2 || b.time_range_s_size() != 2 || a.time_s() <= 0 || b.time_s() <= 0) return false;
  // Two runs on one chip share most of their error, which cancels in their ratio.
  const double independent = std::hypot(spread_in(a), spread_in(b));
  const double margin = a.chip() == b.chip() ? std::min(independent, held_out_errors().ratio_spread()) : independent;
  return std::abs(std::log(ratio)) < margin;
}

}  // namespace podsim
