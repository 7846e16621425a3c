#include "models/pod/run/executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/pod/run/capacities.h"
#include "models/pod/run/compute_units.h"
#include "models/pod/run/event_tag.h"
#include "models/pod/run/memory_ledger.h"
#include "models/pod/run/network.h"

namespace podsim {
namespace {

constexpr int kMostInFlight = 20'000'000;
constexpr std::int64_t kOpsBetweenReports = 1 << 10;

// An op that a row has issued, and that has not ended.
struct Instance {
  int row = 0;
  int step = 0;
  int obstacles = 0;   // To its start; for a repeat under way, to its end.
  int repeat = kNone;  // The one that issued it.
  int blocks = kNone;  // The cursor that waits for it.
  int buffer = kNone;
  std::int64_t number = 0;  // In the row's program order.
  std::int64_t turn = 0;
  const FoldedRun::Seat* seat = nullptr;
  SpanId span = kNoSpan;  // Its own once it has one; until then, its cause.
  std::vector<int> waiters;
};

// A place in a row's script. The program has one, and each repeat under way has another.
struct Cursor {
  int row;
  int begin;
  int end;
  int at;
  std::int64_t trips_left;
  int repeat;  // Its instance.
  int depth;
  SpanId cause;
};

struct Row {
  std::vector<int> latest;  // The instance under way that each name means.
  std::int64_t issued = 0;
  int in_flight = 0;
  int fence = kNone;
  int fence_depth = 0;
};

class Executor {
 public:
  Executor(const FoldedRun& run, RunObserver* observer, const Watch& watch)
      : run_(run),
        steps_(run.steps().all),
        observer_(observer),
        watch_(watch),
        outcome_{.rows = std::vector<Outcome::Row>(run.rows())},
        engine_(observer),
        times_(outcome_.rows),
        memory_(run.steps(), outcome_.rows, observer),
        network_(run, engine_, times_),
        units_(run, engine_, times_),
        rows_(run.rows(), Row{std::vector<int>(run.steps().names, kNone)}),
        last_span_on_core_(units_.cores(), kNoSpan) {}

  Outcome run() {
    add_resources(run_, engine_);
    change_faults(0);
    for (int row = 0; row < run_.rows(); ++row) {
      open_cursor({row, 0, static_cast<int>(run_.script(row).size()), 0, 1, kNone, 0, kNoSpan});
    }
    for (settle(); instances_.in_use() > 0; settle()) {
      const auto tags = engine_.advance();
      if (tags.empty()) throw StuckError(explain_standstill());
      // Links change last, so that what ends at this instant ends on the old ones.
      std::optional<int> fault_change;
      for (const Engine::Tag tag : tags) {
        const auto [kind, index] = EventTag::unpack(tag);
        if (kind == EventTag::kOpEnds) end_work(index);
        if (kind == EventTag::kOpMayStart) clear_obstacle(index, kNoSpan);
        if (kind == EventTag::kLegEnds) proceed(index);
        if (kind == EventTag::kFaultsChange) fault_change = index;
      }
      if (fault_change) change_faults(*fault_change);
    }
    return close();
  }

 private:
  Duration now() const { return engine_.now(); }

  void change_faults(int index) {
    const auto& changes = run_.pod().faults.changes();
    apply_faults(run_, engine_);
    network_.set_outage(changes[index].outage);
    if (index + 1 == std::ssize(changes)) return;
    engine_.set_timer(changes[index + 1].time - now(), EventTag{EventTag::kFaultsChange, index + 1}.pack());
  }

  // Does all that takes no time. Ops that were waiting go before those yet to be issued, and cores choose last.
  void settle() {
    std::size_t next_ready = 0;
    std::size_t next_awake = 0;
    while (next_ready < ready_.size() || next_awake < awake_.size()) {
      if (next_ready < ready_.size()) {
        start(ready_[next_ready++]);
      } else {
        issue_from(awake_[next_awake++]);
      }
      if (next_ready == ready_.size()) ready_.resize(next_ready = 0);
      if (next_awake == awake_.size()) awake_.resize(next_awake = 0);
    }
    while (const auto started = units_.start_next()) {
      if (started->has_queued) instances_[started->instance].span = last_span_on_core_[started->core];
      open_span(started->instance);
    }
  }

  void open_cursor(const Cursor& cursor) {
    awake_.push_back(cursors_.acquire());
    cursors_[awake_.back()] = cursor;
  }

  void issue_from(int id) {
    Cursor& cursor = cursors_[id];
    const std::vector<int>& script = run_.script(cursor.row);
    while (cursor.at < cursor.end || (cursor.at = cursor.begin, --cursor.trips_left > 0)) {
      const int step = script[cursor.at];
      cursor.at = steps_[step].is_repeat() ? position_in(script, steps_[step].body_end) : cursor.at + 1;
      if (issue(step, id)) return;
    }
    cursors_.release(id);
    if (cursor.repeat == kNone) return;
    release_cursor(instances_[cursor.repeat], cursor.cause);
    end_part_of(cursor.repeat, cursor.cause);
  }

