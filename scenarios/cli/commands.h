#pragma once

#include <string>
#include <vector>

namespace podsim {

// All that the command line can say. Each command reads its own part.
struct Arguments {
  std::string subject;  // A scenario, a slice or a chip.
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
  bool twisted = false;
  bool graphviz = false;
};

void run_command(const Arguments& arguments);
void check_command(const Arguments& arguments);
void convert_command(const Arguments& arguments);
void sweep_command(const Arguments& arguments);
void plan_command(const Arguments& arguments);
void calibrate_command(const Arguments& arguments);
void chips_command(const Arguments& arguments);
void models_command(const Arguments& arguments);
void topology_command(const Arguments& arguments);

}  // namespace podsim
