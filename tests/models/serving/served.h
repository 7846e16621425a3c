#pragma once

#include <fmt/format.h>

#include <string>

#include "tests/support/scenario_runs.h"

namespace podsim::test {

inline constexpr double kCachePerToken = 32.0 * 2 * 8 * 128 * 2;  // Of Llama 3 8B in bf16.

// Under a stack whose server has no padding and no time of its own, and puts prompts first.
inline constexpr const char* kBareStack = "stack: tests/models/serving/bare_stack.yaml\n";
inline const std::string kTrillium = std::string("system: {slice: v6e-4}\nmesh: tensor=4\n") + kBareStack;
inline const std::string kTwoReplicas = std::string("system: {slice: v6e-8}\nmesh: data=2,tensor=4\n") + kBareStack;

inline std::string served(const std::string& fields, const std::string& system = ideal("1")) {
  return system + "workload: {serving: {model: llama3-8b, " + fields + "}}\n";
}

inline std::string clients(int count, int requests, int input_tokens, int output_tokens) {
  return fmt::format("concurrency: {}, requests: {}, input_tokens: {}, output_tokens: {}", count, requests,
                     input_tokens, output_tokens);
}

inline std::string logged(const Folder& folder, const std::string& rows) {
  return "path: " + folder.write("log.csv", "arrival_s,input_tokens,output_tokens\n" + rows);
}

// As kTrillium, but its server has these settings.
inline std::string with_server(const Folder& folder, const std::string& settings) {
  return fmt::format("system: {{slice: v6e-4}}\nmesh: tensor=4\nstack: {}\n",
                     folder.write("stack.yaml", "server: {" + settings + "}"));
}

inline double cache_of(const Summary& summary) { return static_cast<double>(summary.hbm_peak_split().cache()); }

inline double step_seconds(const std::string& phase, int batch, int sequence, const std::string& system = ideal("1")) {
  return seconds(fmt::format("{}workload: {{transformer: {{model: llama3-8b, phase: {}, batch: {}, sequence: {}}}}}",
                             system, phase, batch, sequence));
}

}  // namespace podsim::test
