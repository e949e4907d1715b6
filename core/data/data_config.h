#pragma once

#include "core/config/scope.h"
#include "core/config/section.h"
#include "core/data/reading/side_table.h"
#include "core/data/schema.h"
#include "core/data/text/format.h"

namespace rectool {

struct BadRowPolicy {
  bool skip = false;
  double max_fraction = 0;
};

// Says which rows are held out.
struct HoldoutRule {
  enum class Kind { kRandom, kTime, kLast, kGroup };

  Kind kind = Kind::kRandom;
  std::string column;  // the group's, or for kLast the user's

  bool goes_by_time() const { return kind == Kind::kTime || kind == Kind::kLast; }
};

enum class Shuffle { kNone, kWindow, kAll };

// The `data` section. Reading it opens no file.
struct DataConfig {
  std::vector<Path> train;  // files, directories or globs
  std::vector<Path> valid;
  double holdout = 0;
  HoldoutRule holdout_by;
  Shuffle shuffle = Shuffle::kAll;
  std::vector<Join> joins;
  ReadOptions reading;
  Schema schema;
  Names ignore;
  bool infer = false;
  BadRowPolicy bad_rows;
  std::optional<Path> cache;
  double cache_bytes = 0;
};

// Says whether a config is one of events: it names an item, and no label.
bool describes_retrieval(const Node& config);

// `stops_early` says that the run needs validation data, which makes a holdout the default.
DataConfig read_data_config(Section data, bool stops_early);

// That key of `data` or `eval`; 1 if it is absent.
double read_negative_sample_rate(Section& section, const std::vector<Label>& labels);

ScopeRules data_scopes();

}  // namespace rectool
