#include "scenarios/input/launch/maxtext/lora.h"

#include <fmt/format.h>

#include "engine/base/text.h"
#include "scenarios/input/launch/maxtext/facts.h"
#include "scenarios/input/model_configs/module_patterns.h"

namespace podsim {
namespace {

std::vector<std::string_view> words_of(std::string_view key) {
  const Document* words = maxtext_facts("lora_paths").find(key);
  return words != nullptr ? split(words->text, ' ') : std::vector<std::string_view>();
}

}  // namespace

std::vector<Matrix> read_lora_path(const Document& path, const Architecture& model) {
  ModulePatterns pattern;
  pattern.add(path.text, ModulePatterns::Style::kWhole, path.place);
  std::vector<Matrix> matrices = matrices_of(model);
  std::erase_if(matrices, [&](Matrix matrix) {
    std::vector<std::string> names;
    for (const std::string_view stack : words_of("stacks")) {
      for (const std::string_view module : words_of(ModelChoice::Matrix_Name(matrix)))
        names.push_back(fmt::format("decoder/{}/{}", stack, module));
    }
    return !pattern.first_match(names);
  });
  if (matrices.empty())
    throw path.error("this path matches no matrix that podsim knows",
                     "write one such as .*self_attention/(query|value)");
  return matrices;
}

bool has_lora_path(Matrix matrix) { return !words_of(ModelChoice::Matrix_Name(matrix)).empty(); }

std::string lora_path_of(const std::vector<Matrix>& matrices) {
  std::vector<std::string> modules;
  for (const Matrix matrix : matrices) {
    for (const std::string_view module : words_of(ModelChoice::Matrix_Name(matrix))) modules.emplace_back(module);
  }
  return fmt::format("decoder/.*/({})", join(modules, "|"));
}

std::vector<Matrix> adapted_matrices(const TransformerWorkload& work, const Architecture& model) {
  std::vector<Matrix> matrices = matrices_of(model);
  std::erase_if(matrices, [&](Matrix matrix) { return !has_adapters(work, matrix); });
  return matrices;
}

}  // namespace podsim
