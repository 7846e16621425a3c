#include "models/pod/run/run_ahead.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <unordered_map>

#include "models/pod/run/chip_clock.h"
#include "models/pod/run/job_waits.h"
#include "models/pod/run/kernel_run.h"
#include "models/pod/run/rendezvous.h"
#include "models/pod/run/spare_hbm.h"
#include "models/pod/run/standstill.h"
#include "models/pod/run/step_log.h"
#include "models/pod/run/time_ledger.h"
#include "models/pod/run/work_totals.h"

namespace podsim {
namespace {

constexpr int kMostOpsAhead = 256;
constexpr std::size_t kMostPhasesInHbm = 48;  // On one device. The time to share it grows with their square.
constexpr std::int64_t kStepsBetweenReports = 1 << 14;
constexpr std::size_t kFetchedAhead = 4;
constexpr IssuedOpId kNone(-1);

constexpr int kFirstOfPhases = static_cast<int>(TimeCategory::kIci);
constexpr int kPeers = static_cast<int>(TimeCategory::kPeers);

class RunAhead final : Actor, RendezvousTable::Members {
 public:
  RunAhead(const FoldedPlan& plan, const Steps& steps, PodResources& resources, RunObserver* observer, StepLog* log,
           const Watch& watch)
      : Actor(resources.engine()),
        plan_(plan),
        resources_(resources),
        observer_(observer),
        log_(log),
        watch_(watch),
        steps_(steps),
        jitter_(plan.options.jitter()),
        has_hbm_(!plan.pod.device.ideal()),
        hbm_rate_(plan.pod.device.calibration().hbm_efficiency()),
        rendezvous_(plan, *this, *this, resources.routes(plan.options.routing())),
        devices_(plan.folding.devices.count()),
        latest_(devices_.size() * steps.names, kNone),
        unfinished_(plan.folding.devices.count()) {
    for (DeviceClassId id; id < devices_.end_id(); ++id) {
      const std::vector<Step>& own = steps.of_program[program_of(id)];
      devices_[id] = {.next = own.data(), .end = own.data() + own.size(), .jitter = {plan, id, OpRunner::kTensorCore}};
      const auto& slow = plan.pod.faults.chips();
      const auto faults = slow.find(plan.pod.fabric.chip_of(plan.folding.devices.representative(id)));
      if (faults != slow.end()) devices_[id].clock = ChipClock(faults->second);
      steps_in_all_ += steps_in(own);
      runnable_.push_back(id);
      if (log != nullptr) log->follow(id, devices_[id].hbm, devices_[id].clock);
    }
    if (observer != nullptr) observer->will_reach(least_time(DeviceClassId()));
    RunAhead::settle();
    resources.add_listener(*this);
  }

  bool is_done() const { return unfinished_ == 0 && under_way_ == 0; }
  bool is_crowded() const { return is_crowded_; }

  StuckError standstill() const {
    const Duration time = std::max(now(), std::ranges::max_element(devices_, {}, &Device::time)->time);
    return explain_standstill(resources_, time, rendezvous_.cuts(), rendezvous_.waits());
  }

  RunRecord take_record() const {
    RunRecord record{.events = engine().events(), .traffic = rendezvous_.traffic()};
    std::vector<std::optional<MemoryUse>> memory(plan_.program_classes.op_lists.size());
    for (DeviceClassId id; id < devices_.end_id(); ++id) {
      const Device& device = devices_[id];
      std::optional<MemoryUse>& held = memory[program_of(id)];
      if (!held) held = memory_in_program_order(plan_, steps_.of_program[program_of(id)]);
      RunRecord::Device& own = record.devices.emplace_back(device.time_in, std::max(device.time, device.booked), *held);
      own.time_in[kPeers] = own.end - std::accumulate(own.time_in.begin(), own.time_in.end(), Duration::zero());
      record.time = std::max(record.time, own.end);
    }
    TimeLedger(record.devices).close(record.time);
    if (log_ != nullptr) log_->close(record.time);
    add_work_totals(plan_, record);
    JobWaits(plan_).close(record);
    return record;
  }

 private:
  // Most of the run's time goes into fetching these, so each keeps all that it needs together.
  struct alignas(64) Device {
    const Step* next = nullptr;
    const Step* end = nullptr;
    Jitter jitter;
    Duration time{};    // When it can issue its next op.
    Duration booked{};  // Its waits are in `time_in` up to here.
    ChipClock clock;
    IssuedOpId awaited = kNone;
    IssuedOpId next_id;  // It numbers its own communication.
    int under_way = 0;
    int held_back = 0;
    int steps_ahead = 0;
    Cause cause;  // Of its next span.
    bool awaits_all = false;
    bool has_begun = false;
    std::array<int, kPeers - kFirstOfPhases> phases{};  // Those under way, by category.
    std::array<Duration, kTimeCategories> time_in{};
    std::vector<std::int64_t> trips_left;
    SpareHbm hbm;
  };
  struct Communication {
    const RendezvousTable::Participant* participant = nullptr;
    std::int64_t sequence_number = 0;
    RendezvousTable::Arrival arrival;
    Duration time{};
    Cause cause;
    int dependencies = 0;
  };
  using HeldId = Id<struct HeldTag>;

