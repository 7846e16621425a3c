#pragma once

#include <cstdint>
#include <string>

#include "analysis/exports/perfetto.pb.h"
#include "analysis/storage/spool.h"

namespace podsim {

// Writes a Perfetto trace as a stream of packets.
class TracePackets {
 public:
  using TrackId = std::uint64_t;

  TracePackets() { packet().set_sequence_flags(1); }  // The sequence starts afresh.

  TrackId add_process(int index, const std::string& name);
  TrackId add_track(TrackId process, const std::string& name) { return describe_track(process, name).uuid(); }
  TrackId add_counter(TrackId process, const std::string& name, const char* unit);

  // The result is good until the next call.
  perfetto::Event& add_event(TrackId track, perfetto::Event::Type type, std::int64_t picoseconds);

  Spool finish();

 private:
  void flush();
  perfetto::Packet& packet();
  perfetto::Track& describe_track(TrackId process, const std::string& name);

  perfetto::Trace batch_;
  Spool bytes_;
  TrackId tracks_ = 0;
};

}  // namespace podsim
