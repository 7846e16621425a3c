#include "models/pod/prepare/steps.h"

#include <fmt/format.h>

#include <unordered_map>

#include "engine/base/text.h"
#include "models/kernels/kernel_cost.h"

namespace podsim {
namespace {

using Ops = google::protobuf::RepeatedPtrField<Op>;

class Resolver {
 public:
  Resolver(const DeviceModel& device, Addressing& addressing, Exchanges& exchanges, Warnings& warnings)
      : device_(device), addressing_(addressing), exchanges_(exchanges), warnings_(warnings) {}

  Steps run(const Program& program) {
    steps_.all.reserve(program.ops_size());
    add_all(program.ops(), kNone, false);
    link_names();
    return std::move(steps_);
  }

 private:
  struct Name {
    int first_step;
    int slot = kNone;
    bool is_allocated = false;
    int uses = 0;
  };

  void add_all(const Ops& ops, int parent, bool in_async_repeat) {
    for (int position = 0; position < ops.size(); ++position) {
      const int id = static_cast<int>(steps_.all.size());
      const Op& op = ops[position];
      steps_.all.push_back({.op = &op,
                            .parent = parent,
                            .position = position,
                            .async = op.async(),
                            .fence = op.fence() || op.has_reconfigure()});
      const bool twisted_before = exchanges_.twisted();
      at_step(id, [&] { resolve(steps_.all.back(), in_async_repeat); });
      if (!op.name().empty()) {
        Name& name = names_.try_emplace(op.name(), Name{id}).first->second;
        name.is_allocated = name.is_allocated || op.has_allocate();
        ++name.uses;
      }
      if (op.has_repeat()) add_all(op.repeat().ops(), id, in_async_repeat || op.async());
      steps_.all[id].body_end = static_cast<int>(steps_.all.size());
      if (op.has_repeat() && exchanges_.twisted() != twisted_before && op.repeat().times() != 1 &&
          (op.repeat().times() == 0 || !op.repeat().ops(0).has_reconfigure())) {
        throw InputError(steps_.field_of(id), "the trips of this repeat would begin on different circuits",
                         "begin its body with a reconfigure, or end it with one that sets the circuits back");
      }
    }
  }

  template <typename Body>
  void at_step(int id, Body body) {
    try {
      body();
    } catch (InputError& error) {
      error.nest_in(steps_.field_of(id));
      throw;
    }
  }

  void resolve(Step& step, bool in_async_repeat) {
    const Op& op = *step.op;
    if (op.action_case() == Op::ACTION_NOT_SET) {
      throw InputError("", "this op does nothing",
                       "give it one of matmul, compute, collective, send, recv, allocate, free, delay or repeat");
    }
    if (step.fence && (step.async || in_async_repeat)) {
      throw InputError("", "a fence or a reconfigure cannot be async, nor within an async repeat", "leave `async` out");
    }
    if (step.parent != kNone) {
      const Step& loop = steps_.all[step.parent];
      step.audience = loop.audience;
      step.executions = loop.executions * static_cast<double>(loop.op->repeat().times());
    }
    step.audience = addressing_.audience(op, step.audience);
    try {
      resolve_action(step);
    } catch (InputError& error) {
      error.nest_in(Op::descriptor()->FindFieldByNumber(op.action_case())->name());
      throw;
    }
  }

  void resolve_action(Step& step) {
    const Op& op = *step.op;
    if (const auto cost = kernel_cost(op, device_, warnings_)) return set_cost(step, *cost);
    switch (op.action_case()) {
      case Op::kCollective: return set_collective(step, op.collective());
      case Op::kSend: return set_channels(step, addressing_.senders(op.send(), step.audience), op.send().size());
      case Op::kRecv: return set_channels(step, addressing_.receivers(op.recv(), step.audience), op.recv().size());
      case Op::kTransfer:
        step.wait = to_duration(op.transfer().start());
        return set_channels(step, addressing_.one_sided(op.transfer()), op.transfer().size());
      case Op::kToHost: return set_host_copy(step, Way::kOut, op.to_host());
      case Op::kFromHost: return set_host_copy(step, Way::kIn, op.from_host());
      case Op::kReconfigure:
        if (step.audience != kNone)
          throw InputError("", "all devices take part in a reconfigure", "leave out `devices` and `where`");
        step.family = addressing_.everyone();
        step.pattern = exchanges_.reconfigure(step.family, op.reconfigure().twisted());
        break;
      case Op::kAllocate: step.bytes = op.allocate(); break;
      case Op::kDelay: step.wait = to_duration(op.delay()); break;
      default: break;
    }
  }

