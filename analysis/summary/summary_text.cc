#include "analysis/summary/summary_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/summary/memory.h"
#include "analysis/summary/time_categories.h"
#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string bytes_text(std::int64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

std::string rates(const Summary& summary) {
  std::vector<std::string> parts = {format_seconds(summary.time_s())};
  if (summary.has_tokens_per_s()) parts.push_back(format_count(std::llround(summary.tokens_per_s())) + " tokens/s");
  if (summary.has_images_per_s()) parts.push_back(fmt::format("{:.3g} images/s", summary.images_per_s()));
  if (summary.has_examples_per_s())
    parts.push_back(format_count(std::llround(summary.examples_per_s())) + " examples/s");
  if (summary.has_mfu()) parts.push_back("MFU " + format_percent(summary.mfu()));
  return join(parts);
}

std::string bound(const Summary& summary) {
  std::vector<std::string> parts;
  std::string_view resource;
  for (const TimeCategoryStyle& category : kTimeCategoryStyles) {
    const double share = seconds_in(summary.breakdown(), category) / summary.time_s();
    if (share >= 0.005) parts.push_back(fmt::format("{} {}", category.key, format_percent(share)));
    if (category.key == summary.bound_by()) resource = category.resource;
  }
  return resource.empty() ? summary.bound_by() : fmt::format("{} (time in {})", resource, join(parts));
}

// Waiting for peers is shown separately, since faster links would not shorten a straggler or a pipeline's bubble.
std::string exposed_communication(const Summary& summary) {
  const double waiting = summary.breakdown().peers_s();
  if (waiting <= 0.005 * summary.time_s()) return format_seconds(summary.exposed_comm_s());
  return fmt::format("{}, and {} of waiting for other devices",
                     format_seconds(std::max(0.0, summary.exposed_comm_s() - waiting)), format_seconds(waiting));
}

std::string fit_text(std::int64_t peak, std::int64_t capacity, const char* doubt = "") {
  return fmt::format("{} of {}: {}{}", bytes_text(peak), bytes_text(capacity), doubt,
                     peak <= capacity ? "fits" : "DOES NOT FIT, by " + bytes_text(peak - capacity));
}

void add_memory(const Summary& summary, Rows& rows) {
  const auto& range = summary.hbm_peak_range_bytes();
  const std::int64_t capacity = summary.hbm_capacity_bytes();
  const bool is_marginal = range.size() == 2 && range[0] <= capacity && capacity < range[1];
  std::string text = fit_text(summary.hbm_peak_bytes(), capacity, is_marginal ? "MARGINAL, and probably " : "");
  if (summary.has_fits() && !summary.fits() && summary.hbm_peak_bytes() <= capacity &&
      summary.host_peak_bytes() <= summary.host_capacity_bytes())
    text += ", but the server WOULD NOT START";
  if (range.size() == 2 && range[0] < range[1])
    text += fmt::format(" (80% interval: {} to {})", bytes_text(range[0]), bytes_text(range[1]));
  rows.push_back({"Peak HBM", text});
  std::vector<std::string> parts;
  const auto* type = Summary::MemorySplit::descriptor();
  for (int i = 0; i < type->field_count(); ++i) {
    const std::int64_t bytes =
        Summary::MemorySplit::GetReflection()->GetInt64(summary.hbm_peak_split(), type->field(i));
    if (bytes > 0) parts.push_back(fmt::format("{} {}", type->field(i)->name(), bytes_text(bytes)));
  }
  if (!parts.empty()) rows.push_back({"", join(parts)});
}

// Left out where the time is exact.
void add_range(const google::protobuf::RepeatedField<double>& seconds,
               const google::protobuf::RepeatedField<double>& dollars, const char* title, Rows& rows) {
  if (seconds.size() != 2 || dollars.size() != 2 || seconds[0] == seconds[1]) return;
  std::string text = fmt::format("{} to {}", format_seconds(seconds[0]), format_seconds(seconds[1]));
  if (dollars[1] > 0) text += fmt::format(" and {} to {}", format_usd(dollars[0]), format_usd(dollars[1]));
  rows.push_back({title, text + " (80% interval)"});
}

void add_site(const Summary& summary, Rows& rows) {
  const auto carbon = [&](double runs) {
    const auto mass = [&](double kg) {
      return runs * kg >= 1000 ? fmt::format("{:.3g} t", runs * kg / 1000) : format_metric(runs * kg * 1000, "g");
    };
    return mass(summary.carbon().operational_kg()) + " of CO2e from power" +
           (summary.carbon().has_embodied_kg()
                ? fmt::format(" and {} from making the hardware", mass(summary.carbon().embodied_kg()))
                : "");
  };
  rows.push_back({"Site", fmt::format("{} with hosts, network and cooling; {}",
                                      format_metric(summary.site_energy_j(), "J"), carbon(1))});
  if (summary.has_total_time_s())
    rows.push_back({"", "over the whole run, " + carbon(summary.total_time_s() / summary.time_s())});
}