  void release_cursor(Instance& instance, SpanId cause) {
    if (instance.blocks == kNone) return;
    cursors_[instance.blocks].cause = cause;
    awake_.push_back(std::exchange(instance.blocks, kNone));
  }

  // The next op follows a repeat's last trip, but the repeat has ended only when all that it issued has.
  void end_part_of(int repeat, SpanId cause) {
    instances_[repeat].span = cause;
    if (--instances_[repeat].obstacles == 0) finish(repeat);
  }

  static int position_in(const std::vector<int>& script, int step) {
    return static_cast<int>(std::lower_bound(script.begin(), script.end(), step) - script.begin());
  }

  // Returns whether the cursor must wait for the op.
  bool issue(int step_id, int cursor_id) {
    const Step& step = steps_[step_id];
    const Cursor& cursor = cursors_[cursor_id];
    Row& row = rows_[cursor.row];
    const FoldedRun::Seat* seat = step.is_exchange() ? run_.seat(step, cursor.row) : nullptr;
    if (step.is_exchange() && seat == nullptr) return false;
    if (instances_.in_use() == kMostInFlight) {
      throw InputError(run_.steps().field_of(step_id),
                       fmt::format("the run passes the limit of {} ops under way at once", format_count(kMostInFlight)),
                       "let each trip of a repeat wait for the one before");
    }
    const int id = instances_.acquire();
    Instance& instance = instances_[id];
    instance.row = cursor.row;
    instance.step = step_id;
    instance.blocks = step.async ? kNone : cursor_id;
    instance.number = row.issued++;
    instance.seat = seat;
    instance.repeat = cursor.repeat;
    if (cursor.repeat != kNone) ++instances_[cursor.repeat].obstacles;
    instance.span = cursor.cause;
    if (seat != nullptr) instance.turn = network_.take_turn(*seat);
    if (step.op->has_allocate()) instance.buffer = memory_.reserve(cursor.row, step_id);
    if (step.op->has_free()) instance.buffer = memory_.claim(cursor.row, step_id);

    for (const int name : step.after) {
      if (row.latest[name] == kNone) continue;
      instances_[row.latest[name]].waiters.push_back(id);
      ++instance.obstacles;
    }
    if (step.fence && row.in_flight > cursor.depth) {
      row.fence = id;
      row.fence_depth = cursor.depth;
      ++instance.obstacles;
    }
    if (step.op->has_transfer() && step.wait > now()) {
      engine_.set_timer(step.wait - now(), EventTag{EventTag::kOpMayStart, id}.pack());
      ++instance.obstacles;
    }
    ++row.in_flight;
    if (step.name != kNone) row.latest[step.name] = id;
    if (instance.obstacles == 0) ready_.push_back(id);
    return !step.async;
  }

  void clear_obstacle(int id, SpanId cause) {
    instances_[id].span = cause;
    if (--instances_[id].obstacles == 0) ready_.push_back(id);
  }

  void start(int id) {
    const Instance& instance = instances_[id];
    const Step& step = steps_[instance.step];
    if (step.cost != kNone) return units_.enqueue(instance.row, {now(), instance.number, id, instance.step});
    if (step.is_exchange()) return arrive(id);
    if (step.is_repeat()) return start_repeat(id);
    if (step.op->has_delay()) {
      open_span(id);
      if (!step.async) times_.enter(instance.row, State::kDelay, now());
      engine_.set_timer(step.wait, EventTag{EventTag::kOpEnds, id}.pack());
      return;
    }
    if (step.op->has_allocate()) memory_.allocate(instance.buffer, now());
    if (step.op->has_free()) memory_.free(instance.buffer, now());
    finish(id);
  }

  void start_repeat(int id) {
    const Instance& instance = instances_[id];
    const Step& step = steps_[instance.step];
    const std::vector<int>& script = run_.script(instance.row);
    const int begin = position_in(script, instance.step + 1);
    const int end = position_in(script, step.body_end);
    if (begin == end || step.op->repeat().times() == 0) return finish(id);
    const int depth = instance.blocks == kNone ? 0 : cursors_[instance.blocks].depth + 1;
    instances_[id].obstacles = 1;
    open_cursor({instance.row, begin, end, begin, step.op->repeat().times(), id, depth, instance.span});
  }

  void arrive(int id) {
    const Instance& last = instances_[id];
    const auto meeting = network_.arrive(*last.seat, last.turn, {id, last.row, last.step});
    if (!meeting) return;
    const SpanId cause = last.span;
    for (const Network::Arrival& member : network_.members(*meeting)) {
      instances_[member.instance].span = cause;
      open_span(member.instance);
    }
    proceed(*meeting);
  }

