#pragma once

#include <functional>
#include <vector>

namespace podsim {

using Vector = std::vector<double>;

// Minimises  sum of weight x sqrt(error^2 + kink^2)  +  pull x sum of ((x - start) / width)^2 / 2,  with x at most its
// ceiling, by damped Gauss-Newton steps. The first sum is nearly the mean absolute error, so outliers count little.
class RobustFit {
 public:
  struct Unknown {
    double start;
    double width;
    double ceiling;
  };
  using Errors = std::function<Vector(const Vector&)>;

  RobustFit(std::vector<Unknown> unknowns, Errors errors)
      : unknowns_(std::move(unknowns)), errors_(std::move(errors)) {}

  Vector solve(const Vector& weights);

  // After solve(): the fit for other weights. It keeps the last slopes, so it needs few more runs.
  Vector solve_again(const Vector& weights) const;

  // After solve(): whether any error depends on this unknown.
  bool matters(std::size_t unknown) const;

 private:
  struct Point {
    Vector x;
    Vector errors;
  };

  double loss(const Point& point, const Vector& weights) const;
  void measure_slopes();
  Vector best_of_linear_model(const Point& from, const Vector& weights) const;
  bool improve(Point& point, const Vector& weights) const;

  std::vector<Unknown> unknowns_;
  Errors errors_;
  Point best_;
  std::vector<Vector> slopes_;  // By unknown, then error.
};

}  // namespace podsim
