#include "sweep/search/surrogate.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/quantile.hpp"

namespace kjit::sweep {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;
using Eigen::MatrixXf;
using Eigen::VectorXf;

// The cost of fitting grows with the cube of the number of observations.
constexpr std::size_t max_observations = 256;

// The logarithms of the weights, and of the noise, have unit normal priors centred on these.
constexpr float weight_prior = -2.6F;
constexpr float noise_prior = -4;
constexpr float min_noise = 1e-3F;

constexpr int fit_steps = 12;
constexpr float fit_rate = 0.4F;

// A model that chose its own data underestimates its variance. So the first picks of a batch are
// one parameter away from the best so far, and have their variance multiplied by a large factor.
// After those, every second pick uses a smaller factor.
constexpr std::size_t local_picks = 2;
constexpr float local_variance_inflation = 25;
constexpr float variance_inflation = 4;

// The last picks differ from the best in most parameters, in case the best is only a local optimum.
constexpr std::size_t far_picks = 2;

// Tiles and blocks mostly divide a problem best if they are powers of two. Small counts, such as
// those of stages, show no such preference.
constexpr double max_small_count = 8;
constexpr float odd_size_weight = 1.0F / 3;

// Times above this quantile are clamped to it. A failure counts as that slow too.
constexpr double slowest_quantile = 0.9;

bool is_power_of_two(const Value& value) {
  int exponent = 0;
  return std::frexp(value.number(), &exponent) == 0.5;
}

// One measure of the distance between two configurations, from 0 to 1.
struct Feature {
  std::string name;
  ArrayXf positions;  // of the observations, then the pool
  bool is_category = false;

  ArrayXf distances(Index first, Index count, Index from) const {
    const ArrayXf apart = (positions.segment(first, count) - positions[from]).abs();
    return is_category ? apart.min(1.0F) : apart;
  }
};

// A numeric parameter gives up to three features: its value as a category, its size, and whether it
// is a power of two. Each can affect speed.
void add_features(const std::vector<const Settings*>& all, std::size_t param,
                  std::vector<Feature>& features) {
  const auto value = [&](Index i) -> const Value& { return (*all[i])[param].value; };
  const auto table = [&](auto position_of) {
    return ArrayXf(ArrayXf::NullaryExpr(
        std::ssize(all), [&](Index i) { return static_cast<float>(position_of(value(i))); }));
  };
  const auto key = [](const Value& one) {
    return one.is_number() ? std::pair(one.number(), std::string())
                           : std::pair(HUGE_VAL, one.text());
  };
  std::map<std::pair<double, std::string>, int> ranks;
  for (Index i = 0; i < std::ssize(all); ++i) ranks[key(value(i))];
  int next = 0;
  for (auto& [level, rank] : ranks) rank = next++;

  const std::string& name = (*all[0])[param].name;
  const auto add = [&](const char* kind, const ArrayXf& positions) {
    const float range = positions.maxCoeff() - positions.minCoeff();
    if (range > 0) features.push_back({name + kind, positions / range});
  };
  const ArrayXf ranked = table([&](const Value& one) { return ranks.at(key(one)); });
  if (ranks.size() > 1) features.push_back({name, ranked, true});
  if (ranks.size() < 3 || ranks.rbegin()->first.first == HUGE_VAL) return;
  add(" size", ranks.begin()->first.first > 0
                   ? table([](const Value& one) { return std::log(one.number()); })
                   : ranked);
  add(" power", table(is_power_of_two));
}

// The logarithms of the speeds, scaled to a mean of 0 and a variance of 1. The effects of
// parameters tend to multiply.
VectorXf targets_of(const std::vector<Observation>& seen) {
  std::vector<double> times;
  for (const Observation& one : seen) {
    if (one.time_us > 0) times.push_back(one.time_us);
  }
  const double slowest = quantile(times, slowest_quantile);
  VectorXf speeds = VectorXf::NullaryExpr(std::ssize(seen), [&](Index i) {
    return static_cast<float>(
        seen[i].time_us > 0 ? std::log(std::max(slowest / seen[i].time_us, 1.0)) : 0);
  });
  speeds.array() -= speeds.mean();
  return speeds * std::sqrt(static_cast<float>(seen.size())) / (speeds.norm() + 1e-12F);
}

// Sorts fastest first. If there are more than `max_observations`, half of that number are the
// fastest, and the other half are spread evenly over the rest.
void rank_and_thin(std::vector<Observation>& seen) {
  std::stable_sort(seen.begin(), seen.end(), [](const Observation& a, const Observation& b) {
    return std::pair(a.time_us == 0, a.time_us) < std::pair(b.time_us == 0, b.time_us);
  });
  if (seen.size() <= max_observations) return;
  constexpr std::size_t half = max_observations / 2;
  for (std::size_t i = 0; i < half; ++i)
    seen[half + i] = Observation(seen[half + i * (seen.size() - half) / half]);
  seen.resize(max_observations);
}

// The covariance of two configurations is exp(-sum of weight * distance).
class GaussianProcess {
 public:
  // `log_weights` has one value for each feature, and then the logarithm of the noise.
  GaussianProcess(const std::vector<Feature>& features, VectorXf targets, ArrayXf log_weights)
      : features_(features),
        targets_(std::move(targets)),
        log_weights_(std::move(log_weights)),
        count_(targets_.size()) {
    for (const Feature& feature : features) {
      MatrixXf& distances = distances_.emplace_back(count_, count_);
      for (Index i = 0; i < count_; ++i) distances.col(i) = feature.distances(0, count_, i);
    }
    solve();
    ArrayXf squared_slopes = ArrayXf::Ones(log_weights_.size());
    for (int step = 0; step < fit_steps; ++step) {  // AdaGrad, maximising the posterior
      const ArrayXf slope = gradient();
      squared_slopes += slope.square();
      log_weights_ += fit_rate * slope / squared_slopes.sqrt();
      solve();
    }
  }