  Duration now() const { return engine().now(); }
  int program_of(DeviceClassId id) const {
    return plan_.program_classes.devices.of[plan_.folding.devices.built_representative(id)];
  }
  IssuedOpId& latest(DeviceClassId id, int name) { return latest_[name * devices_.size() + id]; }
  void prefetch(DeviceClassId id) const {
    const auto* const bytes = reinterpret_cast<const char*>(&devices_[id]);
    for (std::size_t line = 0; line < sizeof(Device); line += alignof(Device)) __builtin_prefetch(bytes + line);
  }
  void set_timer(Duration time, EventTag tag) { engine().set_timer(time - now(), {this, tag.pack()}); }

  double steps_in(const std::vector<Step>& steps) const {
    double count = 0;
    for (const Step& step : steps)
      count += plan_.program.ops[step.op].executions *
               (step.kind == Step::Kind::kEndRepeat ? static_cast<double>(step.times) : 1);
    return count;
  }

  // What its kernels take on a healthy chip.
  Duration least_time(DeviceClassId id) const {
    double seconds = 0;
    for (const Step& step : steps_.of_program[program_of(id)])
      seconds += plan_.program.ops[step.op].executions * to_seconds(to_duration(step.work));
    return to_duration(seconds * (1 - 1e-9));  // The sum must not round up.
  }

  void activity_ended(Engine::Tag tag) override {
    if (log_ != nullptr) log_->catch_up(now());
    const auto [kind, index] = EventTag::unpack(tag);
    if (kind == EventTag::kDeviceResumes) return runnable_.push_back(DeviceClassId(index));
    if (kind == EventTag::kRendezvousBegins) return due_.push_back(RendezvousId(index));
    if (kind == EventTag::kPhaseCrossedLinks) rendezvous_.end_part(RendezvousId(index), false);
    await_hbm(RendezvousId(index));
  }

  void settle() override {
    if (log_ != nullptr) log_->catch_up(now());
    rendezvous_.reroute(resources_.routes(plan_.options.routing()));
    while (!runnable_.empty() || !due_.empty()) {
      for (const DeviceClassId id : runnable_) advance(id);
      runnable_.clear();
      due_.swap(beginning_);
      for (const RendezvousId id : beginning_) {
        if (observer_ != nullptr) open_spans(id);
        proceed(id);
      }
      beginning_.clear();
    }
  }

  void advance(DeviceClassId id) {
    Device& device = devices_[id];
    book_wait(device);
    if (device.time <= now()) {
      device.time = now();
      device.steps_ahead = 0;
    }
    if (device.hbm.kernels() >= kMostOpsAhead) device.hbm.catch_up(device.clock.reading_at(now()));
    while (device.next != device.end) {
      if (!take_step(id, device, *device.next)) return;
      if (device.time > kTimeLimit) refuse_long_run();
      if (++steps_taken_ % kStepsBetweenReports == 0) report_progress(device);
    }
    --unfinished_;
  }

  // Returns whether the device may go on.
  bool take_step(DeviceClassId id, Device& device, const Step& step) {
    const bool communicates = step.kind == Step::Kind::kCommunication;
    const auto* participant = communicates ? plan_.communicators.find(step.participants, id) : nullptr;
    const bool waits_here = !communicates || (participant != nullptr && !step.async);
    if (waits_here && must_wait(id, device, step)) return false;
    ++device.next;
    if (communicates) return participant == nullptr || issue(id, device, step, *participant);
    if (step.name >= 0) latest(id, step.name) = kNone;
    switch (step.kind) {
      case Step::Kind::kMemory:
        if (log_ != nullptr) log_->add(now(), id, {&step, device.time});
        return true;
      case Step::Kind::kBeginRepeat: device.trips_left.push_back(step.times); return true;
      case Step::Kind::kEndRepeat:
        if (--device.trips_left.back() == 0) {
          device.trips_left.pop_back();
        } else {
          device.next = &step - step.jump;
        }
        break;
      default: work(id, device, step);
    }
    return ++device.steps_ahead < kMostOpsAhead || wait_for_clock(id, device);
  }

  bool must_wait(DeviceClassId id, Device& device, const Step& step) {
    for (const int name : step.after) {
      device.awaited = latest(id, name);
      if (device.awaited != kNone) return true;
    }
    device.awaits_all = step.fence && device.under_way > 0;
    return device.awaits_all;
  }

