#include "models/pod/run/general_executor.h"

#include <algorithm>
#include <set>
#include <utility>

#include "engine/base/check.h"
#include "models/pod/run/cores.h"
#include "models/pod/run/flows_under_way.h"
#include "models/pod/run/job_waits.h"
#include "models/pod/run/memory_ledger.h"
#include "models/pod/run/pod_resources.h"
#include "models/pod/run/rendezvous.h"
#include "models/pod/run/standstill.h"
#include "models/pod/run/work_totals.h"

namespace podsim {
namespace {

constexpr std::int64_t kOpsBetweenReports = 1 << 10;

using ProgramCounterId = Id<struct ProgramCounterTag>;

struct IssuedOp {
  DeviceClassId device;
  OpId op;
  int dependencies = 0;                    // Unmet ones: of its start, or for a repeat under way, of its end.
  std::optional<IssuedOpId> repeat;        // The one that issued it.
  std::optional<ProgramCounterId> blocks;  // The one that waits for it.
  std::optional<HbmBufferId> buffer;
  std::int64_t number = 0;  // In the device's program order.
  std::int64_t sequence_number = 0;
  const FoldedCommunicators::Participant* participant = nullptr;
  Cause span;  // Its own once it has one; until then, its cause.
  std::vector<IssuedOpId> dependents;
};

// A place in a device's op list. The program has one, and each repeat under way has another.
struct ProgramCounter {
  DeviceClassId device;
  int begin;
  int end;
  int at;
  std::int64_t trips_left;
  std::optional<IssuedOpId> repeat;
  int depth;
  Cause cause;
};

struct DeviceState {
  IdVector<NameId, std::optional<IssuedOpId>> latest;  // The op under way that each name means.
  std::int64_t issued = 0;
  int in_flight = 0;
  std::optional<IssuedOpId> fence;
  int fence_depth = 0;
  Duration host_time{};  // That dispatching its kernels has taken so far.
};

int position_in(const std::vector<OpId>& op_list, OpId op) {
  return static_cast<int>(std::lower_bound(op_list.begin(), op_list.end(), op) - op_list.begin());
}

class Executor final : Actor, RendezvousTable::Members {
 public:
  Executor(const FoldedPlan& plan, PodResources& resources, RunObserver* observer, Watch watch,
           const std::map<int, Guest*>& guests)
      : Actor(resources.engine()),
        plan_(plan),
        ops_(plan.program.ops),
        resources_(resources),
        observer_(observer),
        watch_(std::move(watch)),
        guests_(guests),
        dispatch_time_(to_duration(plan.pod.stack.dispatch_time())),
        record_{.devices = IdVector<DeviceClassId, RunRecord::Device>(plan.folding.devices.count())},
        times_(record_.devices),
        memory_(plan.program, record_.devices, observer),
        rendezvous_(plan, *this, *this, resources.routes(plan.options.routing())),
        flows_(plan, *this, times_, record_, observer, resources.routes(plan.options.routing())),
        cores_(plan, *this, times_),
        job_waits_(plan),
        devices_(plan.folding.devices.count()),
        last_span_on_core_(cores_.count()) {
    for (DeviceClassId device; device < devices_.end_id(); ++device) {
      devices_[device].latest.resize(plan.program.names);
      start_counter({device, 0, static_cast<int>(plan.op_list(device).size()), 0, 1});
    }
    Executor::settle();
    resources.add_listener(*this);
  }

  bool is_done() const { return issued_.in_use() == 0; }

  StuckError standstill() const {
    for (const auto& [job, guest] : guests_) {
      if (const auto error = guest->standstill()) return *error;
    }
    std::vector<std::string> cuts = rendezvous_.cuts();
    std::ranges::move(flows_.cuts(), std::back_inserter(cuts));
    const std::vector<std::string> waits = rendezvous_.waits();
    return explain_standstill(resources_, now(), cuts, waits.empty() ? job_waits_.waits() : waits);
  }

  RunRecord take_record() {
    memory_.close(record_.time);
    times_.close(record_.time);
    record_.events = engine().events();
    record_.traffic = rendezvous_.traffic();
    flows_.close();
    add_work_totals(plan_, record_);
    job_waits_.close(record_);
    for (const auto& [job, guest] : guests_) guest->add_work_to(record_);
    return std::move(record_);
  }

 private:
  Duration now() const { return engine().now(); }

