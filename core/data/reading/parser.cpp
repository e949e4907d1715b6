#include "core/data/reading/parser.h"

#include "core/data/record.h"

namespace rectool {

std::string Parser::text_of(const Record& record) const { return std::string(record.text); }

}  // namespace rectool
