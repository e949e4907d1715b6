#include "core/data/reading/first_rows.h"

#include "core/data/reading/record_reader.h"

namespace rectool {

void visit_first_rows(const DataFiles& files, const ReadOptions& options, const Columns& required,
                      const std::function<bool(const Record&, const Fields&)>& visit) {
  RecordReader reader(files, options);
  Fields fields;
  while (reader.can_look_further()) {
    const std::shared_ptr<const Block> block = reader.next();
    if (!block) return;
    if (block->first_record == 0) required.require_in(*block->source);
    for (const Record& record : block->records) {
      record.split(fields);
      if (!visit(record, fields)) return;
    }
  }
}

}  // namespace rectool