  void activity_ended(Engine::Tag tag) override {
    const auto [kind, index] = EventTag::unpack(tag);
    switch (kind) {
      case EventTag::kOpEnds: return end_work(IssuedOpId(index));
      case EventTag::kOpMayStart: return meet_dependency(IssuedOpId(index), std::nullopt);
      case EventTag::kOpIsDispatched:
        times_.leave(issued_[IssuedOpId(index)].device, TimeCategory::kDelay, now());
        return enqueue(IssuedOpId(index));
      case EventTag::kDeviceResumes:
      case EventTag::kRendezvousBegins: return;  // Only an executor that runs ahead sets these.
      case EventTag::kPhaseCrossedLinks:
      case EventTag::kPhasePassedHbm:
        if (rendezvous_.end_part(RendezvousId(index), kind == EventTag::kPhasePassedHbm)) proceed(RendezvousId(index));
        return;
      case EventTag::kFlowArrives:
      case EventTag::kFlowCrossedLinks:
      case EventTag::kFlowPassedHbm:
      case EventTag::kFlowJoinsConvoy:
      case EventTag::kConvoyDelivers:
        if (++flow_events_ % kOpsBetweenReports == 0) report_progress(DeviceClassId());
        return end_flows(flows_.handle({kind, index}));
    }
  }

  void end_flows(std::optional<IssuedOpId> id) {
    if (!id) return;
    close_span(*id);
    finish(*id);
  }

  // Does all that takes no time. Ops that were waiting go before those yet to be issued, and cores choose last.
  void settle() override {
    const RouteSetId routes = resources_.routes(plan_.options.routing());
    rendezvous_.reroute(routes);
    flows_.settle(routes);
    std::size_t next_ready = 0;
    std::size_t next_runnable = 0;
    while (next_ready < ready_.size() || next_runnable < runnable_.size()) {
      if (next_ready < ready_.size()) {
        start(ready_[next_ready++]);
      } else {
        issue_from(runnable_[next_runnable++]);
      }
      if (next_ready == ready_.size()) ready_.resize(next_ready = 0);
      if (next_runnable == runnable_.size()) runnable_.resize(next_runnable = 0);
    }
    while (const auto started = cores_.start_next()) {
      if (started->has_queued) issued_[started->issued].span = last_span_on_core_[started->core];
      open_span(started->issued);
    }
  }

  void start_counter(const ProgramCounter& counter) {
    runnable_.push_back(counters_.acquire());
    counters_[runnable_.back()] = counter;
  }

  void issue_from(ProgramCounterId id) {
    ProgramCounter& counter = counters_[id];
    const std::vector<OpId>& op_list = plan_.op_list(counter.device);
    while (counter.at < counter.end || (counter.at = counter.begin, --counter.trips_left > 0)) {
      const OpId op = op_list[counter.at];
      counter.at = ops_[op].is_repeat() ? position_in(op_list, ops_[op].body_end) : counter.at + 1;
      if (issue(op, id)) return;
    }
    counters_.release(id);
    if (!counter.repeat) return;
    unblock_counter(issued_[*counter.repeat], counter.cause);
    end_part_of(*counter.repeat, counter.cause);
  }

  void unblock_counter(IssuedOp& issued, Cause cause) {
    if (!issued.blocks) return;
    counters_[*issued.blocks].cause = cause;
    runnable_.push_back(*std::exchange(issued.blocks, std::nullopt));
  }

  // The next op follows a repeat's last trip, but the repeat has ended only when all that it issued has.
  void end_part_of(IssuedOpId repeat, Cause cause) {
    issued_[repeat].span = cause;
    if (--issued_[repeat].dependencies == 0) finish(repeat);
  }

  // Most ops of a compiled step allocate or free, and wait for nothing. They need not be issued.
  bool book_memory_at_once(OpId id, DeviceClassId device) {
    const ResolvedOp& op = ops_[id];
    const Op& spec = *op.spec;
    if ((!spec.has_allocate() && !spec.has_free()) || op.runner == OpRunner::kTimer || !op.after.empty() || op.fence ||
        !ready_.empty())
      return false;
    if (op.name) devices_[device].latest[*op.name].reset();
    memory_.book(device, id, now());
    count_ended(device);
    return true;
  }

