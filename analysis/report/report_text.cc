#include "analysis/report/report_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/summary/summary_text.h"
#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

using Cells = std::vector<std::string>;

constexpr int kRowsOnTerminal = 8;
constexpr int kChangesOnTerminal = 30;

template <typename Rows, typename ToCells>
Section listing(std::string title, std::string alignment, Cells header, const Rows& rows, int most, ToCells cells) {
  Section section{std::move(title), std::move(alignment), {std::move(header)}};
  const int shown = rows.size() > most + 1 ? most : rows.size();
  for (int i = 0; i < shown; ++i) section.rows.push_back(cells(rows[i]));
  if constexpr (requires { rows[0].job(); }) {
    if (std::ranges::any_of(rows, [](const auto& row) { return row.has_job(); })) {
      section.alignment += 'l';
      section.rows[0].emplace_back("job");
      for (int i = 0; i < shown; ++i) section.rows[i + 1].push_back(printable(rows[i].job()));
    }
  }
  if (shown == rows.size()) return section;
  Cells& rest = section.rows.emplace_back(section.alignment.size());
  rest[section.alignment.find('l')] = fmt::format("and {} more", format_count(rows.size() - shown));
  return section;
}

std::string format_sections(const std::vector<Section>& sections) {
  std::string text;
  for (const Section& section : sections) {
    if (section.rows.size() > 1)
      text += fmt::format("\n{}\n{}", section.title, format_table(section.rows, section.alignment, 2));
  }
  return text;
}

std::string signed_seconds(double seconds) { return (seconds < 0 ? "-" : "+") + format_seconds(std::abs(seconds)); }

std::string ratio_text(double ratio) { return fmt::format("{:.{}f}", ratio, ratio < 100 ? 2 : 0); }

Cells collective_cells(const Report::CollectiveRow& row, NameStyle shown) {
  return {row.kind(),
          row.algorithm(),
          format_count(row.group_size()),
          format_bytes(row.bytes()),
          format_count(std::llround(row.count())),
          format_seconds(row.mean_s()),
          format_metric(row.bytes_per_s(), "B/s"),
          row.has_bound_s() ? ratio_text(row.mean_s() / row.bound_s()) : "-",
          shown(row.name())};
}

Cells link_cells(const Report::LinkRow& row) {
  Cells loaders;
  for (const Report::LinkRow::Share& loader : row.loaded_by()) {
    if (loaders.empty() || (join(loaders).size() < 40 && loader.share() >= 0.005))
      loaders.push_back(scope_tail(loader.name()) + (loader.has_job() ? " of " + printable(loader.job()) : "") + " " +
                        format_percent(loader.share()));
  }
  return {format_percent(row.load()), format_bytes(row.bytes()), format_count(row.links()), row.link(), join(loaders)};
}

Section section_of(const SweepReport& report) {
  return listing("The time-cost frontier, for " + report.per(), "rrl", {"time", "cost", "choices"}, report.frontier(),
                 report.frontier_size(), [](const SweepReport::Point& row) {
                   return Cells{format_seconds(row.time_s()), format_usd(row.cost_usd()), row.choices()};
                 });
}

}  // namespace

std::vector<Section> sections_of(const Report& report, int most_rows, NameStyle shown) {
  const auto timed = [&](const auto& row, const Cells& more) {
    Cells cells = {format_seconds(row.time_s()), format_percent(row.time_s() / report.summary().time_s())};
    cells.insert(cells.end(), more.begin(), more.end());
    return cells;
  };
  const std::string among = report.devices_recorded() < report.summary().devices() ? ", of the devices recorded" : "";
  std::vector<Section> sections = {
      listing("Where the mean device's time went", "rrl", {"time", "share", "in"}, report.time_parts(), most_rows,
              [&](const Report::Part& row) { return timed(row, {row.name()}); }),
      listing("The critical path, by op", "rrlll", {"time", "share", "op", "bound by", "source"},
              report.critical_path(), most_rows,
              [&](const Report::PathRow& row) {
                return timed(row, {shown(row.name()), row.bound_by(), shown(row.source())});
              }),
      listing("Collectives in their slowest group, against their busiest link at its nominal rate", "llrrrrrrl",
              {"kind", "algorithm", "group", "size", "count", "each", "bandwidth", "x bound", "op"},
              report.collective_ops(), most_rows,
              [&](const Report::CollectiveRow& row) { return collective_cells(row, shown); }),
      listing("The hottest links" + among, "rrrll", {"busy", "bytes", "links", "such as", "loaded by"},
              report.hottest_links(), most_rows, link_cells),
      listing("Alive at peak HBM, on " + report.peak_device() + among, "rrl", {"bytes", "count", "buffer"},
              report.peak_buffers(), most_rows, [&](const Report::BufferRow& row) {
                return Cells{format_bytes(row.bytes()), format_count(row.count()), shown(row.name())};
              })};
  if (report.critical_path_size() > kRowsOnTerminal) {
    sections.insert(sections.begin() + 2,
                    listing("The critical path, by source line", "rrl", {"time", "share", "source"},
                            report.critical_path_by_source(), most_rows,
                            [&](const Report::SourceRow& row) { return timed(row, {shown(row.source())}); }));
  }
  std::erase_if(sections, [](const Section& section) { return section.rows.size() == 1; });
  return sections;
}

