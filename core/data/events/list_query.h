#pragma once

#include <optional>

#include "core/base/text.h"

namespace rectool {

// Asks for lists in the data's own ids. All its lists have the same options.
struct ListQuery {
  struct PastEvent {
    std::string item;
    std::optional<double> time;  // Without one, the event counts as the latest.
  };

  Names users;  // An empty id is a user whom the model does not know.
  std::vector<PastEvent> history;
  Names similar;  // With these items, there are no users.
  uint64_t top = 10;
  std::optional<bool> drops_seen;
  std::optional<Names> among;
  Names exclude;
};

// Text that is no time is a DataError.
double read_event_time(std::string_view text);
// Reads the body of a request for one list. A fault is a DataError.
ListQuery parse_list_query(std::string_view body);

}  // namespace rectool
