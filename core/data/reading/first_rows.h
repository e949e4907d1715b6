#pragma once

#include <functional>

#include "core/data/columns.h"

namespace rectool {

// Cuts the records at the start of the files into fields, and calls visit(record, fields) until it returns false. Of
// standard input it reads only as much as can be read again. A file with a header must have the `required` columns.
void visit_first_rows(const DataFiles& files, const ReadOptions& options, const Columns& required,
                      const std::function<bool(const Record&, const Fields&)>& visit);

}  // namespace rectool
