#pragma once

#include <optional>
#include <vector>

#include "core/checkpoint/tensors.h"
#include "core/data/files/data_file.h"

namespace rectool {

// A large checkpoint keeps its tables in parts, one for each server, which the servers write and load at the same time.
// No path travels between the processes. A server looks for the directory under its own roots: those are runs,
// directories of runs, or checkpoints.

// Rank 0 has marked the draft of a step's checkpoint with a random token. A server that sees it shares that directory.
struct DraftMark {
  uint64_t step = 0;
  uint64_t token = 0;

  Path file_in(const Path& draft) const;
};

// A checkpoint, and how its rows are to be loaded.
struct RowsToLoad {
  uint64_t saved_step = 0;
  uint64_t manifest_hash = 0;
  Loading loading;
};

class PartServers {
 public:
  PartServers() = default;
  PartServers(const PartServers&) = delete;
  PartServers& operator=(const PartServers&) = delete;
  virtual ~PartServers() = default;

  // If any server does not find the directory, nothing is done, and nothing is returned.
  // Gives the files written, two for each server.
  virtual std::optional<std::vector<FileDigest>> write_parts(const DraftMark& mark) = 0;
  // Gives the number of rows loaded.
  virtual std::optional<uint64_t> load_parts(const RowsToLoad& rows) = 0;
};

// A server's search.
std::optional<Path> find_draft(std::span<const Path> roots, const DraftMark& mark);
std::optional<Path> find_saved(std::span<const Path> roots, const RowsToLoad& rows);

}  // namespace rectool
