#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/output/own_file.h"
#include "core/base/error.h"
#include "core/config/yaml.h"
#include "core/synth/click_log.h"
#include "core/synth/shop.h"
#include "core/synth/text.h"
#include "eval/metrics/metric.h"

namespace rectool {
namespace {

struct SynthFlags {
  std::string shape;
  uint64_t rows = 100'000;
  uint64_t seed = 1;
  std::string output;
};

namespace fs = std::filesystem;

constexpr std::string_view kSignature = "# Written by `rectool synth`.";
constexpr uint64_t kTrainParts = 4;

// Writes the rows, and tells `take` each one's true probability and its label.
template <class Take>
void write_rows(const SyntheticLog& world, uint64_t seed, uint64_t rows, const Path& path, const Take& take) {
  fs::create_directories(path.parent_path());
  AtomicFile file(path);
  Random random(seed);
  std::string text;
  std::string features;
  for (uint64_t row = 0; row < rows; ++row) {
    features.clear();
    const double probability = 1 / (1 + std::exp(-world.draw(random, features)));
    const bool click = random.uniform() < probability;
    take(static_cast<float>(probability), click ? 1.0F : 0.0F);
    text.append(click ? "click:1" : "click:0").append(features).push_back('\n');
    if (text.size() >= kFlushBytes) file.write(std::exchange(text, {}));
  }
  file.write(text);
  file.commit();
}

// Only an earlier synth's files may be replaced. Its config names the first of those that it wrote.
void require_free(const Path& directory, const std::string& shape) {
  const Names files = shape == "text"   ? Names{"text.txt", "questions.txt"}
                      : shape == "shop" ? Names{"purchases.csv", "later.csv", "products.csv"}
                                        : Names{"train", "valid"};
  const auto refuse_existing = [](const Path& path) {
    if (fs::exists(path)) throw ConfigError("{} exists\n  choose another --output", shown(path));
  };
  const Path config = directory / "config.yaml";
  if (fs::exists(config) && !fs::is_empty(config) && is_replaceable(config, kSignature)) {
    const Node earlier = load_yaml(config);
    const Node* data = earlier.find_dotted("data.train");
    if (data != nullptr && data->text == files.front()) return;
  } else {
    refuse_existing(config);
  }
  for (const std::string& name : files) refuse_existing(directory / name);
}

void synth_text(const SynthFlags& flags, const Path& directory, Report& report) {
  const Path config = directory / "config.yaml";
  write_own_config("--output", config, kSignature,
                   fmt::format("{}\ndata:\n  train: text.txt\nmodel:\n  type: word2vec\n", kSignature));
  write_synthetic_text(flags.rows, flags.seed, directory / "text.txt", directory / "questions.txt");
  report.json = {{"config", config.string()}, {"train_rows", flags.rows}};
  report.text = fmt::format("wrote {} and their analogies to {}\nnext: rectool train -c {}\n",
                            count_of(flags.rows, "line"), shown(directory), shown(config));
}

void synth_shop(const SynthFlags& flags, const Path& directory, Report& report) {
  const Path config = directory / "config.yaml";
  write_own_config("--output", config, kSignature,
                   fmt::format("{}\ndata:\n  train: purchases.csv\n  user: customer\n  item: product\n  time: "
                               "bought_at\n  join:\n    product: products.csv\n",
                               kSignature));
  const auto [purchases, later] = write_synthetic_shop(flags.rows, flags.seed, directory);
  report.json = {{"config", config.string()}, {"train_rows", purchases}, {"valid_rows", later}};
  report.text = fmt::format("wrote {}, {} later ones and their products to {}\nnext: rectool train -c {}\n",
                            count_of(purchases, "purchase"), with_commas(later), shown(directory), shown(config));
}

void synth_command(const SynthFlags& flags, Report& report) {
  if (flags.rows == 0) throw ConfigError("--rows: expected 1 or more");
  const Path directory = fs::absolute(flags.output).lexically_normal();
  require_free(directory, flags.shape);
  fs::create_directories(directory);
  if (flags.shape == "text") return synth_text(flags, directory, report);
  if (flags.shape == "shop") return synth_shop(flags, directory, report);
  const auto world = make_synthetic_log(flags.shape, flags.seed);
  write_own_config("--output", directory / "config.yaml", kSignature,
                   fmt::format("{}\n{}", kSignature, world->config()));

  for (uint64_t part = 0; part < kTrainParts; ++part) {
    write_rows(*world, substream(flags.seed, part), (flags.rows + kTrainParts - 1 - part) / kTrainParts,
               directory / "train" / fmt::format("part-{}", part), [](float, float) {});
  }
  // No model can expect to beat the true probabilities.
  const uint64_t valid_rows = (flags.rows + 4) / 5;
  const MetricPtr auc = make_exact_auc({.label = {"click"}, .positive = 1});
  MetricState state{.sums = std::vector<double>(auc->sum_count())};
  write_rows(*world, substream(flags.seed, kTrainParts), valid_rows, directory / "valid" / "part-0",
             [&](float score, float label) {
               const float weight = 1;
               const Key group = 0;
               auc->add({{&score, 1}, {&label, 1}, {&weight, 1}, {&group, 1}}, state);
             });
  const MetricValues best = auc->report(state);

  report.json = {{"config", (directory / "config.yaml").string()},
                 {"train_rows", flags.rows},
                 {"valid_rows", valid_rows},
                 {"best_auc", best.front().value ? Json(*best.front().value) : Json()}};
  report.text =
      fmt::format("wrote {} and {} to {}\nthe best that the planted signal allows: {}\nnext: rectool train -c {}\n",
                  count_of(flags.rows, "training row"), count_of(valid_rows, "validation row"), shown(directory),
                  summarize(best), shown(directory / "config.yaml"));
}

}  // namespace

Subcommand add_synth(CLI::App& root) {
  auto flags = std::make_shared<SynthFlags>();
  CLI::App& app = add_subcommand(root, "synth", "Generate data with a planted signal, and its config",
                                 "  rectool synth --shape criteo --rows 100000 --output clicks");
  add_text(app, "--shape", flags->shape, "SHAPE", "The kind of data")
      ->required()
      ->check(CLI::IsMember({"criteo", "towers", "shop", "text"}));
  add_count(app, "--rows", flags->rows, "Training rows; validation gets a fifth as many")->capture_default_str();
  add_count(app, "--seed", flags->seed, "The same seed gives the same files")->capture_default_str();
  add_text(app, "--output", flags->output, "DIR", "Gets the data and config.yaml")->required();
  add_json(app);
  return {&app, [flags](Log&, Report& report) { synth_command(*flags, report); }};
}

}  // namespace rectool
