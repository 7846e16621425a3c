#include "tests/support/scenario_runs.h"

#include <fmt/format.h>

#include <fstream>

#include "engine/base/text.h"
#include "scenarios/run/simulation.h"

namespace podsim::test {

std::string ideal(const std::string& shape, const std::string& more, const std::string& latency,
                  const std::string& chip) {
  return fmt::format(
      "system: {{chip: {}, shape: {}, ideal: true, override: {{ici_bandwidth: 50 GB/s, ici_latency: {}, "
      "dcn_bandwidth: 5 GB/s, dcn_latency: 0 s}}, {}}}\n",
      chip, shape, latency, more);
}

std::string collective(const std::string& fields) { return "workload: {collective: {" + fields + "}}\n"; }
std::string program(const std::string& ops) { return "workload: {program: {ops: [" + ops + "]}}\n"; }

std::string step_on(const std::string& system, const std::string& mesh, const std::string& fields) {
  return fmt::format("system: {{{}}}\nmesh: {}\nworkload: {{transformer: {{{}}}}}\n", system, mesh, fields);
}

std::string one_of(Random& random, const std::vector<std::string>& choices) {
  return choices[random.below(static_cast<int>(choices.size()))];
}

Summary run(const std::string& scenario, const std::vector<std::string>& settings) {
  ScenarioFile file(scenario, "s.yaml");
  for (const std::string& setting : settings) file.set(setting);
  return Simulation(file).run(false).summary;
}

double seconds(const std::string& scenario, const std::vector<std::string>& settings) {
  return run(scenario, settings).time_s();
}

Summary run_hlo(const std::string& system, const std::string& text, const std::string& more) {
  const Folder folder;
  return run(fmt::format("system: {{{}}}\nworkload: {{hlo: {{path: '{}', {}}}}}\n", system, folder.write("m.hlo", text),
                         more));
}

std::string refusal(const std::string& scenario, const std::vector<std::string>& settings) {
  try {
    run(scenario, settings);
  } catch (const InputError& error) {
    return error.report();
  } catch (const StuckError& error) {
    return error.what();
  }
  return "";
}

std::string warnings_of(const Summary& summary) {
  return join({summary.warnings().begin(), summary.warnings().end()}, "\n");
}

double bytes_of(const Summary& summary, const std::string& collective_kind) {
  double bytes = 0;
  for (const auto& row : summary.collectives()) bytes += row.kind() == collective_kind ? row.bytes() : 0;
  return bytes;
}

Folder::Folder() {
  std::string name = std::filesystem::temp_directory_path() / "podsim-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make a folder");
  path_ = name;
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Folder::write(const std::string& name, const std::string& content) const {
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

}  // namespace podsim::test