void add_costs(const Summary& summary, Rows& rows) {
  const auto both = [](double dollars, double joules) {
    return (dollars > 0 ? format_usd(dollars) + " and " : "") + format_metric(joules, "J");
  };
  std::string cost =
      summary.has_energy_j() ? both(summary.cost_usd(), summary.energy_j()) : format_usd(summary.cost_usd());
  if (summary.has_energy_j() && summary.cost_usd() == 0 && summary.time_s() > 0) cost = format_usd(0) + "; " + cost;
  if (summary.has_cost_usd_per_million_tokens()) {
    cost += fmt::format("; {} a million tokens",
                        both(summary.cost_usd_per_million_tokens(), summary.energy_j_per_million_tokens()));
  }
  if (summary.has_cost_usd_per_image())
    cost += fmt::format("; {} an image", both(summary.cost_usd_per_image(), summary.energy_j_per_image()));
  rows.push_back({"Cost", cost});
  if (summary.has_site()) add_site(summary, rows);
  if (!summary.has_total_time_s()) return;
  if (const double years = summary.total_time_s() / kSecondsPerYear; years > 100) {
    rows.push_back({"Whole run", fmt::format("HOPELESS, at {:.3g} years; the warning says why", years)});
  } else {
    rows.push_back({"Whole run", fmt::format("{}, {}", format_seconds(summary.total_time_s()),
                                             both(summary.total_cost_usd(), summary.total_energy_j()))});
    add_range(summary.total_time_range_s(), summary.total_cost_range_usd(), "", rows);
  }
  if (!summary.has_whole_run()) return;
  const WholeRun& run = summary.whole_run();
  const double percent = 100 * run.goodput();
  rows.push_back({"", fmt::format("goodput {}%, with {:.2g} failures a day and a checkpoint of {} every {}",
                                  percent < 1 ? fmt::format("{:.2g}", percent) : fmt::format("{:.1f}", percent),
                                  run.failures_per_day(), format_bytes(run.checkpoint_bytes()),
                                  format_seconds(run.checkpoint_every_s()))});
  if (!run.has_checkpoint_write_s()) return;
  rows.push_back({"", fmt::format("each stops the steps for {} and takes {} to write; a restart takes {}",
                                  format_seconds(run.checkpoint_pause_s()), format_seconds(run.checkpoint_write_s()),
                                  format_seconds(run.restart_s()))});
}

// Empty where the figure is exact.
template <typename Format>
std::string interval(const google::protobuf::RepeatedField<double>& range, const char* of, const Format& format) {
  if (range.size() != 2 || range[0] == range[1]) return "";
  return fmt::format(" (80% interval{}: {} to {})", of, format(range[0]), format(range[1]));
}

std::string rate(double value) {
  return value < 999.5 ? fmt::format("{:.3g}", value) : format_count(std::llround(value));
}

void add_target(const ServingSummary& serving, Rows& rows) {
  std::string verdict = serving.meets_target() ? "met" : "MISSED";
  if (serving.has_missed()) verdict += " in " + printable(serving.missed());
  if (!serving.has_max_requests_per_s()) return rows.push_back({"Target", verdict});
  rows.push_back(
      {"Target", serving.max_requests_per_s() > 0
                     ? fmt::format("{}; it holds up to {} {} a second{}", verdict, rate(serving.max_requests_per_s()),
                                   serving.has_conversations() ? "conversations" : "requests",
                                   interval(serving.ranges().max_requests_per_s(), "", rate))
                     : verdict + "; it holds at no steady rate"});
  if (serving.cost_usd_per_million_input_tokens() + serving.cost_usd_per_million_output_tokens() == 0) return;
  std::string prices =
      "at that rate, a million input tokens cost " + format_usd(serving.cost_usd_per_million_input_tokens());
  if (const double output = serving.cost_usd_per_million_output_tokens(); output > 0)
    prices += " and a million output tokens " + format_usd(output);
  rows.push_back({"", prices});
}

