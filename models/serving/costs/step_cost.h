#pragma once

namespace podsim::serving {

// How long some work takes, and for how long it keeps the mean device's units busy at their nominal rates.
struct StepCost {
  double seconds = 0;
  double mxu = 0;
  double vpu = 0;
  double hbm = 0;

  void add(const StepCost& other, double times = 1) {
    seconds += times * other.seconds;
    mxu += times * other.mxu;
    vpu += times * other.vpu;
    hbm += times * other.hbm;
  }
};

}  // namespace podsim::serving
