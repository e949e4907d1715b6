#pragma once

#include "core/retrieval/recommender.h"

namespace rectool {

// Lists that need no model. A score is a count of events.
class Baselines {
 public:
  enum class Kind {
    kPopular,  // by the item's events
    kRecent,   // by those among the last tenth of all events, and then as kPopular
    kRepeat,   // the user's own items by count and then by recency, and then as kPopular
  };
  static constexpr std::array<std::string_view, 3> kNames{"popular", "recent", "repeat"};

  explicit Baselines(const Histories& histories);

  Hits list(Kind kind, std::span<const Visit> history, const ListOptions& options) const;

 private:
  Hits popular_;
  Hits recent_;
};

}  // namespace rectool