  // Returns whether the program counter must wait for the op.
  bool issue(OpId op_id, ProgramCounterId counter_id) {
    const ResolvedOp& op = ops_[op_id];
    const ProgramCounter& counter = counters_[counter_id];
    const auto* participant = op.participants ? plan_.communicators.find(*op.participants, counter.device) : nullptr;
    if ((op.participants && participant == nullptr) || book_memory_at_once(op_id, counter.device)) return false;
    if (issued_.in_use() == kMostOpsUnderWay) refuse_ops_under_way(plan_.program.field_of(op_id));
    DeviceState& device = devices_[counter.device];
    const IssuedOpId id = issued_.acquire();
    IssuedOp& issued = issued_[id];
    issued.device = counter.device;
    issued.op = op_id;
    issued.number = device.issued++;
    issued.participant = participant;
    issued.repeat = counter.repeat;
    if (counter.repeat) ++issued_[*counter.repeat].dependencies;
    issued.span = counter.cause;
    if (participant != nullptr) issued.sequence_number = rendezvous_.next_sequence_number(*participant);
    if (op.spec->has_allocate()) issued.buffer = memory_.reserve(counter.device, op_id);
    if (op.spec->has_free()) issued.buffer = memory_.claim(counter.device, op_id);

    add_dependencies(id, counter.depth);
    ++device.in_flight;
    if (op.name) device.latest[*op.name] = id;
    if (issued.dependencies == 0) ready_.push_back(id);
    // An allocation that can be made now holds up the next op, or a later allocation would overtake its free.
    const bool blocks = !op.async || (op.spec->has_allocate() && !op.runner && issued.dependencies == 0);
    issued.blocks = blocks ? std::optional(counter_id) : std::nullopt;
    return blocks;
  }

  void add_dependencies(IssuedOpId id, int depth) {
    IssuedOp& issued = issued_[id];
    const ResolvedOp& op = ops_[issued.op];
    DeviceState& device = devices_[issued.device];
    for (const NameId name : op.after) {
      if (!device.latest[name]) continue;
      issued_[*device.latest[name]].dependents.push_back(id);
      ++issued.dependencies;
    }
    if (op.fence && device.in_flight > depth) {
      device.fence = id;
      device.fence_depth = depth;
      ++issued.dependencies;
    }
    if (const Duration due = op.spec->has_transfer() ? op.wait + start_of_job(issued.op) : now(); due > now()) {
      engine().set_timer(due - now(), {this, EventTag{EventTag::kOpMayStart, id}.pack()});
      ++issued.dependencies;
    }
  }

  Duration start_of_job(OpId op) const {
    const std::optional<int> job = plan_.program.job_of(op);
    return job ? job_waits_.start_of(*job) : Duration::zero();
  }

  void meet_dependency(IssuedOpId id, Cause cause) {
    issued_[id].span = cause;
    if (--issued_[id].dependencies == 0) ready_.push_back(id);
  }

  void start(IssuedOpId id) {
    const IssuedOp& issued = issued_[id];
    const ResolvedOp& op = ops_[issued.op];
    if (op.cost) return dispatch(id);
    if (op.traffic) return arrive(id);
    if (op.is_timed) time_spent_[{op.spec->label(), issued.device}] -= now();
    if (op.is_repeat()) return start_repeat(id);
    if (op.awaited_job) return wait_for_job(id, *op.awaited_job);
    if (op.ends_job) return end_program(id);
    if (op.runner == OpRunner::kNetwork) {
      open_span(id);
      return end_flows(flows_.start(id, issued.device, issued.op, issued.number));
    }
    if (op.runner == OpRunner::kTimer) {
      open_span(id);
      if (!op.async) times_.enter(issued.device, op.waits_as, now());
      engine().set_timer(op.wait, {this, EventTag{EventTag::kOpEnds, id}.pack()});
      return;
    }
    if (op.spec->has_allocate()) memory_.allocate(*issued.buffer, now());
    if (op.spec->has_free() && issued.buffer) memory_.free(*issued.buffer, now());
    finish(id);
  }

  // A wait for a part of a job has a span, and so has a guest's work. After a whole job, its last span is the cause.
  void wait_for_job(IssuedOpId id, int job) {
    const IssuedOp& issued = issued_[id];
    const bool hosts = plan_.program.job_of(issued.op) == job;
    if (job_waits_.arrive(id, issued.device, issued.op)) return finish(id);
    if (ops_[issued.op].runner) open_span(id);
    if (!hosts || !started_guests_.insert(job).second) return;
    guests_.at(job)->start(resources_, observer_, [this, job](double share) {
      advance_job(job, share, std::nullopt);
      if (++guest_events_ % kOpsBetweenReports == 0) report_progress(DeviceClassId());
    });
  }

