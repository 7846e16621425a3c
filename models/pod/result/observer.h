#pragma once

#include <cstdint>
#include <optional>

#include "engine/sim/recorder.h"
#include "models/pod/ids.h"
#include "topology/graph/fabric.h"

namespace podsim {

// A span is one execution of an op. Spans are numbered from 0 as they open.
enum class SpanId : std::int64_t {};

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

  // The cause is the span that the op waited for last. It ended at `now`.
  virtual SpanId open_span(Duration now, DeviceClassId device, OpId op, std::optional<SpanId> cause) = 0;
  virtual void close_span(Duration now, SpanId span) = 0;

  virtual void set_memory(Duration now, DeviceClassId device, std::int64_t bytes) = 0;
  virtual void add_buffer(const Buffer& buffer) = 0;
  virtual void add_flow(const Flow& /*flow*/) {}
};

}  // namespace podsim