void add_serving(const ServingSummary& serving, Rows& rows) {
  const auto spread = [](const ServingSummary::Latency& latency) {
    return fmt::format("median {}, p99 {}", format_seconds(latency.median_s()), format_seconds(latency.p99_s()));
  };
  const std::string batch =
      serving.mean_batch() > 0 ? fmt::format(" with a mean batch of {:.1f}", serving.mean_batch()) : "";
  rows.push_back(
      {"Requests", fmt::format("{} at {} a second, on {}{}", format_count(serving.requests()),
                               rate(serving.requests_per_s()), format_count(serving.replicas(), "replica"), batch)});
  const ServingSummary::Ranges& ranges = serving.ranges();
  rows.push_back({"First token",
                  spread(serving.first_token()) + interval(ranges.first_token_s(), " of the median", format_seconds)});
  if (serving.per_token().max_s() > 0)
    rows.push_back(
        {"Each token", spread(serving.per_token()) + interval(ranges.per_token_s(), " of the median", format_seconds)});
  if (const ServingSummary::Latency& gap = serving.token_gap(); gap.max_s() > 0)
    rows.push_back({"Token gaps", fmt::format("{}, longest {}", spread(gap), format_seconds(gap.max_s()))});
  std::vector<std::string> cache;
  if (serving.prefix_hit_rate() > 0)
    cache.push_back(format_percent(serving.prefix_hit_rate()) + " of input tokens reused");
  if (serving.has_host_cache_bytes()) cache.push_back(bytes_text(serving.host_cache_bytes()) + " kept on a host");
  if (serving.preemptions() > 0) cache.push_back(format_count(serving.preemptions()) + " preempted");
  if (serving.restarts() > 0)
    cache.push_back(format_count(serving.restarts()) + " lost with their replica and computed again");
  if (serving.cache_transfer_bytes() > 0)
    cache.push_back(format_bytes(serving.cache_transfer_bytes()) + " transferred");
  if (!cache.empty()) rows.push_back({"KV caches", join(cache)});
  if (serving.has_meets_target()) add_target(serving, rows);
}

void add_rl(const RlSummary& step, bool is_split, Rows& rows) {
  rows.push_back({"Phases", fmt::format("generate {}, reference {}, train {}, sync {}",
                                        format_seconds(step.generate_s()), format_seconds(step.reference_s()),
                                        format_seconds(step.train_s()), format_seconds(step.sync_s()))});
  const auto side = [&](int chips, const std::string& mesh, double idle, std::int64_t peak) {
    return fmt::format("{}{}idle {}{}", is_split ? format_count(chips, "chip") + ", " : "",
                       mesh.empty() ? "" : "mesh " + printable(mesh) + ", ", format_percent(idle),
                       is_split ? ", peak HBM " + bytes_text(peak) : "");
  };
  rows.push_back(
      {"Sampler", side(step.sampler_chips(), step.sampler_mesh(), step.sampler_idle(), step.sampler_hbm_peak_bytes())});
  rows.push_back(
      {"", fmt::format("{} of up to {} new tokens, in {} of cache a device{}", format_count(step.samples(), "sample"),
                       format_count(step.longest_output_tokens()), bytes_text(step.kv_capacity_bytes()),
                       step.preemptions() > 0 ? ", " + format_count(step.preemptions()) + " preempted" : "")});
  rows.push_back(
      {"Trainer",
       side(step.trainer_chips(), step.trainer_mesh(), step.trainer_idle(), step.trainer_hbm_peak_bytes()) +
           (step.padding() > 0.005 ? fmt::format("; {} of its tokens are padding", format_percent(step.padding()))
                                   : "")});
}

std::string fleet(const FleetSummary& summary) {
  const auto share = [](const FleetSummary::Estimate& value) {
    return fmt::format("{:.1f}% ({:.1f} to {:.1f})", 100 * value.mean(), 100 * value.low(), 100 * value.high());
  };
  Rows rows = {{"wiring", "goodput", "availability", "pod in use", "a job waits", "interruptions"}};
  for (const auto& [name, wiring] : {std::pair("optical", summary.optical()), std::pair("fixed", summary.fixed())}) {
    const FleetSummary::Estimate& waiting = wiring.waiting_s();
    rows.push_back({name, share(wiring.goodput()), share(wiring.availability()), share(wiring.utilization()),
                    fmt::format("{} ({} to {})", format_seconds(waiting.mean()), format_seconds(waiting.low()),
                                format_seconds(waiting.high())),
                    fmt::format("{:.1f}", wiring.interruptions().mean())});
  }
  return "\n" + format_table(rows, "lrrrrr", 2) + "  Means over seeds, with 95% confidence intervals.\n";
}

std::string jobs(const Summary& summary) {
  Rows rows = {{"job", "chips", "mesh", "starts at", "bound by", "peak HBM", "cost", "time"}};
  for (const Summary& job : summary.jobs()) {
    rows.push_back({printable(job.name()), format_count(job.chips()), printable(job.mesh()),
                    format_seconds(job.start_s()), job.has_serving() ? "requests" : job.bound_by(),
                    bytes_text(job.hbm_peak_bytes()) + (!job.fits()              ? " (DOES NOT FIT)"
                                                        : job.fit() == kMarginal ? " (MARGINAL)"
                                                                                 : ""),
                    format_usd(job.cost_usd()), rates(job)});
  }
  std::string text = "\n" + format_table(rows, "lrlrlrrl", 2);
  for (const Summary& job : summary.jobs()) {
    if (!job.has_serving()) continue;
    rows = {{"Server", printable(job.name())}};
    add_serving(job.serving(), rows);
    text += "\n" + format_table(rows, "", 2);
  }
  return text;
}

