#include "models/pod/prepare/resolved_program.h"

#include <fmt/format.h>

#include <set>
#include <unordered_map>

#include "engine/base/text.h"
#include "models/kernels/kernel_cost.h"
#include "models/kernels/resident_weights.h"
#include "models/program/ops.h"

namespace podsim {
namespace {

constexpr double kMostFlows = 5e7;

Timing timing_of(const Op& op) {
  const bool may_wait = op.has_collective() || op.has_to_host() || op.has_from_host();
  if (op.has_time_scale() && (!op.has_collective() || op.has_time()))
    throw InputError("time_scale", "only a simulated collective has a `time_scale`", "leave it out");
  if (op.has_wait_share() && (!may_wait || op.has_time()))
    throw InputError("wait_share", "only a simulated collective or host copy has a `wait_share`", "leave it out");
  if (op.has_time()) return {.measured_s = op.time(), .only_waits = may_wait};
  return {.scale = op.has_wait_share() ? op.wait_share() : op.time_scale(), .only_waits = op.has_wait_share()};
}

void add_awaited(const Op& op, std::set<std::string>& names) {
  if (op.has_wait_for_job()) names.insert(op.wait_for_job().job());
  for (const Op& inner : op.repeat().ops()) add_awaited(inner, names);
}

class Resolver {
 public:
  Resolver(const Pod& pod, std::int64_t seed, Addressing& addressing, TrafficPlanner& planner, Notices& notices)
      : pod_(pod), device_(pod.device), seed_(seed), addressing_(addressing), planner_(planner), notices_(notices) {}

  void add(const Program& program) {
    const OpId first = program_.ops.end_id();
    program_.ops.reserve(first + program.ops_size());
    names_.clear();
    resident_share_ = resident_share(program, device_, notices_);
    add_all(program.ops(), std::nullopt, false);
    link_names(first);
  }

  void add(std::span<const PlacedJob> jobs) {
    std::set<std::string> awaited;
    for (const PlacedJob& job : jobs) {
      job_numbers_.emplace(job.name, job_numbers_.size());
      for (const Op& op : job.waits_for_jobs) add_awaited(op, awaited);
      for (const Op& op : job.program->ops()) add_awaited(op, awaited);
    }
    for (const PlacedJob& job : jobs) add(job, awaited.contains(job.name));
  }

  ResolvedProgram take() { return std::move(program_); }

 private:
  struct Name {
    OpId first_op;
    std::optional<NameId> id;
    bool is_allocated = false;
    int uses = 0;
  };

  void add(const PlacedJob& job, bool is_awaited) {
    static const Op kEnd = ops::wait_for({});
    job_ = &job;
    job_devices_ = addressing_.enter(job);
    program_.job_ends.emplace_back(INT32_MAX);
    const auto add_alone = [&](const Op& op) {
      const OpId id = program_.ops.add({.spec = &op});
      resolve(id, false);
      program_.ops[id].body_end = program_.ops.end_id();
    };
    if (to_duration(job.wait_for_start.delay()) > Duration::zero()) add_alone(job.wait_for_start);
    std::ranges::for_each(job.waits_for_jobs, add_alone);
    add(*job.program);
    if (is_awaited && !job.has_guest) {
      const OpId end(program_.ops.end_id() + 1);
      program_.ops.add({.spec = &kEnd, .body_end = end, .runs_on = job_devices_, .fence = true, .ends_job = true});
    }
    program_.job_ends.back() = program_.ops.end_id();
  }

  void set_awaited(ResolvedOp& resolved, const std::string& name) {
    const auto found = job_numbers_.find(name);
    if (found == job_numbers_.end()) {
      std::vector<std::string> known;
      known.reserve(job_numbers_.size());
      for (const auto& [own, number] : job_numbers_) known.push_back(own);
      throw InputError("job", fmt::format("there is no job {}", in_quotes(name)), suggest(name, known));
    }
    if (name == job_->name && !job_->has_guest) throw InputError("job", "a job cannot wait for itself", "name another");
    resolved.awaited_job = found->second;
    if (name == job_->name || resolved.spec->wait_for_job().parts() > 1) resolved.runner = OpRunner::kTimer;
  }

