#include "client/search/surrogate.hpp"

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

// The fit takes the cube of this.
constexpr std::size_t max_observations = 256;

// The logarithms of the weights, and of the noise, have unit normal priors about these.
constexpr float weight_prior = -2.6F;
constexpr float noise_prior = -4;
constexpr float least_noise = 1e-3F;

constexpr int fit_steps = 12;
constexpr float fit_rate = 0.4F;

// A model that chose its own data is surer than it should be. So the first picks of a batch are one
// parameter away from the best so far, with their doubt inflated, and every other pick is bolder
// too.
constexpr std::size_t local_picks = 2;
constexpr float local_boldness = 25;
constexpr float boldness = 4;

// The last picks differ from the best in most parameters, in case it is only the best of its
// region.
constexpr std::size_t far_picks = 2;

// What is slower than this share of the others is taken to be just that slow, and so is a failure.
constexpr double slowest_quantile = 0.9;

// One way in which two configurations can be apart, from 0 to 1.
struct Feature {
  std::string name;
  ArrayXf places;  // of the observations, then the pool
  bool is_category = false;

  ArrayXf distances(Index first, Index count, Index from) const {
    const ArrayXf apart = (places.segment(first, count) - places[from]).abs();
    return is_category ? apart.min(1.0F) : apart;
  }
};

