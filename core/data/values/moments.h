#pragma once

#include <algorithm>
#include <cstddef>

namespace rectool {

// The sums from which a mean and a variance follow. They add up over batches, files and workers.
struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value, double weight = 1) { merge({weight, weight * value, weight * value * value}); }
  void merge(const Moments& other) {
    count += other.count;
    sum += other.sum;
    squares += other.squares;
  }

  double mean() const { return count > 0 ? sum / count : 0; }
  double variance() const { return count > 0 ? std::max(0.0, squares / count - mean() * mean()) : 0; }
  // Gives the sum of the squared distances from the mean.
  double scatter() const { return count * variance(); }
};

// Moments that are estimated from a sample, in which each value stands for `weight` values like it.
struct SampleMoments : Moments {
  double squared_weights = 0;

  void add(double value, double weight, size_t times = 1) {
    const double total = weight * static_cast<double>(times);
    Moments::add(value, total);
    squared_weights += total * weight;
  }
  // Adds `hits` ones, and then zeros until there are `all` values.
  void add_share(size_t hits, size_t all, double weight) {
    add(1, weight, hits);
    add(0, weight, all - hits);
  }
  void merge(const SampleMoments& other) {
    Moments::merge(other);
    squared_weights += other.squared_weights;
  }

  // Gives the effective sample size (Kish 1965).
  double samples() const { return count > 0 ? count * count / squared_weights : 0; }
};

}  // namespace rectool
