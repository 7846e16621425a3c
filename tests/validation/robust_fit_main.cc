// Lends the fitter of `podsim calibrate` to robust_fit.py. Each message is one line of JSON. It reads a problem, writes
// {"at": x} and reads all errors at x for as long as it needs to, and ends with {"best": x}.

#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "scenarios/studies/fit/robust_fit.h"

namespace {

using nlohmann::json;

json receive() {
  std::string line;
  std::getline(std::cin, line);
  return json::parse(line);
}

void send(const json& message) { std::cout << message << '\n' << std::flush; }

void fit() {
  const json given = receive();
  podsim::FitProblem problem{
      .weights = given.at("weights"), .pull = given.at("pull"), .least_gain = given.at("least_gain")};
  for (const json& own : given.at("parameters")) {
    problem.parameters.push_back({own.at("start"), own.at("width"), own.value("floor", -HUGE_VAL),
                                  own.value("ceiling", HUGE_VAL), own.at("raises_errors")});
  }
  std::map<std::vector<double>, std::vector<double>> known;
  problem.error = [&](int measurement, const std::vector<double>& x) {
    std::vector<double>& errors = known[x];
    if (errors.empty()) {
      send({{"at", x}});
      receive().get_to(errors);
    }
    return errors.at(measurement);
  };
  send({{"best", podsim::robust_fit(problem, 1).x}});
}

}  // namespace

int main() {
  try {
    fit();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "robust_fit: " << error.what() << '\n';
    return 1;
  }
}
