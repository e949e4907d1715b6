#include "core/checkpoint/parts.h"

#include "core/checkpoint/run_directory.h"

namespace rectool {
namespace {

// Gives where the checkpoint of that step may be under the roots.
std::vector<Path> places_of_step(std::span<const Path> roots, uint64_t step) {
  std::vector<Path> places;
  for (const Path& root : roots) {
    places.push_back(RunDirectory(root).checkpoint_path(step));
    std::error_code ignored;
    for (const Path& run : std::filesystem::directory_iterator(root, ignored))
      places.push_back(RunDirectory(run).checkpoint_path(step));
  }
  return places;
}

}  // namespace

Path DraftMark::file_in(const Path& draft) const { return draft / fmt::format(".token-{:016x}", token); }

std::optional<Path> find_draft(std::span<const Path> roots, const DraftMark& mark) {
  for (const Path& place : places_of_step(roots, mark.step)) {
    const Path draft = Checkpoint::draft_of(place);
    if (std::error_code ignored; std::filesystem::exists(mark.file_in(draft), ignored)) return draft;
  }
  return std::nullopt;
}

std::optional<Path> find_saved(std::span<const Path> roots, const RowsToLoad& rows) {
  std::vector<Path> places = places_of_step(roots, rows.saved_step);
  places.insert(places.begin(), roots.begin(), roots.end());
  for (const Path& place : places) {
    if (Checkpoint::has_manifest(place, rows.manifest_hash)) return place;
  }
  return std::nullopt;
}

}  // namespace rectool
