#pragma once

#include <string>
#include <vector>

#include "analysis/report/report.pb.h"

namespace podsim {

// A titled table, for a terminal or a page. Its first row names the columns.
struct Section {
  std::string title;
  std::string alignment;  // An 'l' or an 'r' for each column.
  std::vector<std::vector<std::string>> rows;
};

// Each has at most `most_rows`, and a last row for the rest. Empty ones are left out. `shown` gives a name's cell.
using NameStyle = std::string (*)(const std::string&);
std::vector<Section> sections_of(const Report& report, int most_rows, NameStyle shown);

std::string fault_sentence(const Report& report);  // Empty without faults.

std::string format_report(const Report& report);
std::string format_report(const SweepReport& report);
std::string format_diff(const Diff& diff);
std::string format_what_if(const WhatIf& what_if);

}  // namespace podsim
