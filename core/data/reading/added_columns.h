#pragma once

#include <mutex>

#include "core/data/reading/side_table.h"

namespace rectool {

// Each has a bit in `Fields::unmatched`.
inline constexpr size_t kMaxJoins = 32;

// The columns that a job gives its rows: those of side files, and the parts of times. Any number of threads may use it.
class AddedColumns {
 public:
  struct Joined {
    std::string column;
    SideTable table;
    Names names;  // of the table's columns, as the job knows them
  };
  struct Computed {
    std::string name;
    TimeFeature feature;
  };

  AddedColumns(std::vector<Join> joins, const Schema& schema);

  // The first call reads the side files.
  const std::deque<Joined>& joined() const;
  const std::vector<Computed>& computed() const { return computed_; }
  // Lists the columns that the added ones are made from.
  Names inputs() const;
  const SpellingRules& spelling() const { return spelling_; }

 private:
  std::vector<Join> joins_;
  std::vector<Computed> computed_;
  SpellingRules spelling_;
  mutable std::mutex mutex_;
  mutable std::deque<Joined> joined_;
};

// Gives a parser whose records also have the file's partitions and the columns of `options.added`. A column that the
// file has itself is never replaced.
std::unique_ptr<const Parser> with_added_columns(std::unique_ptr<const Parser> parser, const Path& file,
                                                 const ReadOptions& options);

}  // namespace rectool
