#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/storage/hdf5_writer.h"
#include "analysis/timeline/selection.h"
#include "models/pod/result/observer.h"

namespace podsim {

// The mean HBM that each holder takes in each bin of time, on an even spread of the recorded rows. A holder is the
// buffers of one kind, such as all weights. Every buffer counts, also those that the timeline does not list.
class MemoryHolders {
 public:
  MemoryHolders(const RunSubject& run, const Selection& selection) : run_(run), selection_(selection) {}

  void add(const RunObserver::Buffer& buffer);
  void finish(Duration end) { widen_to(selection_.within_window(end)); }

  // The largest holders of each row, and one more for the rest. It writes nothing if no memory was held.
  void write(Hdf5Writer& file) const;

 private:
  using Areas = std::vector<double>;  // Bytes times picoseconds, in each bin.

  int holder_of(OpId op);
  void widen_to(Duration end);

  const RunSubject& run_;
  const Selection& selection_;
  Duration width_ = std::chrono::nanoseconds(1);
  Duration end_{};
  std::vector<std::string> names_;
  std::map<OpId, int> holders_;
  std::map<int, std::map<int, Areas>> areas_;  // By row and holder.
};

}  // namespace podsim
