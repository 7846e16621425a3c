#include "scenarios/studies/calibration/least_squares.h"

#include <algorithm>
#include <cmath>

namespace podsim {
namespace {

constexpr double kKink = 0.02;  // About the noise between runs.
constexpr double kPull = 0.03;  // Moving an unknown by its width must gain half this much error in some group.
constexpr double kProbe = 0.03;
constexpr int kMostSteps = 10;
constexpr int kMostStepsAgain = 4;

}  // namespace

double RobustFit::loss(const Point& point, const Vector& weights) const {
  double sum = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) sum += weights[i] * std::hypot(point.errors[i], kKink);
  for (std::size_t j = 0; j < unknowns_.size(); ++j)
    sum += kPull * std::pow((point.x[j] - unknowns_[j].start) / unknowns_[j].width, 2) / 2;
  return sum;
}

void RobustFit::measure_slopes() {
  slopes_.clear();
  for (std::size_t j = 0; j < unknowns_.size(); ++j) {
    Vector x = best_.x;
    x[j] -= kProbe;
    Vector& slope = slopes_.emplace_back(errors_(x));
    for (std::size_t i = 0; i < slope.size(); ++i) slope[i] = (best_.errors[i] - slope[i]) / kProbe;
  }
}

// Coordinate descent, with the errors taken to be linear in x within a width of where it begins.
Vector RobustFit::best_of_linear_model(const Point& from, const Vector& weights) const {
  constexpr int kSweeps = 500;
  Point point = from;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (std::size_t j = 0; j < unknowns_.size(); ++j) {
      const auto [start, width, ceiling] = unknowns_[j];
      double curvature = kPull / (width * width);
      double gradient = curvature * (point.x[j] - start);
      for (std::size_t i = 0; i < weights.size(); ++i) {
        const double weight = weights[i] / std::hypot(point.errors[i], kKink);
        gradient += weight * point.errors[i] * slopes_[j][i];
        curvature += weight * slopes_[j][i] * slopes_[j][i];
      }
      const double next =
          std::min(ceiling, std::clamp(point.x[j] - gradient / curvature, from.x[j] - width, from.x[j] + width));
      for (std::size_t i = 0; i < weights.size(); ++i) point.errors[i] += slopes_[j][i] * (next - point.x[j]);
      point.x[j] = next;
    }
  }
  return point.x;
}

bool RobustFit::improve(Point& point, const Vector& weights) const {
  constexpr int kMostHalvings = 3;
  constexpr double kLeastGain = 1e-3;
  Point trial{best_of_linear_model(point, weights)};
  for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
    trial.errors = errors_(trial.x);
    if (const double gain = 1 - loss(trial, weights) / loss(point, weights); gain > 0) {
      point = std::move(trial);
      return gain > kLeastGain;
    }
    for (std::size_t j = 0; j < trial.x.size(); ++j) trial.x[j] = (trial.x[j] + point.x[j]) / 2;
  }
  return false;
}

Vector RobustFit::solve(const Vector& weights) {
  best_.x.clear();
  for (const Unknown& unknown : unknowns_) best_.x.push_back(unknown.start);
  best_.errors = errors_(best_.x);
  for (int step = 0; step < kMostSteps; ++step) {
    measure_slopes();
    if (!improve(best_, weights)) break;
  }
  return best_.x;
}

Vector RobustFit::solve_again(const Vector& weights) const {
  Point point = best_;
  for (int step = 0; step < kMostStepsAgain; ++step) {
    if (!improve(point, weights)) break;
  }
  return point.x;
}

bool RobustFit::matters(std::size_t unknown) const {
  constexpr double kLeastSlope = 0.02;
  return std::any_of(slopes_[unknown].begin(), slopes_[unknown].end(),
                     [](double slope) { return std::abs(slope) > kLeastSlope; });
}

}  // namespace podsim
