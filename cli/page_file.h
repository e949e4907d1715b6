#pragma once

#include <functional>

#include "eval/html/page.h"

namespace rectool {

// Lets `work` fill a page, and saves it to `file`, if there is one, with the log's warnings. If `work` throws, its
// error is the verdict. A file that is not one of rectool's pages is refused before the work starts.
void with_page(const std::optional<Path>& file, std::string_view title, Log& log,
               const std::function<void(Page&)>& work);

}  // namespace rectool