std::string fault_sentence(const Report& report) {
  constexpr int kMostNamed = 4;
  if (report.faults().empty()) return "";
  Cells faults(report.faults().begin(), report.faults().begin() + std::min(kMostNamed, report.faults_size()));
  if (report.faults_size() > kMostNamed)
    faults.push_back(fmt::format("and {} more", report.faults_size() - kMostNamed));
  return fmt::format("Faults: {}.", join(faults, "; "));
}

std::string format_report(const Report& report) {
  const std::string faults = report.faults().empty() ? "" : "\n" + fault_sentence(report) + "\n";
  if (!report.has_bottleneck()) return format_summary(report.summary()) + faults;
  Summary summary = report.summary();
  summary.clear_collectives();
  summary.clear_hbm_peak_buffers();
  return fmt::format("{}\n{}\n{}{}", format_summary(summary), report.bottleneck(), faults,
                     format_sections(sections_of(report, kRowsOnTerminal, scope_tail)));
}

std::string format_report(const SweepReport& report) {
  const int misses = report.points_missing_target();
  return fmt::format(
      "{} of {} points ran and fit.{}\n{}", format_count(report.points_ok()), format_count(report.points()),
      misses > 0 ? fmt::format(" The frontier leaves out {} that missed the target.", format_count(misses)) : "",
      format_sections({section_of(report)}));
}

std::string format_diff(const Diff& diff) {
  Section figures{"The results", "lrrr", {{"", "A", "B", "change"}}};
  const auto compare = [&](const char* name, const auto& figure, const auto& format) {
    const auto a = static_cast<double>(std::invoke(figure, diff.a()));
    const auto b = static_cast<double>(std::invoke(figure, diff.b()));
    if (a == 0 && b == 0) return;
    figures.rows.push_back({name, a == 0 ? "-" : format(a), b == 0 ? "-" : format(b),
                            a == b             ? "none"
                            : a == 0 || b == 0 ? ""
                                               : fmt::format("{:+.1f}%", 100 * (b / a - 1))});
  };
  compare("Time", &Summary::time_s, format_seconds);
  compare("Tokens", &Summary::tokens_per_s, [](double rate) { return format_count(std::llround(rate)) + "/s"; });
  compare("MFU", &Summary::mfu, format_percent);
  compare(
      "First token", [](const Summary& run) { return run.serving().first_token().median_s(); }, format_seconds);
  compare(
      "Each token", [](const Summary& run) { return run.serving().per_token().median_s(); }, format_seconds);
  compare(
      "Goodput, optical", [](const Summary& run) { return run.fleet().optical().goodput().mean(); }, format_percent);
  compare(
      "Goodput, fixed", [](const Summary& run) { return run.fleet().fixed().goodput().mean(); }, format_percent);
  compare("Peak HBM", &Summary::hbm_peak_bytes, format_bytes);
  compare("Energy", &Summary::energy_j, [](double joules) { return format_metric(joules, "J"); });
  compare("Cost", &Summary::cost_usd, format_usd);

  const auto times = [](const Diff::Times& row) {
    return Cells{signed_seconds(row.change_s()), format_seconds(row.a_s()), format_seconds(row.b_s()),
                 scope_tail(row.name())};
  };
  const std::string text = format_sections(
      {listing("What changed in the scenario", "lll", {"field", "A", "B"}, diff.scenario(), kChangesOnTerminal,
               [](const Diff::Change& row) {
                 return Cells{row.name(), row.has_a() ? row.a() : "-", row.has_b() ? row.b() : "-"};
               }),
       figures,
       listing("The mean device's time", "rrrl", {"change", "A", "B", "in"}, diff.time_parts(), kRowsOnTerminal, times),
       listing("The ops that account for it, on the critical path", "rrrl", {"change", "A", "B", "op"}, diff.ops(),
               kRowsOnTerminal, times)});
  return (diff.scenario().empty() ? "The scenarios are the same.\n" + text : text.substr(1)) +
         (diff.too_close_to_call() ? "\nToo close to call: on real chips, either could be the faster.\n" : "");
}

std::string format_what_if(const WhatIf& what_if) {
  const bool is_serving = what_if.summary().has_serving();
  std::string table = format_sections({listing(
      "What if", "lrrl", {"doubled", is_serving ? "each token" : "time", "speed-up", is_serving ? "" : "then bound by"},
      what_if.what_if(), what_if.what_if_size(), [&](const WhatIf::Row& row) {
        return Cells{row.doubled(), format_seconds(is_serving ? row.per_token_s() : row.time_s()),
                     fmt::format("{:.2f}x", row.speedup()), row.bound_by()};
      })});
  const auto is_slower = [](const WhatIf::Row& row) { return row.speedup() < 0.995; };
  if (std::none_of(what_if.what_if().begin(), what_if.what_if().end(), is_slower)) return table;
  return table + "  A faster part can cost time: it changes which ops overlap, and so which of them share links.\n";
}

}  // namespace podsim
