#include "analysis/summary/ranges.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/summary/held_out_errors.pb.h"
#include "analysis/summary/time_categories.h"
#include "engine/base/check.h"
#include "engine/base/embedded.h"

namespace podsim {
namespace {

const HeldOutErrors& held_out_errors() {
  static const std::vector<HeldOutErrors> files = parse_embedded<HeldOutErrors>({
#include "analysis/summary/data.inc"
#include "engine/base/notices.h"
#include "models/chips/catalog.h"
  });
  return files.front();
}

// The chip whose measurements apply. There is none once the user has changed a figure that bears on time.
std::optional<std::string> measured_chip(const Chip& chip) {
  if (!chip.has_generation()) return std::nullopt;
  Chip measured = find_chip(chip.generation());
  Notices unheard;
  if (chip.clock() != measured.clock()) use_standard_clock(measured, unheard);
  return takes_same_time(chip, measured) ? std::optional(chip.generation()) : std::nullopt;
}

double spread_of_part(HeldOutErrors::Part part, const std::optional<std::string>& chip) {
  std::optional<double> unmeasured;
  for (const HeldOutErrors::Entry& entry : held_out_errors().entries()) {
    if (entry.part() != part) continue;
    if (!entry.has_chip()) unmeasured = entry.spread();
    if (entry.has_chip() && entry.chip() == chip) return entry.spread();
  }
  if (!unmeasured) fail_invariant("every part has a spread for chips that were not measured");
  return *unmeasured;
}

// The program itself says so, so that one that was converted to a file keeps its range.
bool is_whole_model(const Program& program) {
  return program.has_yield() || std::ranges::any_of(program.ops(), &Op::has_origin);
}

// None for waiting, which lasts as long as the other devices' work, and so shares the error of the rest.
std::optional<HeldOutErrors::Part> part_of(TimeCategory category, bool in_whole_model) {
  switch (category) {
    case TimeCategory::kIci:
    case TimeCategory::kReconfiguration: return HeldOutErrors::ICI;
    case TimeCategory::kDcn: return HeldOutErrors::DCN;
    case TimeCategory::kHost: return HeldOutErrors::HOST;
    case TimeCategory::kPeers:
    case TimeCategory::kIdle: return std::nullopt;
    default: return in_whole_model ? HeldOutErrors::MODELS : HeldOutErrors::KERNELS;
  }
}

double spread_in(const Summary& summary) { return std::log(summary.time_range_s(1) / summary.time_s()); }

}  // namespace

double spread_of_program(const Pod& pod, const Program& program, const Summary& summary, const GivenTime& given) {
  constexpr double kRoundingShare = 1e-9;
  if (pod.device.ideal()) return 0;
  const std::optional<std::string> chip = measured_chip(pod.device.chip());
  const bool in_whole_model = is_whole_model(program);
  double seconds = 0;
  double error_seconds = 0;
  for (int category = 0; category < kTimeCategories; ++category) {
    const auto part = part_of(static_cast<TimeCategory>(category), in_whole_model);
    if (!part) continue;
    const double own = seconds_in(summary.breakdown(), kTimeCategoryStyles[category]);
    const double predicted = own - given[category];
    seconds += own;
    if (predicted > kRoundingShare * own) error_seconds += predicted * spread_of_part(*part, chip);
  }
  return seconds > 0 ? error_seconds / seconds : 0;
}

double spread_of_serving(const Pod& pod) {
  return pod.device.ideal() ? 0 : spread_of_part(HeldOutErrors::MODELS, std::nullopt);
}

void add_ranges(double spread, Summary& summary) {
  const auto set = [factor = std::exp(spread)](double value, google::protobuf::RepeatedField<double>* range) {
    range->Add(value / factor);
    range->Add(value * factor);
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