  void add_all(const Ops& ops, std::optional<OpId> parent, bool in_async_repeat) {
    for (int position = 0; position < ops.size(); ++position) {
      const OpId id = program_.ops.end_id();
      const Op& op = ops[position];
      program_.ops.push_back({.spec = &op,
                              .parent = parent,
                              .position = position,
                              .async = op.async(),
                              .fence = op.fence() || op.has_reconfigure()});
      const Fabric* circuits_before = &planner_.fabric();
      at_op(id, [&] { resolve(id, in_async_repeat); });
      if (!op.name().empty()) {
        Name& name = names_.try_emplace(op.name(), Name{id}).first->second;
        name.is_allocated = name.is_allocated || op.has_allocate();
        ++name.uses;
      }
      if (op.has_repeat()) add_all(op.repeat().ops(), id, in_async_repeat || op.async());
      program_.ops[id].body_end = program_.ops.end_id();
      if (op.has_repeat() && &planner_.fabric() != circuits_before && op.repeat().times() != 1 &&
          (op.repeat().times() == 0 || !op.repeat().ops(0).has_reconfigure())) {
        throw InputError(program_.field_of(id), "the trips of this repeat would begin on different circuits",
                         "begin its body with a reconfigure, or end it with one that sets the circuits back");
      }
    }
  }

  template <typename Body>
  void at_op(OpId id, Body body) {
    try {
      body();
    } catch (InputError& error) {
      error.nest_in(program_.field_of(id));
      throw;
    }
  }

  void resolve(OpId id, bool in_async_repeat) {
    ResolvedOp& resolved = program_.ops[id];
    resolved.runs_on = job_devices_;
    const Op& op = *resolved.spec;
    if (op.action_case() == Op::ACTION_NOT_SET) {
      throw InputError("", "this op does nothing",
                       "give it one of matmul, compute, collective, send, recv, allocate, free, delay or repeat");
    }
    if (resolved.fence && (resolved.async || in_async_repeat)) {
      throw InputError("", "a fence or a reconfigure cannot be async, nor within an async repeat", "leave `async` out");
    }
    resolved.timing = timing_of(op);
    resolved.is_timed = job_ != nullptr && std::ranges::count(job_->timed, op.label()) > 0;
    if (resolved.parent) {
      const ResolvedOp& loop = program_.ops[*resolved.parent];
      resolved.runs_on = loop.runs_on;
      resolved.executions = loop.executions * static_cast<double>(loop.spec->repeat().times());
    }
    resolved.runs_on = addressing_.device_set(op, resolved.runs_on);
    try {
      op.has_flows() ? set_flows(id) : resolved.timing.only_waits ? wait_instead(resolved) : resolve_action(resolved);
    } catch (InputError& error) {
      error.nest_in(Op::descriptor()->FindFieldByNumber(op.action_case())->name());
      throw;
    }
  }

  void wait_instead(ResolvedOp& resolved) {
    const Timing& timing = resolved.timing;
    const double seconds = timing.measured_s ? *timing.measured_s : timing.scale * seconds_alone(resolved);
    set_wait(resolved, seconds, resolved.spec->has_collective() ? TimeCategory::kIci : TimeCategory::kHost);
  }

  double seconds_alone(ResolvedOp modelled) {
    resolve_action(modelled);
    return modelled.traffic ? planner_.seconds_alone(*modelled.traffic, modelled.bytes) : 0;
  }

