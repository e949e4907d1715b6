#pragma once

#include <functional>

#include "cli/output/report.h"
#include "core/base/text.h"

namespace rectool {

using Command = std::function<void(Log&, Report&)>;

// Gives what the command line asks for, which may be --help or --version. Bad usage is a ConfigError.
Command parse_arguments(const Names& arguments);

bool asks_for_json(const Names& arguments);

}  // namespace rectool
