// A trust-region method. Eigen's Levenberg-Marquardt minimises the loss of a surrogate of the errors, which costs no
// evaluation. Its slopes come from finite differences, which are taken again only for errors that it predicted badly.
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
using Eigen::ArrayXXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kKink = 0.02;        // About the noise between runs.
constexpr double kProbe = 0.03;       // The step of a finite difference.
constexpr double kLargestRadius = 3;  // Of the trust region, in widths.

ArrayXd smooth_abs(const ArrayXd& errors) { return (errors.square() + kKink * kKink).sqrt(); }

struct FitLoss {
  ArrayXd weights;
  ArrayXd start;
  ArrayXd width;
  double pull;

  double operator()(const ArrayXd& x, const ArrayXd& errors) const {
    return (weights * smooth_abs(errors)).sum() + pull * ((x - start) / width).square().sum() / 2;
  }
};

// The errors as functions of x, given their values and slopes at one point. A time is mostly a sum of parts, each of
// which is proportional to one constant or to its inverse, and the size of a slope is then that part's share:
//
//   error(x) = error(origin) + log(1 + sum of |slope| x (exp(sign(slope) x (x - origin)) - 1))
//
// Slopes that add up to n > 1 mean that constants multiply, and the time is then taken as the n-th power of such a sum.
class Surrogate {
 public:
  Surrogate(ArrayXd origin, ArrayXd errors, const MatrixXd& slopes)
      : origin_(std::move(origin)),
        errors_(std::move(errors)),
        powers_(slopes.array().abs().rowwise().sum().max(1.0)),
        signs_(slopes.array().sign()),
        shares_(slopes.array().abs().colwise() / powers_) {}

  ArrayXd errors_at(const ArrayXd& x) const { return errors_ + powers_ * totals(parts_at(x)).log(); }

  MatrixXd slopes_at(const ArrayXd& x) const {
    const ArrayXXd parts = parts_at(x);
    return (signs_ * parts).colwise() * (powers_ / totals(parts));
  }

 private:
  ArrayXXd parts_at(const ArrayXd& x) const { return shares_ * (signs_.rowwise() * (x - origin_).transpose()).exp(); }
  ArrayXd totals(const ArrayXXd& parts) const { return 1 + (parts - shares_).rowwise().sum(); }

  ArrayXd origin_;
  ArrayXd errors_;
  ArrayXd powers_;
  ArrayXXd signs_;
  ArrayXXd shares_;
};

// The surrogate's loss within a box, in the form that Eigen's solver takes. Half the sum of the squared residuals is
// the loss, less a constant, plus a steep penalty outside the box.
struct Subproblem {
  static constexpr double kPenalty = 300;

  const FitLoss& loss;
  const Surrogate& model;
  ArrayXd low;
  ArrayXd high;

  ArrayXd clamped(const ArrayXd& x) const { return x.max(low).min(high); }

  Index rows() const { return loss.weights.size(); }
  Index inputs() const { return low.size(); }
  Index values() const { return rows() + 2 * inputs(); }

  int operator()(const VectorXd& x, VectorXd& residuals) const {
    const ArrayXd errors = model.errors_at(x);
    residuals.head(rows()) = errors * (2 * loss.weights / (smooth_abs(errors) + kKink)).sqrt();
    residuals.segment(rows(), inputs()) = std::sqrt(loss.pull) * (x.array() - loss.start) / loss.width;
    residuals.tail(inputs()) = kPenalty * (x.array() - clamped(x));
    return 0;
  }

  int df(const VectorXd& x, MatrixXd& jacobian) const {
    const ArrayXd sizes = smooth_abs(model.errors_at(x));
    const VectorXd gains = (loss.weights * (sizes + kKink) / 2).sqrt() / sizes;
    jacobian.setZero();
    jacobian.topRows(rows()) = gains.asDiagonal() * model.slopes_at(x);
    for (Index j = 0; j < inputs(); ++j) {
      jacobian(rows() + j, j) = std::sqrt(loss.pull) / loss.width[j];
      jacobian(rows() + inputs() + j, j) = x[j] < low[j] || x[j] > high[j] ? kPenalty : 0;
    }
    return 0;
  }

  ArrayXd minimum_from(VectorXd x) {
    Eigen::LevenbergMarquardt<Subproblem>(*this).minimize(x);
    return clamped(x);
  }
};

class RobustFit {
 public:
  RobustFit(const FitProblem& problem, int threads)
      : problem_(problem),
        threads_(threads),
        loss_{ArrayXd::Map(problem.weights.data(), std::ssize(problem.weights)), each(&Parameter::start),
              each(&Parameter::width), problem.pull},
        is_free_(ArrayXd::Ones(loss_.start.size())),
        x_(loss_.start),
        errors_(evaluate(x_)),
        slopes_(MatrixXd::Zero(errors_.size(), x_.size())),
        surprises_(ArrayXd::Zero(errors_.size())) {}

