#pragma once

#include "core/data/batch_stream.h"
#include "kernels/random.h"

namespace rectool::test {

class Scratch : public ScratchDirectory {
 public:
  Path write(const std::string& name, std::string_view text) const;
};

// A config section from YAML.
class Yaml {
 public:
  explicit Yaml(const std::string& text, const Path& base = {});
  Section section() { return {given_, resolved_}; }

 private:
  Node given_;
  Node resolved_;
};

// A file, and a `data` section (less `train`) that describes it.
class Data {
 public:
  Data(const std::string& config, std::string_view text, const std::string& name = "rows.txt");

  const Schema& schema() const { return dataset->schema; }
  // All records in one batch, bad ones included.
  Batch all() const;

  Scratch scratch;
  DatasetPtr dataset;
};

std::vector<float> random_floats(size_t count, Random& random, float bound = 1);

// The largest difference, relative where values exceed 1. NaN if either has one, so that no comparison passes.
double distance(std::span<const float> a, std::span<const float> b);

}  // namespace rectool::test
