// A trust-region method. Eigen's Levenberg-Marquardt minimises the loss of a linear model of the errors, which costs no
// evaluation. The model's slopes come from finite differences, and then from Broyden's updates until progress stalls.
// This is the only source that includes Eigen, and it has a folder to itself so that it is seldom recompiled.
#include "scenarios/studies/fit/robust_fit.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <unsupported/Eigen/NonLinearOptimization>

#include "scenarios/studies/parallel.h"

namespace podsim {
namespace {

using Eigen::ArrayXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kKink = 0.02;   // About the noise between runs.
constexpr double kPull = 0.03;   // Moving a parameter by its width must gain half this much error in some group.
constexpr double kProbe = 0.03;  // The step of a finite difference.

ArrayXd smooth_abs(const ArrayXd& errors) { return (errors.square() + kKink * kKink).sqrt(); }

struct FitLoss {
  ArrayXd weights;
  ArrayXd start;
  ArrayXd width;

  double operator()(const ArrayXd& x, const ArrayXd& errors) const {
    return (weights * smooth_abs(errors)).sum() + kPull * ((x - start) / width).square().sum() / 2;
  }
};

// The errors as linear functions of x, within a box. Half the sum of its squared residuals is the loss, less a
// constant, plus a steep penalty outside the box. The member functions are those that Eigen's solver calls.
struct LinearModel {
  static constexpr double kPenalty = 300;

  const FitLoss& loss;
  const MatrixXd& slopes;
  ArrayXd origin;
  ArrayXd errors_at_origin;
  ArrayXd low;
  ArrayXd high;

  ArrayXd errors_at(const ArrayXd& x) const { return errors_at_origin + (slopes * (x - origin).matrix()).array(); }
  ArrayXd clamped(const ArrayXd& x) const { return x.max(low).min(high); }

  Index inputs() const { return slopes.cols(); }
  Index values() const { return slopes.rows() + 2 * inputs(); }

  int operator()(const VectorXd& x, VectorXd& residuals) const {
    const ArrayXd errors = errors_at(x);
    residuals.head(slopes.rows()) = errors * (2 * loss.weights / (smooth_abs(errors) + kKink)).sqrt();
    residuals.segment(slopes.rows(), inputs()) = std::sqrt(kPull) * (x.array() - loss.start) / loss.width;
    residuals.tail(inputs()) = kPenalty * (x.array() - clamped(x));
    return 0;
  }

  int df(const VectorXd& x, MatrixXd& jacobian) const {
    const ArrayXd sizes = smooth_abs(errors_at(x));
    const VectorXd gains = (loss.weights * (sizes + kKink) / 2).sqrt() / sizes;
    jacobian.setZero();
    jacobian.topRows(slopes.rows()) = gains.asDiagonal() * slopes;
    for (Index j = 0; j < inputs(); ++j) {
      jacobian(slopes.rows() + j, j) = std::sqrt(kPull) / loss.width[j];
      jacobian(slopes.rows() + inputs() + j, j) = x[j] < low[j] || x[j] > high[j] ? kPenalty : 0;
    }
    return 0;
  }

  ArrayXd minimum() {
    VectorXd x = origin;
    Eigen::LevenbergMarquardt<LinearModel>(*this).minimize(x);
    return clamped(x);
  }
};

class RobustFit {
 public:
  RobustFit(const FitProblem& problem, int threads)
      : problem_(problem),
        threads_(threads),
        loss_{ArrayXd::Map(problem.weights.data(), std::ssize(problem.weights)), each(&Parameter::start),
              each(&Parameter::width)},
        is_free_(ArrayXd::Ones(loss_.start.size())),
        x_(loss_.start),
        errors_(evaluate(x_)),
        measured_(MatrixXd::Zero(errors_.size(), x_.size())) {}

  FitResult run() {
    measure_slopes(false);
    const MatrixXd first_slopes = measured_;
    descend();
    const MatrixXd covariance = covariance_with(measured_);
    fix_loose_parameters(first_slopes);
    if (const ArrayXd x = (is_free_ > 0).select(x_, loss_.start); (x != x_).any()) {
      x_ = x;
      errors_ = evaluate(x_);
      descend();
    }
    FitResult result{{x_.begin(), x_.end()}, {is_free_.begin(), is_free_.end()}};
    for (Index j = 0; j < x_.size(); ++j)
      result.covariance.emplace_back(covariance.col(j).begin(), covariance.col(j).end());
    return result;
  }

 private:
  using Parameter = FitProblem::Parameter;

  ArrayXd each(double Parameter::*member) const {
    ArrayXd values(problem_.parameters.size());
    for (Index j = 0; j < values.size(); ++j) values[j] = problem_.parameters[j].*member;
    return values;
  }

  void for_each_measurement(const std::function<void(int)>& body) const {
    parallel_for(static_cast<int>(problem_.weights.size()), threads_, [&](int i) {
      if (problem_.weights[i] > 0) body(i);
    });
  }

  ArrayXd evaluate(const ArrayXd& x) const {
    ArrayXd errors = ArrayXd::Zero(loss_.weights.size());
    for_each_measurement([&](int i) { errors[i] = problem_.error(i, {x.begin(), x.end()}); });
    return errors;
  }

  // Toward larger errors, unless a bound is in the way.
  double probe(Index j) const {
    const Parameter& parameter = problem_.parameters[j];
    const double step = parameter.raises_errors ? kProbe : -kProbe;
    return x_[j] + step > parameter.ceiling || x_[j] + step < parameter.floor ? -step : step;
  }

