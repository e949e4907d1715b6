#pragma once

#include <string_view>

namespace rectool {

// What the English words in a column's name say about it. They are asked only where the values leave a doubt.
struct NameHints {
  explicit NameHints(std::string_view name);

  bool id = false;          // item_id, zipCode, weekday
  bool row_id = false;      // whether it is the id of the row itself
  bool quantity = false;    // price, num_views
  bool time = false;        // birth_date, updated_at
  bool event_time = false;  // timestamp, clicked_at
  bool session = false;     // session, request_id: new data has only new values of it
  bool lasting = false;     // user, item_id: new data has the old values again
};

}  // namespace rectool
