#include "scenarios/studies/fit/robust_fit.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <random>

namespace podsim {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using Point = std::vector<double>;

constexpr double kKink = 0.02;
constexpr double kPull = 0.03;

// Each measurement sees the first parameter directly.
FitProblem direct_readings(const Point& readings, std::vector<FitProblem::Parameter> parameters) {
  return {std::move(parameters), Point(readings.size(), 1),
          [readings](int i, const Point& x) { return x[0] - readings[i]; }};
}

TEST(RobustFit, AnOutlierCountsAsOneVote) {
  // Four readings pull with e / hypot(e, kink) each, and the outlier with 1, so e = kink / sqrt(15). The mean is 0.76.
  const FitResult fit = robust_fit(direct_readings({0.2, 0.2, 0.2, 0.2, 3}, {{}}), 1);
  EXPECT_NEAR(fit.x[0], 0.2 + kKink / std::sqrt(15), 0.001);
}

TEST(RobustFit, ThePriorStopsAParameterWhereItsPullMatchesTheData) {
  // Far from its reading, a measurement pulls with its weight, and the prior with pull x distance / width^2.
  const FitResult fit = robust_fit(direct_readings({5}, {{.width = 0.3}}), 1);
  EXPECT_NEAR(fit.x[0], 0.3 * 0.3 / kPull, 0.01);
}

TEST(RobustFit, NeverEvaluatesPastABound) {
  for (const double side : {-1, 1}) {
    const auto error = [&](int /*measurement*/, const Point& x) {
      EXPECT_LE(std::abs(x[0]), 0.25);
      return x[0] - side;
    };
    EXPECT_NEAR(robust_fit({{{.floor = -0.25, .ceiling = 0.25}}, {1}, error}, 1).x[0], 0.25 * side, 1e-9);
  }
}

TEST(RobustFit, TheCovarianceIsThatOfALinearGaussianModel) {
  // One exact reading of x0 + x1 has the variance kink x pull. With unit priors, the posterior is I - 11' / (2 + that).
  const FitResult fit = robust_fit({{{}, {}}, {1}, [](int /*i*/, const Point& x) { return x[0] + x[1]; }}, 1);
  const double shared = 1 / (2 + kKink * kPull);
  EXPECT_THAT(fit.covariance[0], ElementsAre(DoubleNear(1 - shared, 1e-9), DoubleNear(-shared, 1e-9)));
  EXPECT_THAT(fit.is_fitted, ElementsAre(true, true));
}

TEST(RobustFit, AParameterThatTheDataHardlySeesKeepsItsStart) {
  const auto error = [](int i, const Point& x) { return x[0] + 0.002 * i * x[1] - 0.3 - 0.03 * i; };
  const FitResult fit = robust_fit({{{}, {.start = 0.7}, {.start = -2, .width = 3}}, {1, 1}, error}, 1);
  EXPECT_THAT(fit.is_fitted, ElementsAre(true, false, false));
  EXPECT_THAT(fit.x, ElementsAre(DoubleNear(0.314, 0.005), 0.7, -2));
  EXPECT_NEAR(fit.covariance[2][2], 3 * 3, 1e-9);
}

TEST(RobustFit, AParameterThatIsMovedUntilItNoLongerMattersStaysMoved) {
  const auto error = [](int /*measurement*/, const Point& x) { return std::max(x[0], -0.5) + 0.6; };
  const FitResult fit = robust_fit({{{}}, {1}, error}, 1);
  EXPECT_LE(fit.x[0], -0.49);
  EXPECT_TRUE(fit.is_fitted[0]);
}

// Times are sums of three of twelve costs, as a run's time is of a few constants.
TEST(RobustFit, FindsRandomCostsInFewEvaluationsOnAnyNumberOfThreads) {
  constexpr int kCosts = 12;
  constexpr int kMeasurements = 48;
  for (unsigned seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto draw = [&](double low, double high) { return low + (high - low) * (random() % 1000) / 1000; };
    Point truth(kCosts);
    for (double& cost : truth) cost = draw(-1, 1);
    std::vector<Point> counts(kMeasurements, Point(kCosts));
    for (int i = 0; i < kMeasurements; ++i) {
      counts[i][i % kCosts] = 1;
      for (int other = 0; other < 2; ++other) counts[i][random() % kCosts] += draw(0, 1);
    }
    const auto log_time = [&](int i, const Point& x) {
      double time = 0;
      for (int j = 0; j < kCosts; ++j) time += counts[i][j] * std::exp(x[j]);
      return std::log(time);
    };
    std::atomic<int> evaluations = 0;
    const FitProblem problem{std::vector<FitProblem::Parameter>(kCosts), Point(kMeasurements, 1),
                             [&](int i, const Point& x) { return ++evaluations, log_time(i, x) - log_time(i, truth); }};
    const FitResult fit = robust_fit(problem, 1);
    EXPECT_THAT(fit.x, testing::Pointwise(DoubleNear(0.02), truth));
    EXPECT_LT(evaluations, (kCosts + 4) * kMeasurements);  // One Jacobian, and three steps.
    EXPECT_EQ(robust_fit(problem, 3).x, fit.x);
  }
}

TEST(RobustFit, WithoutMeasurementsItReturnsThePrior) {
  const auto error = [](int /*measurement*/, const Point& /*x*/) -> double { throw std::logic_error("evaluated"); };
  const FitResult fit = robust_fit({{{.start = 2}}, {0, 0}, error}, 2);
  EXPECT_THAT(fit.x, ElementsAre(2));
  EXPECT_THAT(fit.is_fitted, ElementsAre(false));
}

}  // namespace
}  // namespace podsim