  void proceed(int meeting) {
    if (network_.proceed(meeting)) return;
    for (const Network::Arrival& member : network_.members(meeting)) {
      close_span(member.instance);
      finish(member.instance);
    }
    network_.dismiss(meeting);
  }

  void end_work(int id) {
    const Instance& instance = instances_[id];
    const Step& step = steps_[instance.step];
    if (step.cost != kNone) {
      const int core = units_.core_of(instance.row, step);
      units_.finish(core);
      last_span_on_core_[core] = instance.span;
    } else if (!step.async) {
      times_.leave(instance.row, State::kDelay, now());
    }
    close_span(id);
    finish(id);
  }

  void finish(int id) {
    Instance& instance = instances_[id];
    const int row_id = instance.row;
    Row& row = rows_[row_id];
    if (const int name = steps_[instance.step].name; name != kNone && row.latest[name] == id) row.latest[name] = kNone;
    for (const int waiter : instance.waiters) clear_obstacle(waiter, instance.span);
    instance.waiters.clear();
    // All that may remain is the fence itself and the repeats that it stands in.
    if (--row.in_flight == row.fence_depth + 1 && row.fence != kNone)
      clear_obstacle(std::exchange(row.fence, kNone), instance.span);
    release_cursor(instance, instance.span);
    instances_.release(id);
    if (instance.repeat != kNone) end_part_of(instance.repeat, instance.span);
    if (++ended_ % kOpsBetweenReports != 0) return;
    if (watch_.progress) watch_.progress(static_cast<double>(ended_) / run_.total_ops());
    if (watch_.deadline_s < HUGE_VAL && to_seconds(now()) + units_.least_seconds_left(row_id) > watch_.deadline_s)
      throw PastDeadline();
  }

  void open_span(int id) {
    Instance& instance = instances_[id];
    if (observer_ != nullptr) instance.span = observer_->open_span(now(), instance.row, instance.step, instance.span);
  }

  void close_span(int id) {
    if (observer_ != nullptr) observer_->close_span(now(), instances_[id].span);
  }

  std::string explain_standstill() const {
    constexpr std::size_t kMostLines = 12;
    std::vector<std::string> lines = dead_chips(run_.pod(), now());
    const std::vector<std::string> cuts = network_.cuts();
    const char* reason = !lines.empty()  ? "a dead chip stops the run"
                         : !cuts.empty() ? "the network is cut"
                                         : "deadlock";
    for (const std::string& line : cuts.empty() ? network_.waits() : cuts) lines.push_back(line);
    if (lines.empty()) lines.emplace_back("an op's `after` names a repeat that it stands in");
    if (lines.size() > kMostLines) {
      lines[kMostLines] = fmt::format("and {} more", lines.size() - kMostLines);
      lines.resize(kMostLines + 1);
    }
    return fmt::format("{}: nothing can go on at {}\n  {}", reason, format_seconds(to_seconds(now())),
                       join(lines, "\n  "));
  }

  Outcome close() {
    memory_.close(now());
    outcome_.time = now();
    outcome_.events = engine_.events();
    outcome_.efforts = network_.efforts();
    outcome_.busy_seconds.resize(run_.cut_resource() + 1);
    units_.add_busy_seconds(outcome_.busy_seconds);
    for (const Outcome::Effort& effort : outcome_.efforts) {
      for (const auto& [resource, load] : run_.leg(effort.leg).demands)
        outcome_.busy_seconds[resource] += load * effort.seconds;
    }
    return std::move(outcome_);
  }

  const FoldedRun& run_;
  const std::vector<Step>& steps_;
  RunObserver* observer_;
  const Watch& watch_;
  Outcome outcome_;
  Engine engine_;
  TimeLedger times_;
  MemoryLedger memory_;
  Network network_;
  ComputeUnits units_;
  std::vector<Row> rows_;
  std::vector<SpanId> last_span_on_core_;
  Slab<Instance> instances_;
  Slab<Cursor> cursors_;
  std::vector<int> ready_;
  std::vector<int> awake_;
  std::int64_t ended_ = 0;
};

}  // namespace

Outcome execute(const FoldedRun& run, RunObserver* observer, const Watch& watch) {
  return Executor(run, observer, watch).run();
}

double mean_busy_seconds(const FoldedRun& run, const Outcome& outcome, Unit unit) {
  double seconds = 0;
  for (int row = 0; row < run.rows(); ++row)
    seconds += run.devices_in_row(row) * outcome.busy_seconds[FoldedRun::resource(row, unit)];
  return seconds / run.pod().fabric.devices();
}

}  // namespace podsim