  const ArrayXf& log_weights() const { return log_weights_; }

  // Picks by expected improvement, times each one's prior weight. After each pick the model's
  // variance is lowered for similar configurations, so a batch spreads out.
  std::vector<std::size_t> pick(const ArrayXf& priors, std::size_t count) const {
    const Index pool = priors.size();
    MatrixXf cross_covariance(pool, count_);
    for (Index i = 0; i < count_; ++i) cross_covariance.col(i) = covariances(pool, i);
    const MatrixXf weighted = cross_covariance * inverse_;
    const ArrayXf gains = (cross_covariance * alpha_).array() + mean_ - targets_.maxCoeff();
    ArrayXf variances = 1 - weighted.cwiseProduct(cross_covariance).rowwise().sum().array();
    ArrayXf changes = ArrayXf::Zero(pool);
    for (const Feature& feature : features_) {
      if (feature.is_category) changes += feature.distances(count_, pool, 0);
    }

    std::vector<std::size_t> picks;
    std::vector<VectorXf> explained;
    while (picks.size() < std::min<std::size_t>(count, pool)) {
      const bool is_local =
          picks.size()<local_picks&& static_cast<std::size_t>((changes <= 1).count())> picks.size();
      const float inflation = is_local                ? local_variance_inflation
                              : picks.size() % 2 == 1 ? variance_inflation
                                                      : 1;
      ArrayXf scores = ArrayXf::NullaryExpr(pool, [&](Index i) {
        return is_local && changes[i] > 1
                   ? -1
                   : expected_improvement(gains[i], inflation * variances[i]);
      });
      if (picks.size() + far_picks >= count && count > local_picks + far_picks &&
          changes.maxCoeff() >= 3) {
        const ArrayXf upper_bounds =
            gains + (variance_inflation * scale_ * variances.max(0)).sqrt();
        scores =
            (changes > changes.maxCoeff() / 2).select(upper_bounds - upper_bounds.minCoeff(), -1);
      }
      scores = (scores > 0).select(scores * priors, scores);
      for (const std::size_t taken : picks) scores[static_cast<Index>(taken)] = -2;
      Index best = 0;
      scores.maxCoeff(&best);
      picks.push_back(best);
      VectorXf shared =
          covariances(pool, count_ + best) - weighted * cross_covariance.row(best).transpose();
      for (const VectorXf& earlier : explained) shared -= earlier * earlier[best];
      explained.emplace_back(shared / std::sqrt(std::max(variances[best], 0.0F) + noise()));
      variances -= explained.back().array().square();
    }
    return picks;
  }

