#include "eval/metrics/score_bins.h"

#include <nlohmann/json.hpp>

namespace rectool {

Json scores_line(std::string_view kind, const TrainState& state, const std::vector<LabelScores>& scores) {
  Json line{{"kind", kind}, {"epoch", state.epochs + 1}, {"step", state.step}, {"scores", Json::object()}};
  for (const LabelScores& each : scores) {
    for (const ScoreBin& bin : each.bins)
      line["scores"][each.label].push_back({bin.score, bin.positives, bin.negatives});
  }
  return line;
}

std::vector<LabelScores> read_scores(const Json& line) {
  std::vector<LabelScores> scores;
  for (const auto& label : line.at("scores").items()) {
    std::vector<ScoreBin>& bins = scores.emplace_back(LabelScores{label.key()}).bins;
    for (const Json& bin : label.value()) bins.push_back({bin.at(0), bin.at(1), bin.at(2)});
  }
  return scores;
}

}  // namespace rectool
