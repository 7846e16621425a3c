#include "analysis/exports/trace_packets.h"

#include <utility>

namespace podsim {
namespace {

constexpr int kPacketsInBatch = 10'000;

}  // namespace

// Concatenated Trace messages parse as one.
void TracePackets::flush() {
  bytes_.append(batch_.SerializeAsString());
  batch_.Clear();
}

Spool TracePackets::finish() {
  flush();
  return std::move(bytes_);
}

perfetto::Packet& TracePackets::packet() {
  if (batch_.packet_size() == kPacketsInBatch) flush();
  perfetto::Packet& packet = *batch_.add_packet();
  packet.set_sequence(1);
  return packet;
}

perfetto::Event& TracePackets::add_event(TrackId track, perfetto::Event::Type type, std::int64_t picoseconds) {
  perfetto::Packet& own = packet();
  own.set_timestamp(picoseconds / 1000);
  own.mutable_event()->set_track(track);
  own.mutable_event()->set_type(type);
  return *own.mutable_event();
}

TracePackets::TrackId TracePackets::add_process(int index, const std::string& name) {
  perfetto::Track& track = *packet().mutable_track();
  track.set_uuid(++tracks_);
  track.mutable_process()->set_pid(index + 1);  // Process 0 is the kernel's.
  track.mutable_process()->set_name(name);
  return tracks_;
}

perfetto::Track& TracePackets::describe_track(TrackId process, const std::string& name) {
  perfetto::Track& track = *packet().mutable_track();
  track.set_uuid(++tracks_);
  track.set_parent(process);
  track.set_name(name);
  return track;
}

TracePackets::TrackId TracePackets::add_counter(TrackId process, const std::string& name, const char* unit) {
  describe_track(process, name).mutable_counter()->set_unit(unit);
  return tracks_;
}

}  // namespace podsim
