#include "tests/support/fixtures.h"

#include <cstdlib>

#include "core/config/yaml.h"

namespace rectool::test {

Path Scratch::write(const std::string& name, std::string_view text) const {
  File::create(path() / name).write(text);
  return path() / name;
}

Yaml::Yaml(const std::string& text, const Path& base) : given_(parse_yaml(text, "job.yaml", base)) {}

Data::Data(const std::string& config, std::string_view text, const std::string& name) {
  scratch.write(name, text);
  Yaml yaml("{train: " + name + ", " + config + "}", scratch.path());
  const DataConfig data = read_data_config(yaml.section(), false);
  dataset = open_dataset(data.train, data);
}

Batch Data::all() const {
  auto lenient = std::make_shared<Dataset>(*dataset);
  lenient->bad_rows.skip = true;
  lenient->profiled = true;
  ThreadPool pool(1);
  return BatchStream(lenient, {.batch_size = 1 << 20}, pool).next();
}

std::vector<float> random_floats(size_t count, Random& random, float bound) {
  std::vector<float> values(count);
  for (float& value : values) value = random.symmetric(bound);
  return values;
}

double distance(std::span<const float> a, std::span<const float> b) {
  if (a.size() != b.size()) return NAN;
  double worst = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(double{a[i]} - b[i]) / std::max(1.0F, std::abs(b[i]));
    if (std::isnan(difference)) return difference;
    worst = std::max(worst, difference);
  }
  return worst;
}

}  // namespace rectool::test
