#pragma once

#include <CLI/CLI.hpp>

namespace podsim {

// Each adds the commands of one file.
void add_starter_commands(CLI::App& app);
void add_run_commands(CLI::App& app);
void add_study_commands(CLI::App& app);
void add_analysis_commands(CLI::App& app);
void add_compare_command(CLI::App& app);
void add_look_up_commands(CLI::App& app);
void add_topology_command(CLI::App& app);

}  // namespace podsim
