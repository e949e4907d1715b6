#include "cli/job/deciding/trial_history.h"

namespace rectool {
namespace {

constexpr size_t kFinalists = 2;       // beside the default
constexpr double kMaxForReruns = 0.3;  // of the budget
constexpr const char* kMembers = "model.members";

}  // namespace

Choices screening_for(const Job& job, const SearchSpace& space) {
  constexpr uint64_t kShare = 4;
  const Node* given = job.resolved.find_dotted(kMembers);
  if (given == nullptr || parent_of(job.resolved) || space.values().contains(kMembers)) return {};
  const uint64_t members = parse_canonical(given->text).value_or(1);
  return members >= kShare ? Choices{{kMembers, std::to_string(members / kShare)}} : Choices();
}

Choices TrialHistory::full_size_choices(size_t trial) const {
  Choices choices = trials_[trial].choices;
  if (!screening_.empty()) choices.erase(kMembers);
  return choices;
}

std::vector<size_t> TrialHistory::ranking() const {
  std::vector<size_t> order;
  for (size_t trial = baseline(); trial < trials_.size(); ++trial) {
    if (trials_[trial].state == Trial::State::kFinished) order.push_back(trial);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t trial) { return merit(*trials_[trial].value); });
  return order;
}

std::vector<size_t> TrialHistory::finalists() const {
  std::vector<size_t> chosen{0};
  double seconds = full_size_seconds(0);
  for (const size_t trial : ranking()) {
    if (trial == baseline() || chosen.size() > kFinalists) break;
    seconds += full_size_seconds(trial);
    if (chosen.size() > 1 && seconds > kMaxForReruns * budget_) break;
    chosen.push_back(trial);
  }
  return chosen;
}

// A trial is poor if most others were better after as many epochs. A slow starter is given a third of the default's.
bool TrialHistory::is_poor(const Trial& trial) const {
  constexpr size_t kMinOthers = 3;
  if (trial.curve.size() <= trials_.front().curve.size() / 3) return false;
  size_t others = 0;
  size_t better = 0;
  for (const Trial& other : std::span(trials_).subspan(baseline())) {
    if (other.curve.empty() || (other.state != Trial::State::kFinished && other.curve.size() < trial.curve.size()))
      continue;
    ++others;
    if (merit(other.curve[std::min(other.curve.size(), trial.curve.size()) - 1]) > merit(trial.curve.back())) ++better;
  }
  return others >= kMinOthers && 2 * better > others;
}

double TrialHistory::full_size_cost() const {
  return trials_.size() > baseline() ? std::max(1.0, trials_.front().seconds / trials_[baseline()].seconds) : 1;
}

double TrialHistory::seconds_for_round() const {
  double sum = 0;
  for (const size_t trial : finalists()) sum += full_size_seconds(trial);
  return sum;
}

double TrialHistory::seconds_for_final_run() const {
  double longest = 0;
  for (const size_t trial : finalists()) longest = std::max(longest, full_size_seconds(trial));
  return kFinalRunInTrials * longest;
}

double TrialHistory::seconds_to_finish() const {
  const double round = seconds_for_round();
  return seconds_for_final_run() + std::max(round, std::min(kReruns * round, kMaxForReruns * budget_));
}

}  // namespace rectool
