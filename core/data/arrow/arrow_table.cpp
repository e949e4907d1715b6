#include "core/data/arrow/arrow_table.h"

#include "core/base/error.h"
#include "core/data/reading/added_columns.h"

namespace rectool {

ArrowTable::ArrowTable(ArrowArrayStream& stream, std::string name) : stream_(stream), name_(std::move(name)) {
  Released<ArrowSchema> schema;
  check(stream_.get_schema(&stream_, &schema));
  if (std::string_view(schema.format) != "+s")
    throw DataError("{}: expected named columns, and not a single one", name_);
  columns_ = list_arrow_columns(schema);
}

void ArrowTable::check(int status) const {
  if (status == 0) return;
  const char* reason = stream_.get_last_error(&stream_);
  throw DataError("{}: cannot be read: {}", name_,
                  printable(reason != nullptr ? reason : "its library gives no reason"));
}

void ArrowTable::read(const Dataset& dataset, size_t most, const std::function<void(std::vector<Record>)>& visit) {
  ReadOptions options = dataset.reading;
  const auto layout = std::make_shared<const ArrowLayout>(choose_arrow_columns(columns_, options, name_));
  const auto source_of = [&](const std::shared_ptr<const ArrowRows>& rows) {
    return std::make_shared<const Source>(
        Source{.name = name_,
               .format = Format::kParquet,
               .header_line = 0,
               .parser = with_added_columns(make_arrow_parser(layout, rows), "/", options),
               .columns = rows});
  };
  dataset.columns.require_in(*source_of(nullptr));
  for (uint64_t done = 0;;) {
    const auto rows = std::make_shared<ArrowRows>(layout, done + 1);
    check(stream_.get_next(&stream_, rows->array()));
    if (rows->array()->release == nullptr) return;
    const std::shared_ptr<const Source> source = source_of(rows);
    for (size_t first = 0; first < rows->size(); first += most) {
      std::vector<Record> records(std::min(most, rows->size() - first));
      for (Record& record : records) record = {.source = source.get(), .line = ++done};
      visit(std::move(records));
    }
  }
}

}  // namespace rectool