  void resolve_action(ResolvedOp& resolved) {
    const Op& op = *resolved.spec;
    if (const auto cost = kernel_cost(op, device_, notices_))
      return set_cost(resolved, with_resident_weights(*cost, op, resident_share_, device_));
    switch (op.action_case()) {
      case Op::kCollective: return set_collective(resolved, op.collective());
      case Op::kSend: return set_channels(resolved, addressing_.senders(op.send(), resolved.runs_on), op.send().size());
      case Op::kRecv:
        return set_channels(resolved, addressing_.receivers(op.recv(), resolved.runs_on), op.recv().size());
      case Op::kTransfer:
        resolved.wait = to_duration(op.transfer().start());
        return set_channels(resolved, addressing_.one_sided(op.transfer()), op.transfer().size());
      case Op::kToHost: return set_host_copy(resolved, Way::kOut, op.to_host());
      case Op::kFromHost: return set_host_copy(resolved, Way::kIn, op.from_host());
      case Op::kReconfigure:
        if (job_devices_) throw InputError("", "one of several jobs cannot change the circuits", "run it alone");
        if (resolved.runs_on)
          throw InputError("", "all devices take part in a reconfigure", "leave out `devices` and `where`");
        resolved.runner = OpRunner::kNetwork;
        resolved.participants = addressing_.everyone();
        resolved.traffic = planner_.reconfigure(*resolved.participants, op.reconfigure());
        break;
      case Op::kWaitForJob: return set_awaited(resolved, op.wait_for_job().job());
      case Op::kAllocate: resolved.bytes = op.allocate(); break;
      case Op::kDelay: return set_wait(resolved, op.delay(), TimeCategory::kDelay);
      default: break;
    }
  }

  static void set_wait(ResolvedOp& resolved, double seconds, TimeCategory category) {
    resolved.runner = OpRunner::kTimer;
    resolved.wait = to_duration(seconds);
    resolved.waits_as = category;
  }

  void set_cost(ResolvedOp& resolved, const OpCost& cost) {
    to_duration(device_.seconds_alone(cost));  // Refuses an op that is too long here, where its place is known.
    resolved.runner = resolved.spec->has_lookup() && device_.chip().sparse_cores() > 0 ? OpRunner::kSparseCores
                      : resolved.spec->compute().background()                          ? OpRunner::kDmaEngine
                                                                                       : OpRunner::kTensorCore;
    resolved.cost = program_.costs.add(cost);
  }

  void set_collective(ResolvedOp& resolved, const Collective& collective) {
    resolved.runner = OpRunner::kNetwork;
    resolved.bytes = collective.size();
    resolved.participants = addressing_.groups(collective);
    resolved.traffic = collective.pairs().empty()
                           ? planner_.collective(*resolved.participants, collective, resolved.fence)
                           : planner_.permute(*resolved.participants, addressing_.pairs(collective), collective.size(),
                                              resolved.fence);
  }

  void set_channels(ResolvedOp& resolved, ParticipantMapId participants, std::int64_t bytes) {
    resolved.runner = OpRunner::kNetwork;
    resolved.bytes = bytes;
    resolved.participants = participants;
    resolved.traffic = planner_.point_to_point(participants, bytes);
  }

  void set_flows(OpId id) {
    ResolvedOp& resolved = program_.ops[id];
    const Flows& flows = resolved.spec->flows();
    if (flows.has_table() && resolved.runs_on != job_devices_)
      throw InputError("", "a table of flows names its own senders", "leave out `devices` and `where`");
    resolved.runner = OpRunner::kNetwork;
    const FlowSource& source =
        program_.flows
            .emplace(id, ResolvedFlows{{flows, pod_.fabric, addressing_.placement(), seed_}, planner_.rewired()})
            .first->second.source;
    flows_ += source.expected_count() * resolved.executions;
    if (flows_ <= kMostFlows) return;
    throw InputError("", fmt::format("the run would send {:.3g} flows, past the limit of {:g}", flows_, kMostFlows),
                     "send larger flows, or for a shorter time");
  }

  void set_host_copy(ResolvedOp& resolved, Way way, std::int64_t bytes) {
    resolved.bytes = bytes;
    resolved.runner = OpRunner::kHostLink;
    resolved.participants = addressing_.each_alone();
    resolved.traffic = planner_.host_copy(*resolved.participants, way);
  }

  // A name may come later in the text only within a repeat, where it means the op of the trip before.
  NameId name_id(const std::string& text, OpId user, const char* field) {
    const auto found = names_.find(text);
    if (found == names_.end()) {
      std::vector<std::string> known;
      for (const ResolvedOp& resolved : program_.ops) {
        if (!resolved.spec->name().empty()) known.push_back(resolved.spec->name());
      }
      throw InputError(field, fmt::format("no op is named {}", in_quotes(text)), suggest(text, known));
    }
    OpId outermost = user;
    while (program_.ops[outermost].parent) outermost = *program_.ops[outermost].parent;
    if (found->second.first_op >= (outermost == user ? user : program_.ops[outermost].body_end)) {
      throw InputError(field, fmt::format("{} is issued only after this op", in_quotes(text)),
                       "move it before this op, and make it async");
    }
    if (found->second.uses == 1 &&
        !addressing_.overlap(program_.ops[user].runs_on, program_.ops[found->second.first_op].runs_on)) {
      throw InputError(field, fmt::format("{} runs only on other devices", in_quotes(text)),
                       "a name means an op of the same device; to wait for another, use send and recv");
    }
    if (!found->second.id) found->second.id = NameId(program_.names++);
    return *found->second.id;
  }