  static void spend(Device& device, TimeCategory category, Duration time) {
    device.time += time;
    device.time_in[static_cast<int>(category)] += time;
  }

  // This keeps a device's lists of kernels and communication short. Returns whether the device may go on at once.
  bool wait_for_clock(DeviceClassId id, const Device& device) {
    if (device.time <= now()) return true;
    set_timer(device.time, {EventTag::kDeviceResumes, id});
    return false;
  }

  // Runs a kernel or a delay.
  void work(DeviceClassId id, Device& device, const Step& step) {
    const Duration start = device.time;
    if (step.kind == Step::Kind::kKernel) {
      run_kernel(id, device, step);
    } else {
      spend(device, step.category, plan_.program.ops[step.op].wait);
    }
    if (observer_ != nullptr) device.cause = observer_->add_span(now(), start, device.time, id, step.op, device.cause);
  }

  void run_kernel(DeviceClassId id, Device& device, const Step& step) {
    const double launch = std::exchange(device.has_begun, true) ? 0 : step.launch;
    spend(device, step.category, to_duration(step.latency + launch + device.jitter.next(jitter_) * step.alone));
    const Duration work = device.clock.time_for(step.work, device.time);
    if (device.time > kTimeLimit - work) refuse_long_run();
    const Duration from = device.clock.reading_at(device.time);
    spend(device, step.category, work);
    const Duration to = device.clock.reading_at(device.time);
    if (has_hbm_ && step.hbm_share > 0) device.hbm.add_kernel(from, to, step.hbm_share);
    if (log_ != nullptr && to > from) log_->add(now(), id, {&step, from, to - from});
  }

  bool issue(DeviceClassId id, Device& device, const Step& step, const RendezvousTable::Participant& participant) {
    if (++under_way_ > kMostOpsUnderWay) refuse_ops_under_way(plan_.program.field_of(step.op));
    const IssuedOpId issued = device.next_id;
    ++device.next_id;
    ++device.under_way;
    const Communication own{
        &participant, rendezvous_.next_sequence_number(participant), {issued, id, step.op}, device.time, device.cause};
    std::optional<HeldId> held;
    for (const int name : step.after) {
      if (latest(id, name) == kNone) continue;
      if (!held) held_[held.emplace(held_.acquire())] = own;
      ++held_[*held].dependencies;
      ++device.held_back;
      dependents_.emplace(pair_key(id, latest(id, name)), *held);
    }
    if (step.name >= 0) latest(id, step.name) = issued;
    if (!step.async) device.awaited = issued;
    if (!held) arrive(own);
    return step.async && (device.under_way < kMostOpsAhead || wait_for_clock(id, device));
  }

  void arrive(const Communication& own) {
    const auto complete =
        rendezvous_.arrive(*own.participant, own.sequence_number, own.arrival, std::max(own.time, now()), own.cause);
    if (!complete) return;
    if (rendezvous_.began(*complete) == now()) return due_.push_back(*complete);
    set_timer(rendezvous_.began(*complete), {EventTag::kRendezvousBegins, *complete});
  }

  // A phase that has crossed its links waits for the earliest time at which it can have passed HBM, and looks again.
  void await_hbm(RendezvousId id) {
    Duration end = now();
    const std::span<const Demand> members = rendezvous_.in_hbm(id);
    const auto device_at = [&](std::size_t i) { return DeviceClassId(members[i].resource / kUnits); };
    for (std::size_t i = 0; i < std::min(kFetchedAhead, members.size()); ++i) prefetch(device_at(i));
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (i + kFetchedAhead < members.size()) prefetch(device_at(i + kFetchedAhead));
      Device& device = devices_[device_at(i)];
      device.hbm.catch_up(device.clock.reading_at(now()));
      end = std::max(end, device.clock.time_of(device.hbm.earliest_end(id)));
    }
    end > now() ? set_timer(end, {EventTag::kPhasePassedHbm, id}) : proceed(id);
  }

  void open_spans(RendezvousId id) {
    if (id >= spans_.end_id()) spans_.resize(id + 1);
    spans_[id].clear();
    for (const RendezvousTable::Arrival& arrival : rendezvous_.arrivals(id))
      spans_[id].push_back(observer_->open_span(now(), arrival.device, arrival.op, rendezvous_.cause(id)));
  }

  void proceed(RendezvousId id) {
    if (rendezvous_.proceed(id)) return;
    const std::vector<RendezvousTable::Arrival>& arrivals = rendezvous_.arrivals(id);
    for (std::size_t i = 0; i < arrivals.size(); ++i) {
      const Cause span = observer_ != nullptr ? Cause(spans_[id][i]) : std::nullopt;
      if (span) observer_->close_span(now(), *span);
      finish(arrivals[i], span);
    }
    rendezvous_.dismiss(id);
  }

