#pragma once

#include <cmath>
#include <functional>
#include <vector>

namespace podsim {

// Robust least squares for errors that are costly to evaluate. It minimises
//
//   sum of weight x sqrt(error^2 + kink^2)  +  pull x sum of ((x - start) / width)^2 / 2
//
// within bounds on x. The first sum is nearly the absolute error, so outliers count little; the second is a normal
// prior. Errors and parameters are meant to be the logarithms of times and of the constants that they depend on.
struct FitProblem {
  struct Parameter {
    double start = 0;
    double width = 1;  // The prior's standard deviation.
    double floor = -HUGE_VAL;
    double ceiling = HUGE_VAL;
    bool raises_errors = true;  // Whether a larger value makes errors larger, rather than smaller.
  };

  std::vector<Parameter> parameters;
  std::vector<double> weights;  // One for each measurement. One of weight zero is never evaluated.

  // The signed error of one measurement. Several threads call it at once.
  std::function<double(int measurement, const std::vector<double>& x)> error;

  double pull = 0.03;        // Moving a parameter by its width must gain half this much error in some group.
  double least_gain = 1e-3;  // A step is tried only if it promises to take this share off the loss.
};

struct FitResult {
  std::vector<double> x;
  std::vector<bool> is_fitted;  // False where the data does not pin a parameter down. It then keeps its start.

  // Of the posterior, linearised near x. It is the prior's where the data says nothing.
  std::vector<std::vector<double>> covariance;
};

// The result does not depend on `threads`.
FitResult robust_fit(const FitProblem& problem, int threads);

}  // namespace podsim