  // Most measurements depend on few parameters. Those that had no effect on one last time are probed together, and
  // singly only if that changes its error at all. Since the probes all raise the error, none can hide another.
  void measure_slopes(bool were_measured) {
    for_each_measurement([&](int i) {
      const auto change_with = [&](const std::vector<Index>& probed) {
        std::vector<double> x(x_.begin(), x_.end());
        for (const Index j : probed) x[j] += probe(j);
        return problem_.error(i, x) - errors_[i];
      };
      std::vector<Index> idle;
      for (Index j = 0; j < x_.size(); ++j) {
        if (is_free_[j] > 0 && measured_(i, j) == 0) idle.push_back(j);
      }
      const bool stay_idle = were_measured && (idle.empty() || change_with(idle) == 0);
      for (Index j = 0; j < x_.size(); ++j) {
        if (is_free_[j] > 0 && (measured_(i, j) != 0 || !stay_idle)) measured_(i, j) = change_with({j}) / probe(j);
      }
    });
    slopes_ = measured_;
    measured_at_ = x_;
  }

  // Makes the slopes explain a step that was tried. Each takes a share of the surprise in proportion to its size, so
  // zeros stay zeros.
  void update_slopes(const VectorXd& step, const VectorXd& change) {
    constexpr double kDamping = kProbe * kProbe;  // A step that is shorter than a probe teaches little.
    const VectorXd surprise = change - slopes_ * step;
    for (Index i = 0; i < slopes_.rows(); ++i) {
      const VectorXd shares = slopes_.row(i).transpose().cwiseAbs().cwiseProduct(step);
      slopes_.row(i) += surprise[i] / (shares.dot(step) + kDamping) * shares.transpose();
    }
  }

  // Takes steps on the present slopes until they gain nothing.
  void step_until_stalled() {
    constexpr int kMostSteps = 12;
    constexpr int kMostRejections = 3;
    constexpr double kLeastGain = 1e-3;
    double radius = 1;  // In widths.
    for (int steps = 0, rejections = 0; steps < kMostSteps && rejections < kMostRejections; ++steps) {
      const ArrayXd reach = radius * loss_.width;
      const MatrixXd slopes = slopes_ * is_free_.matrix().asDiagonal();
      LinearModel model{loss_,
                        slopes,
                        x_,
                        errors_,
                        (x_ - reach).max(each(&Parameter::floor)),
                        (x_ + reach).min(each(&Parameter::ceiling))};
      const ArrayXd trial = (is_free_ > 0).select(model.minimum(), x_);
      const double loss = loss_(x_, errors_);
      if (!(loss_(trial, model.errors_at(trial)) < (1 - kLeastGain) * loss)) return;
      const ArrayXd errors = evaluate(trial);
      update_slopes(trial - x_, errors - errors_);
      if (loss_(trial, errors) < loss) {
        x_ = trial;
        errors_ = errors;
        radius = std::min(1.0, 2 * radius);
      } else {
        radius = ((trial - x_).abs() / loss_.width).maxCoeff() / 2;
        ++rejections;
      }
    }
  }

  // Slopes are measured again wherever the steps stall, unless that is near where they were last measured.
  void descend() {
    constexpr int kMostMeasurements = 3;
    constexpr double kNear = 0.1;  // In widths.
    step_until_stalled();
    for (int i = 0; i < kMostMeasurements; ++i) {
      if (((x_ - measured_at_).abs() * is_free_ <= kNear * loss_.width).all()) return;
      measure_slopes(true);
      step_until_stalled();
    }
  }

  // Laplace's approximation, in which the loss divided by the pull is the negative logarithm of the posterior.
  MatrixXd covariance_with(const MatrixXd& slopes) const {
    const VectorXd precisions = loss_.weights / smooth_abs(errors_) / kPull;
    const MatrixXd weighted = precisions.asDiagonal() * slopes;
    MatrixXd information = slopes.transpose().lazyProduct(weighted);
    information.diagonal() += loss_.width.square().inverse().matrix();
    return information.ldlt().solve(MatrixXd::Identity(x_.size(), x_.size()));
  }

  // Fixes the parameters whose posterior is nearly as wide as their prior. It goes one at a time, loosest first, since
  // fixing one narrows those that it was confounded with. The first slopes count too: a parameter that the fit has
  // moved until it no longer matters must not return to where it did.
  void fix_loose_parameters(const MatrixXd& first_slopes) {
    constexpr double kLoose = 0.8;  // Of the prior's variance.
    const auto variance_left = [&](const MatrixXd& slopes) -> ArrayXd {
      return covariance_with(slopes * is_free_.matrix().asDiagonal()).diagonal().array() / loss_.width.square();
    };
    for (;;) {
      const ArrayXd left = variance_left(first_slopes).min(variance_left(measured_)) * is_free_;
      Index loosest = 0;
      if (!(left.maxCoeff(&loosest) > kLoose)) return;
      is_free_[loosest] = 0;
    }
  }

  const FitProblem& problem_;
  int threads_;
  FitLoss loss_;
  ArrayXd is_free_;  // 1 or 0.
  ArrayXd x_;
  ArrayXd errors_;
  MatrixXd measured_;  // The last finite differences, with a row for each measurement.
  ArrayXd measured_at_;
  MatrixXd slopes_;  // Those, with the updates since.
};

}  // namespace

FitResult robust_fit(const FitProblem& problem, int threads) {
  return problem.parameters.empty() ? FitResult() : RobustFit(problem, threads).run();
}

}  // namespace podsim
