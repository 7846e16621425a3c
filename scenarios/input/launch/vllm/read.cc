#include "scenarios/input/launch/vllm/read.h"

#include <fmt/format.h>

#include "scenarios/input/launch/script_text.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim::vllm {
namespace {

class Commands {
 public:
  void visit(const ShellCommand& command) {
    const std::vector<ShellWord>& words = command.words;
    // A missing backslash, or a comment among the lines, ends a command early.
    if (!words.empty() && words[0].text.starts_with("--") && (server || load)) {
      throw InputError(
          words[0].place.location(), "this flag is not part of the command above",
          "end each of its lines but the last with a backslash, and put no comment or blank line among them");
    }
    const auto word = [&](std::size_t i) { return i < words.size() ? words[i].text : ""; };
    for (std::size_t i = 0; i < words.size(); ++i) {
      const bool is_vllm = matches(word(i), "vllm */vllm vllm.entrypoints.cli.main");
      if (is_vllm && word(i + 1) == "serve") return keep(server, command, i + 1, "server");
      if (word(i) == "vllm.entrypoints.openai.api_server") return keep(server, command, i, "server");
      if (is_vllm && word(i + 1) == "bench" && word(i + 2) == "serve") return keep(load, command, i + 2, "benchmark");
      if (matches(word(i), "*benchmark_serving.py")) return keep(load, command, i, "benchmark");
    }
  }

  std::optional<CommandLine> server;
  std::optional<CommandLine> load;

 private:
  void keep(std::optional<CommandLine>& own, const ShellCommand& command, std::size_t last, const char* kind) {
    const Document::Place& place = command.words[last].place;
    if (own) throw InputError(place.location(), fmt::format("this is a second {}", kind), "keep the one to predict");
    own.emplace(std::span(command.words).subspan(last + 1),
                &own == &server ? command.variables() : std::vector<ShellVariable>(), place);
  }
};

}  // namespace

std::optional<ServerLaunch> read_launch(const std::string& script, const std::string& file, const std::string& folder,
                                        InputFiles& files, Notices& notices) {
  Commands commands;
  read_shell(script, file, [&](const ShellCommand& command) { commands.visit(command); });
  if (!commands.server && commands.load)
    throw commands.load->error(
        "", "this benchmark has no server",
        "paste its `vllm serve` command too, as a shell runs it and not as a list or an image's arguments");
  if (!commands.server) return std::nullopt;
  ServerLaunch launch{.has_load = commands.load.has_value()};
  launch.serving.place = commands.server->place();
  read_server(*commands.server, folder, files, launch, notices);
  if (const ShellVariable* flags = commands.server->find_variable(kFlagsVariable))
    launch.flags = xla_flags_in(*flags, notices);
  if (commands.load) read_load(*commands.load, launch, notices);
  return launch;
}

}  // namespace podsim::vllm