// As in XLA's own report of a program that is out of memory.
std::string largest_buffers(const Summary& summary) {
  if (summary.hbm_peak_buffers().empty()) return "";
  Rows rows = {{"at the peak", "count", "buffer", ""}};
  for (const Summary::Buffers& row : summary.hbm_peak_buffers())
    rows.push_back(
        {bytes_text(row.bytes()), format_count(row.count()), printable(row.name()), printable(row.source())});
  return "\n" + format_table(rows, "rrll", 2);
}

std::string collectives(const Summary& summary) {
  if (summary.collectives().empty()) return "";
  Rows rows = {{"collective", "group", "count", "bytes", "algorithm"}};
  for (const Summary::CollectiveRow& row : summary.collectives()) {
    rows.push_back({row.kind(), format_count(row.group_size()), format_count(std::llround(row.count())),
                    format_bytes(row.bytes()), row.algorithm()});
  }
  return "\n" + format_table(rows, "lrrrl", 2);
}

}  // namespace

std::string system_title(const Summary& summary) {
  return fmt::format(
      "{}{} {}: {}{}{}", summary.slices() > 1 ? fmt::format("{} slices of ", summary.slices()) : "", summary.chip(),
      summary.shape(), format_count(summary.chips(), "chip"),
      summary.devices() != summary.chips() ? fmt::format(", {} devices", format_count(summary.devices())) : "",
      (summary.mesh().empty() ? "" : ", mesh " + summary.mesh()) +
          (summary.has_stack() && !summary.has_fleet() ? ", stack " + summary.stack() : ""));
}

std::string scope_tail(const std::string& name) {
  constexpr std::size_t kLongest = 56;
  if (name.size() <= kLongest) return printable(name);
  std::size_t start = name.size() - kLongest + 3;
  if (const std::size_t scope = name.find('/', start); scope != std::string::npos) start = scope;
  while (start < name.size() && is_utf8_tail(name[start])) ++start;
  return "..." + printable(name.substr(start));
}

std::string format_usd(double dollars) {
  if (dollars == 0) return "no price";
  if (dollars >= 100 && dollars < 1e18) return "$" + format_count(std::llround(dollars));
  return dollars >= 0.1 ? fmt::format("${:.2f}", dollars) : fmt::format("${:.2g}", dollars);
}

std::string format_percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share > 0 && share < 0.0995 ? 1 : 0);
}

std::string format_summary(const Summary& summary) {
  Rows rows = {{"Time", rates(summary)}};
  if (const auto& rates = summary.serving().ranges().tokens_per_s(); rates.size() != 2) {
    add_range(summary.time_range_s(), summary.cost_range_usd(), "Range", rows);
  } else if (rates[1] > 1.01 * rates[0]) {
    rows.push_back({"Range", fmt::format("{} to {} tokens/s (80% interval)", format_count(std::llround(rates[0])),
                                         format_count(std::llround(rates[1])))});
  }
  if (summary.has_rl()) add_rl(summary.rl(), summary.rl().trainer_chips() < summary.chips(), rows);
  if (summary.has_breakdown() && !summary.has_rl()) {
    const Summary::Utilization& use = summary.utilization();
    rows.push_back({"Bound by", bound(summary)});
    rows.push_back(
        {"Utilisation", fmt::format("MXU {}, HBM bandwidth {}, busiest link {}", format_percent(use.mxu()),
                                    format_percent(use.hbm_bandwidth()), format_percent(use.busiest_link()))});
    rows.push_back({"Exposed comm", exposed_communication(summary)});
  }
  if (const ServingSummary::Latency& flow = summary.flows().completion(); summary.has_flows()) {
    rows.push_back({"Flows", fmt::format("{}, complete in a median of {}, mean {}, p99 {}",
                                         format_count(summary.flows().count()), format_seconds(flow.median_s()),
                                         format_seconds(flow.mean_s()), format_seconds(flow.p99_s()))});
  }
  if (summary.has_serving()) add_serving(summary.serving(), rows);
  if (summary.hbm_peak_bytes() > 0) add_memory(summary, rows);
  if (summary.has_host_capacity_bytes())
    rows.push_back({"Host memory", fit_text(summary.host_peak_bytes(), summary.host_capacity_bytes())});
  add_costs(summary, rows);
  return printable(system_title(summary)) + "\n\n" + format_table(rows, "", 2) + largest_buffers(summary) +
         (summary.has_fleet()      ? fleet(summary.fleet())
          : summary.has_rl()       ? ""
          : summary.jobs().empty() ? collectives(summary)
                                   : jobs(summary));
}

}  // namespace podsim