  void end_program(IssuedOpId id) {
    const int job = plan_.program.job_of(issued_[id].op).value_or(0);
    if (job_waits_.end_program(job)) advance_job(job, 1, issued_[id].span);
    finish(id);
  }

  void advance_job(int job, double share, Cause cause) {
    for (const IssuedOpId id : job_waits_.advance(job, share, now())) {
      if (ops_[issued_[id].op].runner) {
        close_span(id);
        if (plan_.program.job_of(issued_[id].op) == job) cause = issued_[id].span;
      }
      if (cause) issued_[id].span = cause;
      finish(id);
      if (guests_.contains(job)) wake();
    }
  }

  // The host runs ahead of the device, so a kernel waits only if the host has not yet got to it.
  void dispatch(IssuedOpId id) {
    const IssuedOp& issued = issued_[id];
    if (dispatch_time_ == Duration::zero() || ops_[issued.op].timing.measured_s) return enqueue(id);
    const Duration wait = (devices_[issued.device].host_time += dispatch_time_) - now();
    if (wait <= Duration::zero()) return enqueue(id);
    times_.enter(issued.device, TimeCategory::kDelay, now());
    if (issued.span) observer_->hold_span(now(), now() + wait, *issued.span);
    engine().set_timer(wait, {this, EventTag{EventTag::kOpIsDispatched, id}.pack()});
  }

  void enqueue(IssuedOpId id) {
    const IssuedOp& issued = issued_[id];
    cores_.enqueue(issued.device, {now(), issued.number, id, issued.op});
  }

  void start_repeat(IssuedOpId id) {
    IssuedOp& issued = issued_[id];
    const ResolvedOp& op = ops_[issued.op];
    const std::vector<OpId>& op_list = plan_.op_list(issued.device);
    const int begin = position_in(op_list, OpId(issued.op + 1));
    const int end = position_in(op_list, op.body_end);
    if (begin == end || op.spec->repeat().times() == 0) return finish(id);
    const int depth = issued.blocks ? counters_[*issued.blocks].depth + 1 : 0;
    issued.dependencies = 1;
    start_counter({issued.device, begin, end, begin, op.spec->repeat().times(), id, depth, issued.span});
  }

  void arrive(IssuedOpId id) {
    const IssuedOp& last = issued_[id];
    times_.enter(last.device, TimeCategory::kPeers, now());
    const auto complete =
        rendezvous_.arrive(*last.participant, last.sequence_number, {id, last.device, last.op}, now(), last.span);
    if (!complete) return;
    for (const RendezvousTable::Arrival& arrival : rendezvous_.arrivals(*complete)) {
      issued_[arrival.issued].span = rendezvous_.cause(*complete);
      open_span(arrival.issued);
    }
    proceed(*complete);
  }

  void proceed(RendezvousId id) {
    if (rendezvous_.proceed(id)) return;
    note_if_transfer(id);
    for (const RendezvousTable::Arrival& arrival : rendezvous_.arrivals(id)) {
      times_.leave(arrival.device, TimeCategory::kPeers, now());
      close_span(arrival.issued);
      finish(arrival.issued);
    }
    rendezvous_.dismiss(id);
  }

  void count_phase(std::span<const RendezvousTable::Arrival> arrivals, TimeCategory category, int change) override {
    for (const RendezvousTable::Arrival& arrival : arrivals) times_.change(arrival.device, category, change, now());
  }

  int start_in_hbm(RendezvousId id, Duration latency, Work work) override {
    for (const Demand& own : work.demands)
      engine().start(latency, {work.seconds, {&own, 1}}, {this, EventTag{EventTag::kPhasePassedHbm, id}.pack()});
    return static_cast<int>(work.demands.size());
  }

  void note_if_transfer(RendezvousId id) {
    const RendezvousTable::Arrival& sender = rendezvous_.arrivals(id).front();
    const ResolvedOp& op = ops_[sender.op];
    if (!op.spec->has_transfer()) return;
    const std::vector<DeviceId>& ends =
        plan_.communicators.classes()[issued_[sender.issued].participant->communicator].first.members;
    record_.add_flow(plan_.program.job_of(sender.op), now() - rendezvous_.began(id));
    if (observer_ != nullptr)
      observer_->add_flow({sender.op, ends[0], ends[1], op.bytes, rendezvous_.began(id), now()});
  }

