#include "core/scoring/request_decoder.h"

#include "core/data/batch_builder.h"
#include "core/data/reading/added_columns.h"
#include "core/data/text/json_parser.h"
#include "core/data/text/text_decoder.h"

namespace rectool {

RequestDecoder::RequestDecoder(const FrozenModel& model, const DataConfig& config)
    : dataset_(model.schema(), false, {}),
      source_{.name = "row",
              .format = Format::kJsonLines,
              .parser = with_added_columns(make_json_parser(), "/", config.reading)} {
  dataset_.schema.spelling = config.schema.spelling;  // The user may have set data.missing for these rows.
  dataset_.reading = config.reading;
  dataset_.bad_rows = config.bad_rows;
  dataset_.past = model.past();
  dataset_.name_wanted_columns();
}

Batch RequestDecoder::decode_context(std::string_view object) const {
  Batch context = build_batch(dataset_, std::vector{Record{object, &source_}});
  if (!context->problems.empty()) throw DataError("the context: {}", context->problems.front().message);
  return context;
}

// Such rows would all get one score, which would look like an answer.
void RequestDecoder::reject_if_nothing_is_read(std::span<const Field> fields, RowWriter& writer) const {
  const auto is_read = [&](const Field& field) { return std::ranges::count(*dataset_.reading.wanted, field.name) > 0; };
  if (fields.empty() || std::ranges::any_of(fields, is_read)) return;
  const Column first{.name = std::string(fields.front().name)};
  writer.reject(&first, "the model takes no column of this row; GET /schema lists those that it takes");
}

Batch RequestDecoder::decode(std::span<const std::string_view> objects, size_t first,
                             const std::optional<Batch>& context) const {
  Recycler<BatchContents>::Handle contents = Recycler<BatchContents>::single_use();
  for (const std::string_view object : objects)
    contents->records.push_back({object, &source_, first + contents->records.size()});
  thread_local RowWriter::KeyLists keys;
  RowWriter writer(dataset_, std::move(contents), keys);
  TextDecoder decoder(dataset_, writer);
  for (size_t index = 0; index < objects.size(); ++index) {
    writer.start_row(index);
    decoder.decode_row();
    reject_if_nothing_is_read(decoder.fields(), writer);
    if (context) writer.add_context(*context);
    writer.end_row();
  }
  Batch batch = writer.finish();
  for (const Problem& problem : batch->problems) {
    if (problem.slot.empty()) throw DataError("row {}: {}", first + problem.position, problem.message);
  }
  return batch;
}

}  // namespace rectool