  FitResult run() {
    for_each_measurement([&](int i) { measure_slopes(i, true); });
    const MatrixXd first_slopes = slopes_;
    descend();
    const MatrixXd covariance = covariance_with(slopes_);
    fix_loose_parameters(first_slopes);
    if (const ArrayXd x = (is_free_ > 0).select(x_, loss_.start); (x != x_).any()) {
      move_to(x, evaluate(x));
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

  // Most measurements depend on few parameters. Those that had no effect on one before are probed together, and singly
  // only if that changes its error at all. Since the probes all raise the error, none can hide another.
  void measure_slopes(int i, bool is_first_time) {
    const auto change_with = [&](const std::vector<Index>& probed) {
      std::vector<double> x(x_.begin(), x_.end());
      for (const Index j : probed) x[j] += probe(j);
      return problem_.error(i, x) - errors_[i];
    };
    std::vector<Index> idle;
    for (Index j = 0; j < x_.size(); ++j) {
      if (is_free_[j] > 0 && slopes_(i, j) == 0) idle.push_back(j);
    }
    const bool stay_idle = !is_first_time && (idle.empty() || change_with(idle) == 0);
    for (Index j = 0; j < x_.size(); ++j) {
      if (is_free_[j] == 0 || (slopes_(i, j) == 0 && stay_idle)) continue;
      // This is the surrogate's slope that gives the same change, so a sum of parts is matched exactly.
      const double change = change_with({j});
      const double sign = change * probe(j) < 0 ? -1 : 1;
      slopes_(i, j) = sign * std::expm1(change) / std::expm1(sign * probe(j));
    }
    surprises_[i] = 0;
  }

  void note_surprises(const ArrayXd& x, const ArrayXd& errors) {
    surprises_ += (errors - Surrogate(x_, errors_, slopes_).errors_at(x)).abs();
  }

  void move_to(const ArrayXd& x, const ArrayXd& errors) {
    note_surprises(x, errors);
    slopes_ = Surrogate(x_, errors_, slopes_).slopes_at(x);
    x_ = x;
    errors_ = errors;
  }

  // Takes steps without measuring slopes, until they gain nothing. It says whether it took any.
  bool step_until_stalled() {
    constexpr int kMostTrials = 6;
    const ArrayXd began_at = x_;
    for (int trials = 0; trials < kMostTrials; ++trials) {
      const Surrogate model(x_, errors_, slopes_ * is_free_.matrix().asDiagonal());
      const ArrayXd reach = radius_ * loss_.width;
      Subproblem subproblem{loss_, model, (x_ - reach).max(each(&Parameter::floor)),
                            (x_ + reach).min(each(&Parameter::ceiling))};
      const ArrayXd trial = (is_free_ > 0).select(subproblem.minimum_from(x_), x_);
      const double loss = loss_(x_, errors_);
      if (!(loss_(trial, model.errors_at(trial)) < (1 - problem_.least_gain) * loss)) break;
      const ArrayXd errors = evaluate(trial);
      if (loss_(trial, errors) < loss) {
        move_to(trial, errors);
        radius_ = std::min(kLargestRadius, 2 * radius_);
        continue;
      }
      note_surprises(trial, errors);
      radius_ = ((trial - x_).abs() / loss_.width).maxCoeff() / 2;
      if ((x_ != began_at).any()) break;  // The slopes are more likely at fault than the step's length.
    }
    return (x_ != began_at).any();
  }

  void descend() {
    constexpr int kMostRounds = 8;
    constexpr double kTolerance = 0.003;  // With more, stale slopes stall the fit in shallow valleys.
    for (int round = 0; round < kMostRounds && step_until_stalled(); ++round) {
      for_each_measurement([&](int i) {
        if (surprises_[i] > kTolerance) measure_slopes(i, false);
      });
    }
  }

  // Laplace's approximation, in which the loss divided by the pull is the negative logarithm of the posterior.
  MatrixXd covariance_with(const MatrixXd& slopes) const {
    const VectorXd precisions = loss_.weights / smooth_abs(errors_) / loss_.pull;
    const MatrixXd weighted = precisions.asDiagonal() * slopes;
    MatrixXd information = slopes.transpose().lazyProduct(weighted);
    information.diagonal() += loss_.width.square().inverse().matrix();
    return information.ldlt().solve(MatrixXd::Identity(x_.size(), x_.size()));
  }

  // Fixes the parameters whose posterior is nearly their prior, in both mean and variance. It goes one at a time,
  // loosest first, since fixing one narrows those that it was confounded with. The first slopes count too: a parameter
  // that the fit has moved until it no longer matters must not return to where it did.
  void fix_loose_parameters(const MatrixXd& first_slopes) {
    constexpr double kLoose = 0.8;  // Of the prior's variance.
    constexpr double kNear = 0.5;   // In widths.
    const ArrayXd is_near = ((x_ - loss_.start).abs() < kNear * loss_.width).cast<double>();
    const auto variance_left = [&](const MatrixXd& slopes) -> ArrayXd {
      return covariance_with(slopes * is_free_.matrix().asDiagonal()).diagonal().array() / loss_.width.square();
    };
    for (;;) {
      const ArrayXd left = variance_left(first_slopes).min(variance_left(slopes_)) * is_free_ * is_near;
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
  MatrixXd slopes_;    // At x, with a row for each measurement.
  ArrayXd surprises_;  // How far each error has strayed from the surrogate since its slopes were measured.
  double radius_ = kLargestRadius;
};

}  // namespace

FitResult robust_fit(const FitProblem& problem, int threads) {
  return problem.parameters.empty() ? FitResult() : RobustFit(problem, threads).run();
}

}  // namespace podsim
