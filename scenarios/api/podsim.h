// podsim's C++ interface, installed as <podsim/podsim.h>. It needs only the standard library.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#define PODSIM_API __attribute__((visibility("default")))

namespace podsim {

struct SimulationRequest {
  std::filesystem::path scenario;     // A scenario's file.
  std::string text;                   // If not empty, it stands for that file, which need not exist.
  std::vector<std::string> settings;  // Each "path=value", as for --set.
  std::filesystem::path timeline;     // Where to write the HDF5 file; if empty, none is made.
};

struct SimulationResult {
  double time_s = 0;
  bool fits = true;
  std::map<std::string, double> numbers;  // Each number of the summary outside lists, such as "breakdown.ici_s".
  std::vector<std::string> warnings;
  std::string json;  // The whole summary, as --json prints it.
};

// Its message is what the command line would print, and its kind the exit code.
class PODSIM_API SimulationError : public std::runtime_error {
 public:
  enum Kind : std::uint8_t { kMachineFailed = 1, kBadInput = 2, kCannotFinish = 3, kInternalFault = 4 };

  SimulationError(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// Runs one scenario, and prints nothing. Many threads may call it at once. Throws a SimulationError.
PODSIM_API SimulationResult simulate(const SimulationRequest& request);

}  // namespace podsim