  // Of a kernel or a delay.
  void end_work(IssuedOpId id) {
    const IssuedOp& issued = issued_[id];
    const ResolvedOp& op = ops_[issued.op];
    if (op.cost) {
      const CoreId core = Cores::core_of(issued.device, *op.runner);
      cores_.finish(core);
      last_span_on_core_[core] = issued.span;
    } else if (!op.async) {
      times_.leave(issued.device, op.waits_as, now());
    }
    close_span(id);
    finish(id);
  }

  void finish(IssuedOpId id) {
    IssuedOp& issued = issued_[id];
    DeviceState& device = devices_[issued.device];
    if (const auto name = ops_[issued.op].name; name && device.latest[*name] == id) device.latest[*name].reset();
    if (const ResolvedOp& op = ops_[issued.op]; op.is_timed) {
      Duration& most = record_.timed[op.spec->label()];
      most = std::max(most, time_spent_[{op.spec->label(), issued.device}] += now());
    }
    for (const IssuedOpId dependent : issued.dependents) meet_dependency(dependent, issued.span);
    issued.dependents.clear();
    // All that may remain is the fence itself and the repeats that it stands in.
    if (--device.in_flight == device.fence_depth + 1 && device.fence)
      meet_dependency(*std::exchange(device.fence, std::nullopt), issued.span);
    unblock_counter(issued, issued.span);
    issued_.release(id);
    record_.time = record_.devices[issued.device].end = now();
    if (issued.repeat) end_part_of(*issued.repeat, issued.span);
    count_ended(issued.device);
  }

  void count_ended(DeviceClassId device) {
    if (++ended_ % kOpsBetweenReports == 0) report_progress(device);
  }

  void report_progress(DeviceClassId device) {
    if (watch_.progress)
      watch_.progress(plan_.program.flows.empty() ? static_cast<double>(ended_) / plan_.executions : flows_.progress());
    if (watch_.deadline_s < HUGE_VAL && to_seconds(now()) + cores_.least_seconds_left(device) > watch_.deadline_s)
      throw PastDeadline();
  }

  void open_span(IssuedOpId id) {
    IssuedOp& issued = issued_[id];
    if (observer_ != nullptr) issued.span = observer_->open_span(now(), issued.device, issued.op, issued.span);
  }

  void close_span(IssuedOpId id) {
    if (observer_ != nullptr) observer_->close_span(now(), *issued_[id].span);
  }

  const FoldedPlan& plan_;
  const IdVector<OpId, ResolvedOp>& ops_;
  PodResources& resources_;
  RunObserver* observer_;
  Watch watch_;
  const std::map<int, Guest*>& guests_;
  std::set<int> started_guests_;
  Duration dispatch_time_;
  RunRecord record_;
  TimeLedger times_;
  MemoryLedger memory_;
  RendezvousTable rendezvous_;
  FlowsUnderWay flows_;
  Cores cores_;
  JobWaits job_waits_;
  std::map<std::pair<std::string, DeviceClassId>, Duration> time_spent_;  // In timed ops, by their label.
  IdVector<DeviceClassId, DeviceState> devices_;
  IdVector<CoreId, Cause> last_span_on_core_;
  Slab<IssuedOpId, IssuedOp> issued_;
  Slab<ProgramCounterId, ProgramCounter> counters_;
  std::vector<IssuedOpId> ready_;
  std::vector<ProgramCounterId> runnable_;
  std::int64_t ended_ = 0;
  std::int64_t flow_events_ = 0;
  std::int64_t guest_events_ = 0;
};

}  // namespace

RunRecord run_one_by_one(const FoldedPlan& plan, RunObserver* observer, const Watch& watch,
                         const std::map<int, Guest*>& guests) {
  Engine engine(observer, plan.options.rate_tolerance());
  PodResources resources(plan.pod, plan.folding, engine);
  Executor executor(plan, resources, observer, watch, guests);
  while (!executor.is_done()) {
    if (!engine.step()) throw executor.standstill();
  }
  return executor.take_record();
}

}  // namespace podsim
