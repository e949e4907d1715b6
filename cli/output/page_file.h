#pragma once

#include <functional>

#include "eval/html/page.h"

namespace rectool {

// Gives the verdict on the exception that is being handled.
Verdict verdict_on_error();

// Adds the log's warnings to the page, and writes it.
void save_page(Page& page, const Path& file, Log& log);

// Lets `work` fill a page, and saves it to the file of --report, if there is one. If `work` throws, its error is the
// verdict. A file that is not one of rectool's pages is refused before the work starts.
void with_page(const std::optional<Path>& file, std::string_view title, Log& log,
               const std::function<void(Page&)>& work);

}  // namespace rectool
