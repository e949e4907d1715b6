#include "core/data/events/descriptions.h"

#include "core/data/reading/added_columns.h"

namespace rectool {
namespace {

// A record's text is an id. With `entities`, the record also has that id's description.
class IdParser final : public Parser {
 public:
  IdParser(std::string column, SpellingRules spelling, const Entities* entities)
      : column_(std::move(column)), spelling_(std::move(spelling)), entities_(entities) {}

  void split(const Record& record, Fields& fields) const override {
    fields.add(column_, record.text);
    if (entities_ != nullptr) entities_->add_description(*entities_->find(*key_of_id(record.text, spelling_)), fields);
  }

 private:
  std::string column_;
  SpellingRules spelling_;
  const Entities* entities_;
};

// A model that retrieves items knows nothing of an event beyond its user and its item.
void require_joins_of_ids(const DataConfig& config) {
  Names reached{*config.schema.user, *config.schema.item};
  for (const AddedColumns::Joined& joined : config.reading.added->joined()) {
    if (std::ranges::count(reached, joined.column) == 0) {
      throw ConfigError("data.join: {} is not the user, the item or a column of an earlier side file{}",
                        quote(joined.column), suggestion(joined.column, reached));
    }
    reached.insert(reached.end(), joined.names.begin(), joined.names.end());
  }
}

}  // namespace

void describe_from_side_files(Entities& entities, Side side, const DataConfig& config) {
  if (config.joins.empty()) return;
  require_joins_of_ids(config);
  const std::string& column = config.schema.id_column(side);
  const SpellingRules& spelling = config.schema.spelling;
  const Source source{
      .parser = with_added_columns(std::make_unique<IdParser>(column, spelling, nullptr), "/", config.reading)};
  Fields fields;
  for (const AddedColumns::Joined& joined : config.reading.added->joined()) {
    if (joined.column != column) continue;
    for (const std::string& id : joined.table.ids()) {
      Record{id, &source}.split(fields);
      entities.describe(entities.add(*key_of_id(id, spelling), id), std::span(fields.items).subspan(1));
    }
  }
}

Block records_of(const Entities& entities, Side side, const DataConfig& config) {
  const std::string& column = config.schema.id_column(side);
  const auto join = std::ranges::find(config.joins, column, &Join::column);
  Block block;
  block.source = std::make_shared<const Source>(
      Source{.name = join != config.joins.end() ? shown(join->files.front()) : printable(column),
             .parser = std::make_unique<IdParser>(column, config.schema.spelling, &entities)});
  for (const std::string& id : entities.ids()) block.records.push_back({id, block.source.get()});
  return block;
}

}  // namespace rectool
