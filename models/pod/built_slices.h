#pragma once

#include <numeric>
#include <vector>

namespace podsim {

// The slices that are built and routed, numbered from 0. The last of them stands for all that are left out too.
class BuiltSlices {
 public:
  BuiltSlices() = default;

  // Of the system's `all` slices, those in `built`, in that order.
  BuiltSlices(int all, std::vector<int> built) : built_(std::move(built)), stand_in_(all, count() - 1) {
    for (int index = 0; index < count(); ++index) stand_in_[built_[index]] = index;
  }

  static BuiltSlices every_one(int all) {
    std::vector<int> built(all);
    std::iota(built.begin(), built.end(), 0);
    return {all, std::move(built)};
  }

  int count() const { return static_cast<int>(built_.size()); }
  int left_out() const { return static_cast<int>(stand_in_.size()) - count(); }
  int stand_in(int slice) const { return stand_in_[slice]; }
  int original(int built) const { return built_[built]; }

  // The same for the id of something of which each slice has `per_slice`.
  int stand_in(int id, int per_slice) const { return stand_in(id / per_slice) * per_slice + id % per_slice; }
  int original(int id, int per_slice) const { return original(id / per_slice) * per_slice + id % per_slice; }

  bool operator==(const BuiltSlices&) const = default;

 private:
  std::vector<int> built_;
  std::vector<int> stand_in_;
};

}  // namespace podsim
