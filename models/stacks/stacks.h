#pragma once

#include <string_view>

#include "engine/base/errors.h"
#include "engine/base/notices.h"
#include "models/stacks/stack.pb.h"

namespace podsim {

// A built-in stack with its base's settings, by its name in any spelling. Throws an InputError that its caller places.
const Stack& find_stack(std::string_view name);

// The stack of a scenario that names none.
const Stack& default_stack();
const Stack& default_serving_stack();

// The file's settings over those of its base. Errors name its fields.
Stack stack_of(const StackFile& file);

// The stack with its exceptions for this chip applied. Warns if the stack is for other chips.
Stack stack_on(Stack stack, const Chip& chip, Notices& notices);

}  // namespace podsim
