#include "core/train/row_recorder.h"

#include <vector>

#include "core/data/batch.h"

namespace rectool {

void RowRecorder::add_files(const DataFiles& files, const Holdout* holdout) {
  if (is_piped_in(files)) return;
  std::vector<SeenRows::File> entries;
  for (const DataFile& file : files)
    entries.push_back({SeenRows::id_of(file.digest()), holdout != nullptr ? holdout->signatures[entries.size()] : 0});
  history_.trained.add_files(entries);
  has_news_ = true;
}

void RowRecorder::after_step(const StepResult& step, const TrainState& /*state*/) {
  const std::vector<uint64_t>& hashes = (*step.batch)->row_hashes;
  history_.trained.add_hashes(hashes);
  has_news_ = has_news_ || !hashes.empty();
}

const RowHistory& RowRecorder::gather() {
  ByteWriter news;
  if (std::exchange(has_news_, false) && !group_.is_leader()) {
    history_.trained.sort();
    history_.trained.write(news);
  }
  for (const std::string& part : group_.gather(news.take(), Collective::To::kFirst)) {
    if (ByteReader reader(part); !reader.done()) history_.trained.merge(SeenRows::read(reader));
  }
  if (group_.is_leader()) history_.trained.sort();
  return history_;
}

}  // namespace rectool
