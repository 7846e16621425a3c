#include "models/stacks/stacks.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/embedded.h"
#include "engine/base/errors.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "models/stacks/axis_rules.h"

namespace podsim {
namespace {

// What a file sets holds on every chip, and so also replaces its base's exceptions.
Stack over(Stack base, const Stack& settings) {
  Stack general = settings;
  general.clear_exceptions();
  general.clear_chips();
  general.clear_sources();
  for (Stack& exception : *base.mutable_exceptions()) exception.MergeFrom(general);
  base.MergeFrom(settings);
  return base;
}

bool is_for(const Stack& stack, const Chip& chip) {
  return stack.chips().empty() || std::ranges::any_of(stack.chips(), [&](const std::string& name) {
           return find_chip(name).name() == chip.generation();
         });
}

std::vector<Stack> read_stacks() {
  const std::vector<StackFile> files = parse_embedded<StackFile>({
#include "models/stacks/data.inc"
  });
  std::vector<Stack> stacks;
  for (const StackFile& file : files) {
    Stack& stack = stacks.emplace_back();
    for (const StackFile& base : files) {
      if (base.settings().name() == file.base()) stack = base.settings();
    }
    stack = over(std::move(stack), file.settings());
  }
  return stacks;
}

}  // namespace

const Stack& find_stack(std::string_view name) {
  static const std::vector<Stack> stacks = read_stacks();
  std::vector<std::string> names;
  for (const Stack& stack : stacks) {
    if (spelling_key(stack.name()) == spelling_key(name)) return stack;
    names.push_back(stack.name());
  }
  throw InputError("", fmt::format("there is no stack {}", in_quotes(name)), suggest(name, names));
}

const Stack& default_stack() { return find_stack("maxtext"); }
const Stack& default_serving_stack() { return find_stack("vllm"); }

Stack stack_of(const StackFile& file) {
  Stack stack = file.has_base() ? within("base", [&] { return find_stack(file.base()); }) : default_stack();
  stack.clear_title();
  for (int index = 0; index < file.settings().exceptions_size(); ++index) {
    const std::string field = fmt::format("exceptions[{}]", index);
    const Stack& exception = file.settings().exceptions(index);
    if (exception.chips().empty() || !exception.exceptions().empty())
      throw InputError(field, "an exception names its `chips`, and has none of its own", "add chips: [v5p]");
    for (const std::string& chip : exception.chips()) within(field + ".chips", [&] { find_chip(chip); });
  }
  for (const std::string& chip : file.settings().chips()) within("chips", [&] { find_chip(chip); });
  within("training_rules", [&] { find_rules(file.settings().training_rules()); });
  return over(std::move(stack), file.settings());
}

Stack stack_on(Stack stack, const Chip& chip, Notices& notices) {
  if (!is_for(stack, chip)) {
    notices.warn("stack_on_other_chip", fmt::format("the stack {} is for {}, and what it costs on {} is not known",
                                                    stack.name(), fmt::join(stack.chips(), ", "), chip.name()));
  }
  google::protobuf::RepeatedPtrField<Stack> exceptions;
  exceptions.Swap(stack.mutable_exceptions());
  for (const Stack& exception : exceptions) {
    if (is_for(exception, chip)) stack.MergeFrom(exception);
  }
  return stack;
}

}  // namespace podsim