// A number is a category, a size, and a power of two or not. Hardware cares about each.
void add_features(const std::vector<const Settings*>& all, std::size_t param,
                  std::vector<Feature>& features) {
  const auto value = [&](Index i) -> const Value& { return (*all[i])[param].value; };
  const auto table = [&](auto place_of) {
    return ArrayXf(ArrayXf::NullaryExpr(
        std::ssize(all), [&](Index i) { return static_cast<float>(place_of(value(i))); }));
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
  const auto add = [&](const char* kind, const ArrayXf& places) {
    const float range = places.maxCoeff() - places.minCoeff();
    if (range > 0) features.push_back({name + kind, places / range});
  };
  const ArrayXf ranked = table([&](const Value& one) { return ranks.at(key(one)); });
  if (ranks.size() > 1) features.push_back({name, ranked, true});
  if (ranks.size() < 3 || ranks.rbegin()->first.first == HUGE_VAL) return;
  add(" size", ranks.begin()->first.first > 0
                   ? table([](const Value& one) { return std::log(one.number()); })
                   : ranked);
  add(" power", table([](const Value& one) {
        int exponent = 0;
        return std::frexp(one.number(), &exponent) == 0.5;
      }));
}

// Speeds with a mean of 0 and a variance of 1. Unlike times, they spread out the fast ones.
VectorXf targets_of(const std::vector<Observation>& seen) {
  std::vector<double> times;
  for (const Observation& one : seen) {
    if (one.time_us > 0) times.push_back(one.time_us);
  }
  const double slowest = quantile(times, slowest_quantile);
  VectorXf speeds = VectorXf::NullaryExpr(std::ssize(seen), [&](Index i) {
    return static_cast<float>(seen[i].time_us > 0 ? std::max(slowest / seen[i].time_us, 1.0) : 1.0);
  });
  speeds.array() -= speeds.mean();
  return speeds * std::sqrt(static_cast<float>(seen.size())) / (speeds.norm() + 1e-12F);
}

// Fastest first. Of too many it keeps the fastest half, and an even spread of the rest.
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
class Process {
 public:
  // The last of the logarithms is that of the noise.
  Process(const std::vector<Feature>& features, VectorXf targets, ArrayXf logs)
      : features_(features),
        targets_(std::move(targets)),
        logs_(std::move(logs)),
        count_(targets_.size()) {
    for (const Feature& feature : features) {
      MatrixXf& distances = distances_.emplace_back(count_, count_);
      for (Index i = 0; i < count_; ++i) distances.col(i) = feature.distances(0, count_, i);
    }
    solve();
    ArrayXf travelled = ArrayXf::Ones(logs_.size());
    for (int step = 0; step < fit_steps; ++step) {  // AdaGrad, up the posterior
      const ArrayXf slope = gradient();
      travelled += slope.square();
      logs_ += fit_rate * slope / travelled.sqrt();
      solve();
    }
  }

  const ArrayXf& logs() const { return logs_; }

  // By expected improvement. Each pick shrinks the doubt about those like it, so a batch spreads
  // out.
  std::vector<std::size_t> pick(Index pool, std::size_t count) const {
    MatrixXf known(pool, count_);
    for (Index i = 0; i < count_; ++i) known.col(i) = covariances(pool, i);
    const MatrixXf weighted = known * inverse_;
    const ArrayXf gains = (known * pull_).array() + mean_ - targets_.maxCoeff();
    ArrayXf doubts = 1 - weighted.cwiseProduct(known).rowwise().sum().array();
    ArrayXf changes = ArrayXf::Zero(pool);
    for (const Feature& feature : features_) {
      if (feature.is_category) changes += feature.distances(count_, pool, 0);
    }

    std::vector<std::size_t> picks;
    std::vector<VectorXf> explained;
    while (picks.size() < std::min<std::size_t>(count, pool)) {
      const bool is_local =
          picks.size()<local_picks&& static_cast<std::size_t>((changes <= 1).count())> picks.size();
      const float inflation = is_local ? local_boldness : picks.size() % 2 == 1 ? boldness : 1;
      ArrayXf merits = ArrayXf::NullaryExpr(pool, [&](Index i) {
        return is_local && changes[i] > 1 ? -1
                                          : expected_improvement(gains[i], inflation * doubts[i]);
      });
      if (picks.size() + far_picks >= count && count > local_picks + far_picks &&
          changes.maxCoeff() >= 3) {
        const ArrayXf hopes = gains + (boldness * scale_ * doubts.max(0)).sqrt();
        merits = (changes > changes.maxCoeff() / 2).select(hopes - hopes.minCoeff(), -1);
      }
      for (const std::size_t taken : picks) merits[static_cast<Index>(taken)] = -2;
      Index best = 0;
      merits.maxCoeff(&best);
      picks.push_back(best);
      VectorXf shared = covariances(pool, count_ + best) - weighted * known.row(best).transpose();
      for (const VectorXf& earlier : explained) shared -= earlier * earlier[best];
      explained.emplace_back(shared / std::sqrt(std::max(doubts[best], 0.0F) + noise()));
      doubts -= explained.back().array().square();
    }
    return picks;
  }

 private:
  float noise() const { return std::exp(logs_[logs_.size() - 1]) + least_noise; }

  VectorXf covariances(Index pool, Index from) const {
    ArrayXf sum = ArrayXf::Zero(pool);
    for (Index i = 0; i < std::ssize(features_); ++i)
      sum -= std::exp(logs_[i]) * features_[i].distances(count_, pool, from);
    return sum.exp();
  }

  // The mean and the scale have closed forms.
  void solve() {
    covariance_ = MatrixXf::Zero(count_, count_);
    for (Index i = 0; i < std::ssize(features_); ++i)
      covariance_ -= std::exp(logs_[i]) * distances_[i];
    covariance_ = covariance_.array().exp();
    const MatrixXf identity = MatrixXf::Identity(count_, count_);
    inverse_ = MatrixXf(covariance_ + noise() * identity).llt().solve(identity);
    mean_ = (inverse_ * targets_).sum() / inverse_.sum();
    const VectorXf centred = targets_.array() - mean_;
    pull_ = inverse_ * centred;
    scale_ = std::max(centred.dot(pull_) / static_cast<float>(count_), 1e-6F);
  }

  ArrayXf gradient() const {
    const MatrixXf outer = pull_ * pull_.transpose() / scale_ - inverse_;
    const MatrixXf scaled = outer.cwiseProduct(covariance_);
    ArrayXf slope(logs_.size());
    const Index last = logs_.size() - 1;
    for (Index i = 0; i < last; ++i)
      slope[i] = weight_prior - logs_[i] -
                 std::exp(logs_[i]) * scaled.cwiseProduct(distances_[i]).sum() / 2;
    slope[last] = noise_prior - logs_[last] + std::exp(logs_[last]) * outer.trace() / 2;
    return slope;
  }

  float expected_improvement(float gain, float doubt) const {
    const float spread = std::sqrt(scale_ * std::max(doubt, 1e-6F));
    const float z = gain / spread / std::numbers::sqrt2_v<float>;
    return gain * std::erfc(-z) / 2 +
           spread * std::exp(-z * z) / std::sqrt(2 * std::numbers::pi_v<float>);
  }

  const std::vector<Feature>& features_;
  VectorXf targets_;
  ArrayXf logs_;
  Index count_;
  std::vector<MatrixXf> distances_;  // between observations, by feature
  MatrixXf covariance_;
  MatrixXf inverse_;
  VectorXf pull_;
  float mean_ = 0;
  float scale_ = 1;
};

}  // namespace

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
  const Process process(
      features, targets_of(seen),
      ArrayXf::NullaryExpr(std::ssize(stored), [&](Index i) { return *stored[i]; }));
  for (Index i = 0; i < std::ssize(stored); ++i) *stored[i] = process.logs()[i];
  return process.pick(std::ssize(pool), count);
}

}  // namespace kjit::sweep
