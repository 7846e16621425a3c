#pragma once

#include <cstdint>
#include <optional>

#include "engine/sim/recorder.h"
#include "models/pod/ids.h"
#include "topology/graph/fabric.h"

namespace podsim {

// A span is one execution of an op. Its observer chooses its id.
enum class SpanId : std::int64_t {};

// The span that an op waited for last. It ends just as the op's own starts, unless it is held.
using Cause = std::optional<SpanId>;

// Hears all that a run does. Ids are those of its RunSubject.
class RunObserver : public UsageRecorder {
 public:
  struct Buffer {
    DeviceClassId device;
    OpId op;
    std::int64_t bytes;
    Duration start;
    Duration end;
    std::int64_t peak;  // Numbers the device's highest peak so far, if the buffer was alive at it; else 0.
  };

  // A transfer, or one flow of a `flows` op.
  struct Flow {
    OpId op;
    DeviceId from;
    DeviceId to;
    std::int64_t bytes;
    Duration arrival;  // At its sender.
    Duration end;
  };

  virtual SpanId open_span(Duration now, DeviceClassId device, OpId op, Cause cause) = 0;
  virtual void close_span(Duration now, SpanId span) = 0;

  // The span has ended, but will be the cause of one that starts as late as `until`.
  virtual void hold_span(Duration /*now*/, Duration /*until*/, SpanId /*span*/) {}

  // A whole span, which may start after `now`.
  virtual SpanId add_span(Duration now, Duration start, Duration end, DeviceClassId device, OpId op, Cause cause) = 0;

  // The observer may keep loads and memory in bins of time. Within a bin, only the calls about one resource or device
  // need come in order, and a mean load will do. This returns the end of the bin that goes on after `time`.
  virtual Duration end_of_bin(Duration /*time*/) const { return Duration::max(); }
  virtual void will_reach(Duration /*time*/) {}  // The run lasts at least so long, so the bins may widen now.

  virtual void set_memory(Duration now, DeviceClassId device, std::int64_t bytes) = 0;
  virtual void add_buffer(const Buffer& buffer) = 0;
  virtual void add_flow(const Flow& /*flow*/) {}
};

}  // namespace podsim