  void release_dependents(Device& device, std::int64_t key, Cause span) {
    while (const auto dependent = dependents_.extract(key)) {
      --device.held_back;
      Communication& held = held_[dependent.mapped()];
      if (held.time <= now()) held.cause = span;
      if (--held.dependencies > 0) continue;
      arrive(held);
      held_.release(dependent.mapped());
    }
  }

  void finish(const RendezvousTable::Arrival& arrival, Cause span) {
    const auto [id, device_id, op] = arrival;
    Device& device = devices_[device_id];
    if (const int name = steps_.name_of[op]; name >= 0 && latest(device_id, name) == id)
      latest(device_id, name) = kNone;
    if (device.held_back > 0) release_dependents(device, pair_key(device_id, id), span);
    --under_way_;
    book_wait(device);
    --device.under_way;
    if (device.awaited != id && !(device.awaits_all && device.under_way == 0)) return;
    device.awaited = kNone;
    device.awaits_all = false;
    if (device.time <= now()) device.cause = span;
    runnable_.push_back(device_id);
  }

  // Time in which neither a kernel nor a phase runs is spent on peers, and is worked out at the end.
  void book_wait(Device& device) const {
    const Duration waited = now() - std::max(std::exchange(device.booked, now()), device.time);
    if (waited <= Duration::zero()) return;
    const auto* const first = std::ranges::find_if(device.phases, [](int count) { return count > 0; });
    if (first != device.phases.end()) device.time_in[kFirstOfPhases + (first - device.phases.begin())] += waited;
  }

  void count_phase(std::span<const RendezvousTable::Arrival> arrivals, TimeCategory category, int change) override {
    for (std::size_t i = 0; change > 0 && i < std::min(kFetchedAhead, arrivals.size()); ++i)
      prefetch(arrivals[i].device);
    for (std::size_t i = 0; i < arrivals.size(); ++i) {
      if (i + kFetchedAhead < arrivals.size()) prefetch(arrivals[i + kFetchedAhead].device);
      Device& device = devices_[arrivals[i].device];
      book_wait(device);
      device.phases[static_cast<int>(category) - kFirstOfPhases] += change;
    }
  }

  int start_in_hbm(RendezvousId id, Duration latency, Work work) override {
    if (latency > kTimeLimit - now()) refuse_long_run();
    for (const auto& [resource, load] : work.demands) {
      Device& device = devices_[DeviceClassId(resource / kUnits)];
      device.hbm.add_phase(id, device.clock.reading_at(now() + latency), work.seconds * load / hbm_rate_,
                           load / kHbmWeight);
      is_crowded_ = is_crowded_ || device.hbm.phases() > kMostPhasesInHbm;
    }
    return 0;
  }

  void report_progress(const Device& device) const {
    if (watch_.progress) watch_.progress(std::min(1.0, static_cast<double>(steps_taken_) / steps_in_all_));
    if (to_seconds(device.time) > watch_.deadline_s) throw PastDeadline();
  }

  const FoldedPlan& plan_;
  PodResources& resources_;
  RunObserver* observer_;
  StepLog* log_;  // Null if the observer is.
  const Watch& watch_;
  const Steps& steps_;
  double jitter_;
  bool has_hbm_;  // An ideal system's communication takes none.
  double hbm_rate_;
  RendezvousTable rendezvous_;
  IdVector<DeviceClassId, Device> devices_;
  std::vector<IssuedOpId> latest_;    // The op under way that each name means, on each device.
  Slab<HeldId, Communication> held_;  // What is issued, and waits for other communication of its device.
  std::unordered_multimap<std::int64_t, HeldId> dependents_;  // By that device and communication.
  IdVector<RendezvousId, std::vector<SpanId>> spans_;         // Of each arrival.
  int under_way_ = 0;
  bool is_crowded_ = false;
  std::vector<DeviceClassId> runnable_;
  std::vector<RendezvousId> due_;
  std::vector<RendezvousId> beginning_;
  int unfinished_;
  std::int64_t steps_taken_ = 0;
  double steps_in_all_ = 0;
};

}  // namespace

std::optional<RunRecord> run_ahead(const FoldedPlan& plan, const Steps& steps, RunObserver* observer,
                                   const Watch& watch) {
  const auto log = observer != nullptr ? std::make_unique<StepLog>(plan, *observer) : nullptr;
  Engine engine(log.get(), plan.options.rate_tolerance());
  PodResources resources(plan.pod, plan.folding, engine);
  RunAhead executor(plan, steps, resources, observer, log.get(), watch);
  while (!executor.is_done()) {
    if (executor.is_crowded()) return std::nullopt;
    if (!engine.step()) throw executor.standstill();
  }
  return executor.take_record();
}

}  // namespace podsim