  void set_cost(Step& step, const OpCost& cost) {
    to_duration(device_.seconds_alone(cost));  // Refuses an op that is too long here, where its place is known.
    step.cost = static_cast<int>(steps_.costs.size());
    steps_.costs.push_back(cost);
  }

  void set_collective(Step& step, const Collective& collective) {
    step.bytes = collective.size();
    step.family = addressing_.groups(collective);
    step.pattern = collective.pairs().empty()
                       ? exchanges_.collective(step.family, collective, step.fence)
                       : exchanges_.permute(step.family, addressing_.pairs(collective), step.fence);
  }

  void set_channels(Step& step, int family, std::int64_t bytes) {
    step.bytes = bytes;
    step.family = family;
    step.pattern = exchanges_.point_to_point(family);
  }

  void set_host_copy(Step& step, Way way, std::int64_t bytes) {
    step.bytes = bytes;
    step.family = addressing_.each_alone();
    step.pattern = exchanges_.host_copy(step.family, way);
  }

  // A name may come later in the text only within a repeat, where it means the op of the trip before.
  int slot_of(const std::string& text, int user, const char* field) {
    const auto found = names_.find(text);
    if (found == names_.end()) {
      std::vector<std::string> known;
      for (const Step& step : steps_.all) {
        if (!step.op->name().empty()) known.push_back(step.op->name());
      }
      throw InputError(field, fmt::format("no op is named {}", in_quotes(text)), suggest(text, known));
    }
    int outermost = user;
    while (steps_.all[outermost].parent != kNone) outermost = steps_.all[outermost].parent;
    if (found->second.first_step >= (outermost == user ? user : steps_.all[outermost].body_end)) {
      throw InputError(field, fmt::format("{} is issued only after this op", in_quotes(text)),
                       "move it before this op, and make it async");
    }
    if (found->second.uses == 1 &&
        !addressing_.overlap(steps_.all[user].audience, steps_.all[found->second.first_step].audience)) {
      throw InputError(field, fmt::format("{} runs only on other devices", in_quotes(text)),
                       "a name means an op of the same device; to wait for another, use send and recv");
    }
    if (found->second.slot == kNone) found->second.slot = steps_.names++;
    return found->second.slot;
  }

  void link_names() {
    for (int id = 0; id < std::ssize(steps_.all); ++id) {
      Step& step = steps_.all[id];
      at_step(id, [&] {
        for (const std::string& name : step.op->after()) step.after.push_back(slot_of(name, id, "after"));
        if (!step.op->has_free()) return;
        step.freed = slot_of(step.op->free(), id, "free");
        step.after.push_back(step.freed);
        if (!names_.at(step.op->free()).is_allocated) {
          throw InputError("free", fmt::format("{} is not an allocation", in_quotes(step.op->free())),
                           "name an `allocate` op");
        }
      });
    }
    for (Step& step : steps_.all) {
      if (!step.op->name().empty()) step.name = names_.at(step.op->name()).slot;
    }
  }

  const DeviceModel& device_;
  Addressing& addressing_;
  Exchanges& exchanges_;
  Warnings& warnings_;
  Steps steps_;
  std::unordered_map<std::string_view, Name> names_;
};

}  // namespace

std::string kind_of(const Op& op) {
  if (op.has_collective()) return lower_case(Collective::Kind_Name(op.collective().kind()));
  return std::string(Op::descriptor()->FindFieldByNumber(op.action_case())->name());
}

std::string Steps::field_of(int step) const {
  const Step& own = all[step];
  return fmt::format("{}ops[{}]", own.parent == kNone ? "" : field_of(own.parent) + ".repeat.", own.position);
}

std::string Steps::describe(int step) const {
  const Op& op = *all[step].op;
  return fmt::format("{}{} ({})", kind_of(op),
                     op.name().empty() ? "" : " " + in_quotes(op.has_label() ? op.label() : op.name()),
                     op.has_source() ? op.source() : field_of(step));
}

Steps resolve_steps(const Program& program, const DeviceModel& device, Addressing& addressing, Exchanges& exchanges,
                    Warnings& warnings) {
  return Resolver(device, addressing, exchanges, warnings).run(program);
}

}  // namespace podsim
