#pragma once

#include <string>
#include <vector>

namespace podsim {

// All that the command line can say. Each command reads its own part.
struct Arguments {
  std::string subject;  // A scenario, a slice, a chip or a file of results.
  std::string other;
  std::string html;
  std::string format;
  std::vector<std::string> devices;
  std::vector<std::string> settings;
  std::string output;
  std::string mesh;
  std::string shape;
  std::vector<std::string> variations;
  std::string shard = "0/1";
  int threads = 0;
  bool timelines = false;
  bool cross_validate = false;
  bool json = false;
  bool no_timeline = false;
  bool what_if = false;
  bool twisted = false;
  bool graphviz = false;
};

class ScenarioFile;

// The subject, with the changes of --set.
ScenarioFile scenario_of(const Arguments& arguments);

// In commands.cc.
void run_command(const Arguments& arguments);
void check_command(const Arguments& arguments);
void convert_command(const Arguments& arguments);
void sweep_command(const Arguments& arguments);
void plan_command(const Arguments& arguments);
void calibrate_command(const Arguments& arguments);

// In look_up_commands.cc.
void chips_command(const Arguments& arguments);
void models_command(const Arguments& arguments);
void topology_command(const Arguments& arguments);

// In starter_commands.cc.
void init_command(const Arguments& arguments);
void schema_command(const Arguments& arguments);

// In analysis_commands.cc.
void report_command(const Arguments& arguments);
void diff_command(const Arguments& arguments);
void export_command(const Arguments& arguments);

}  // namespace podsim