  void link_names(OpId first) {
    for (OpId id = first; id < program_.ops.end_id(); ++id) {
      ResolvedOp& resolved = program_.ops[id];
      at_op(id, [&] {
        for (const std::string& name : resolved.spec->after()) resolved.after.push_back(name_id(name, id, "after"));
        if (!resolved.spec->has_free()) return;
        resolved.freed = name_id(resolved.spec->free(), id, "free");
        resolved.after.push_back(*resolved.freed);
        if (!names_.at(resolved.spec->free()).is_allocated) {
          throw InputError("free", fmt::format("{} is not an allocation", in_quotes(resolved.spec->free())),
                           "name an `allocate` op");
        }
      });
    }
    for (ResolvedOp& resolved : std::span(program_.ops).subspan(first)) {
      if (!resolved.spec->name().empty()) resolved.name = names_.at(resolved.spec->name()).id;
    }
  }

  const Pod& pod_;
  const DeviceModel& device_;
  std::int64_t seed_;
  Addressing& addressing_;
  TrafficPlanner& planner_;
  Notices& notices_;
  ResolvedProgram program_;
  std::unordered_map<std::string_view, Name> names_;
  std::map<std::string, int> job_numbers_;
  const PlacedJob* job_ = nullptr;
  RunsOn job_devices_;
  double resident_share_ = 0;
  double flows_ = 0;
};

}  // namespace

std::string_view kind_of(const Op& op) {
  static const std::vector<std::string> collectives = [] {
    std::vector<std::string> names(Collective::Kind_ARRAYSIZE);
    for (int kind = 0; kind < Collective::Kind_ARRAYSIZE; ++kind) names[kind] = lower_case(Collective::Kind_Name(kind));
    return names;
  }();
  if (op.has_collective()) return collectives[op.collective().kind()];
  return Op::descriptor()->FindFieldByNumber(op.action_case())->name();
}

std::optional<int> ResolvedProgram::job_of(OpId id) const {
  if (job_ends.empty()) return std::nullopt;
  return static_cast<int>(std::ranges::upper_bound(job_ends, id) - job_ends.begin());
}

std::string ResolvedProgram::field_of(OpId id) const {
  const ResolvedOp& op = ops[id];
  const std::optional<int> job = job_of(id);
  const std::string owner = op.parent ? field_of(*op.parent) + ".repeat." : job ? fmt::format("jobs[{}].", *job) : "";
  return fmt::format("{}ops[{}]", owner, op.position);
}

std::string ResolvedProgram::describe(OpId id) const {
  const Op& op = *ops[id].spec;
  std::string place = op.has_source() ? op.source() : field_of(id);
  // Where a label stands in for the name, the name places the op within its repeat, as with a trace's nodes.
  for (OpId outer; outer < id && !op.has_source() && op.has_label() && op.has_name(); ++outer) {
    if (ops[outer].is_repeat() && id < ops[outer].body_end && ops[outer].spec->has_source())
      place = fmt::format("{} in {}", op.name(), ops[outer].spec->source());
  }
  return fmt::format("{}{} ({})", kind_of(op),
                     op.name().empty() ? "" : " " + in_quotes(op.has_label() ? op.label() : op.name()), place);
}

ResolvedProgram resolve_program(const Program& program, std::span<const PlacedJob> jobs, const Pod& pod,
                                std::int64_t seed, Addressing& addressing, TrafficPlanner& planner, Notices& notices) {
  Resolver resolver(pod, seed, addressing, planner, notices);
  jobs.empty() ? resolver.add(program) : resolver.add(jobs);
  return resolver.take();
}

}  // namespace podsim
