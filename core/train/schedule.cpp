#include "core/train/schedule.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace rectool {

double Schedule::at(uint64_t step, size_t cuts) const {
  if (step <= warmup_steps) return static_cast<double>(step) / static_cast<double>(warmup_steps);
  const auto elapsed = static_cast<double>(step - 1 - warmup_steps);
  switch (kind) {
    case Kind::kLinear: {
      const auto length = static_cast<double>(std::max(*steps, warmup_steps + 1) - warmup_steps);
      return std::lerp(1.0, factor, std::min(1.0, elapsed / length));
    }
    case Kind::kExponential: return std::pow(factor, elapsed / static_cast<double>(*steps));
    case Kind::kPlateau: return std::pow(factor, static_cast<double>(cuts));
    case Kind::kConstant: break;
  }
  return 1;
}

Schedule read_schedule(Section options, std::string_view default_type, std::optional<size_t> exponential_steps) {
  using Kind = Schedule::Kind;
  constexpr std::array<Choice<Kind>, 4> kKinds{{{"constant", Kind::kConstant},
                                                {"linear", Kind::kLinear},
                                                {"exponential", Kind::kExponential},
                                                {"plateau", Kind::kPlateau}}};
  constexpr Interval kShrinking{.high = 1, .open_low = true};
  const auto& kind = options.choice("type", kKinds, default_type);
  Schedule schedule{.kind = kind.value, .warmup_steps = options.count("warmup_steps", 0, {})};
  if (kind.value == Kind::kLinear) {
    schedule.factor = options.number("factor", 0, {.high = 1});
    schedule.steps = options.count("steps", {1});
  } else if (kind.value == Kind::kExponential) {
    schedule.factor = options.number("factor", 0.9, kShrinking);
    schedule.steps = exponential_steps ? options.count("steps", *exponential_steps, {1}) : options.count("steps", {1});
  } else if (kind.value == Kind::kPlateau) {
    schedule.factor = options.number("factor", 0.1, kShrinking);
    schedule.patience = options.count("patience", 1, {1});
  }
  options.finish(fmt::format("the {} schedule", kind.name));
  return schedule;
}

}  // namespace rectool
