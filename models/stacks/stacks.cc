#include "models/stacks/stacks.h"

#include <fmt/format.h>

#include "engine/base/embedded.h"
#include "engine/base/errors.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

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
    stack.MergeFrom(file.settings());
  }
  return stacks;
}

}  // namespace

const std::vector<Stack>& all_stacks() {
  static const std::vector<Stack> stacks = read_stacks();
  return stacks;
}

const Stack& find_stack(std::string_view name) {
  std::vector<std::string> names;
  for (const Stack& stack : all_stacks()) {
    if (spelling_key(stack.name()) == spelling_key(name)) return stack;
    names.push_back(stack.name());
  }
  throw InputError("", fmt::format("there is no stack {}", in_quotes(name)), suggest(name, names));
}

const Stack& default_stack() { return find_stack("maxtext"); }

Stack stack_of(const StackFile& file) {
  Stack stack = file.has_base() ? within("base", [&] { return find_stack(file.base()); }) : default_stack();
  stack.clear_title();
  stack.MergeFrom(file.settings());
  return stack;
}

}  // namespace podsim
