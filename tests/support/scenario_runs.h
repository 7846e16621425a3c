#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "analysis/summary/summary.pb.h"
#include "engine/base/random.h"

namespace podsim::test {

inline constexpr double kLink = 50e9;  // Bytes a second, in ideal().

// A `system:` line with round numbers, on which closed forms hold. `more` adds fields to it.
std::string ideal(const std::string& shape, const std::string& more = "", const std::string& latency = "0 s",
                  const std::string& chip = "v5p");

// `workload:` lines.
std::string collective(const std::string& fields);
std::string program(const std::string& ops);

// A whole scenario, from the fields of its system and of its step.
std::string step_on(const std::string& system, const std::string& mesh, const std::string& fields);

std::string one_of(Random& random, const std::vector<std::string>& choices);

// Paths are relative to the project's root. Settings are as for --set.
Summary run(const std::string& scenario, const std::vector<std::string>& settings = {});
double seconds(const std::string& scenario, const std::vector<std::string>& settings = {});

// Runs the text of a module. `more` adds fields to its workload.
Summary run_hlo(const std::string& system, const std::string& text, const std::string& more = "");

// The message of the error that stops the run; empty if none does.
std::string refusal(const std::string& scenario, const std::vector<std::string>& settings = {});

std::string warnings_of(const Summary& summary);
double bytes_of(const Summary& summary, const std::string& collective_kind);

inline auto Near(double value, double tolerance = 1e-6) { return testing::DoubleNear(value, tolerance * value); }
inline auto Between(double low, double high) {
  return testing::AllOf(testing::Ge(low * (1 - 1e-6)), testing::Le(high * (1 + 1e-6)));
}

class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  // Returns the file's path.
  std::string write(const std::string& name, const std::string& content) const;
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace podsim::test