 private:
  float noise() const { return std::exp(log_weights_[log_weights_.size() - 1]) + min_noise; }

  VectorXf covariances(Index pool, Index from) const {
    ArrayXf sum = ArrayXf::Zero(pool);
    for (Index i = 0; i < std::ssize(features_); ++i)
      sum -= std::exp(log_weights_[i]) * features_[i].distances(count_, pool, from);
    return sum.exp();
  }

  // The mean and the scale have closed forms.
  void solve() {
    covariance_ = MatrixXf::Zero(count_, count_);
    for (Index i = 0; i < std::ssize(features_); ++i)
      covariance_ -= std::exp(log_weights_[i]) * distances_[i];
    covariance_ = covariance_.array().exp();
    const MatrixXf identity = MatrixXf::Identity(count_, count_);
    inverse_ = MatrixXf(covariance_ + noise() * identity).llt().solve(identity);
    mean_ = (inverse_ * targets_).sum() / inverse_.sum();
    const VectorXf centred = targets_.array() - mean_;
    alpha_ = inverse_ * centred;
    scale_ = std::max(centred.dot(alpha_) / static_cast<float>(count_), 1e-6F);
  }

  ArrayXf gradient() const {
    const MatrixXf outer = alpha_ * alpha_.transpose() / scale_ - inverse_;
    const MatrixXf scaled = outer.cwiseProduct(covariance_);
    ArrayXf slope(log_weights_.size());
    const Index last = log_weights_.size() - 1;
    for (Index i = 0; i < last; ++i)
      slope[i] = weight_prior - log_weights_[i] -
                 std::exp(log_weights_[i]) * scaled.cwiseProduct(distances_[i]).sum() / 2;
    slope[last] =
        noise_prior - log_weights_[last] + std::exp(log_weights_[last]) * outer.trace() / 2;
    return slope;
  }

  float expected_improvement(float gain, float variance) const {
    const float spread = std::sqrt(scale_ * std::max(variance, 1e-6F));
    const float z = gain / spread / std::numbers::sqrt2_v<float>;
    return gain * std::erfc(-z) / 2 +
           spread * std::exp(-z * z) / std::sqrt(2 * std::numbers::pi_v<float>);
  }

  const std::vector<Feature>& features_;
  VectorXf targets_;
  ArrayXf log_weights_;
  Index count_;
  std::vector<MatrixXf> distances_;  // between observations, by feature
  MatrixXf covariance_;
  MatrixXf inverse_;
  VectorXf alpha_;
  float mean_ = 0;
  float scale_ = 1;
};

}  // namespace

float prior_weight(const Settings& params) {
  float weight = 1;
  for (const auto& [name, value] : params) {
    if (value.is_number() && value.number() > max_small_count && !is_power_of_two(value))
      weight *= odd_size_weight;
  }
  return std::max(weight, 1e-6F);
}

std::vector<std::size_t> Surrogate::choose(std::vector<Observation> seen,
                                           const std::vector<const Settings*>& pool,
                                           std::size_t count) {
  if (pool.empty()) return {};
  rank_and_thin(seen);
  std::vector<const Settings*> all;
  all.reserve(seen.size() + pool.size());
  for (const Observation& one : seen) all.push_back(&one.params);
  all.insert(all.end(), pool.begin(), pool.end());
  std::vector<Feature> features;
  for (std::size_t param = 0; param < all[0]->size(); ++param) add_features(all, param, features);

  std::vector<float*> stored;
  stored.reserve(features.size() + 1);
  for (const Feature& feature : features)
    stored.push_back(&log_weights_.try_emplace(feature.name, weight_prior).first->second);
  stored.push_back(&log_weights_.try_emplace("", noise_prior).first->second);
  const GaussianProcess process(
      features, targets_of(seen),
      ArrayXf::NullaryExpr(std::ssize(stored), [&](Index i) { return *stored[i]; }));
  for (Index i = 0; i < std::ssize(stored); ++i) *stored[i] = process.log_weights()[i];
  return process.pick(
      ArrayXf::NullaryExpr(std::ssize(pool), [&](Index i) { return prior_weight(*pool[i]); }),
      count);
}

}  // namespace kjit::sweep
