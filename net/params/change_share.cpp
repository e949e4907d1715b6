#include "net/params/change_share.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rectool {
namespace {

// These say how fast a row settles for each unit of movement, along the mean direction and across it. They are fitted.
// Larger values waste progress. At a third of the first, the workers overshoot together and the loss rises.
constexpr double kCurvatureAlong = 0.2;
constexpr double kCurvatureAcross = 0.003;

// Each worker goes 1 - exp(-decay / workers) of the way, and one alone would have gone 1 - exp(-decay).
float share_for(double decay, double workers) {
  return decay > 0 ? static_cast<float>(std::expm1(-decay) / (workers * std::expm1(-decay / workers))) : 1;
}

}  // namespace

ChangeShare::ChangeShare(double movement, size_t workers)
    : across_(share_for(kCurvatureAcross * movement, static_cast<double>(workers))),
      along_(share_for(kCurvatureAlong * movement, static_cast<double>(workers))) {}

void ChangeShare::apply(std::span<float> change, std::span<const float> direction) const {
  const float correction =
      (along_ - across_) * std::transform_reduce(change.begin(), change.end(), direction.begin(), 0.0F);
  for (size_t i = 0; i < change.size(); ++i) change[i] = across_ * change[i] + correction * direction[i];
}

std::vector<float> mean_direction(std::span<float* const> rows, size_t width) {
  std::vector<float> sum(width);
  for (const float* row : rows) std::transform(sum.begin(), sum.end(), row, sum.begin(), std::plus());
  const float length = std::sqrt(std::transform_reduce(sum.begin(), sum.end(), sum.begin(), 0.0F));
  for (float& value : sum) value = length > 0 ? value / length : 0;
  return sum;
}

}  // namespace rectool
