#pragma once

#include "analysis/report/report.pb.h"
#include "scenarios/run/simulation.h"

namespace podsim {

// The fields that doubling a part sets, with their values.
struct Doubling {
  const char* part;
  std::vector<std::pair<std::string, std::string>> settings;

  void add(const std::string& field, double rate, const char* unit = "B/s");
};

// Of the MXU, HBM, ICI and DCN.
std::vector<Doubling> doublings(const Simulation& simulation);

// Simulates again with each doubling in turn. `summary` is that of the scenario as it stands.
WhatIf ask_what_if(const ScenarioFile& file, const Summary& summary, const std::vector<Doubling>& all,
                   const Progress& progress);

}  // namespace podsim
