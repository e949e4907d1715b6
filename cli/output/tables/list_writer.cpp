#include "cli/output/tables/list_writer.h"

namespace rectool {
namespace {

bool has_only_numbers(const Entities& entities) {
  return std::ranges::all_of(
      entities.ids(), [](const std::string& id) { return parse_canonical(id).value_or(UINT64_MAX) <= INT64_MAX; });
}

ParquetEncoder::Column id_column(const Entities& entities, std::span<const uint32_t> numbers, bool as_numbers) {
  ParquetEncoder::Values<std::string> texts;
  ParquetEncoder::Values<int64_t> integers;
  for (const uint32_t number : numbers) {
    const std::string& id = entities.id(number);
    if (!is_utf8(id)) throw DataError("{} is not UTF-8, so Parquet cannot hold it\n  write CSV", quote(id));
    if (as_numbers) {
      integers.emplace_back(*parse_canonical(id));
    } else {
      texts.emplace_back(id);
    }
  }
  return as_numbers ? ParquetEncoder::Column(std::move(integers)) : ParquetEncoder::Column(std::move(texts));
}

}  // namespace

ListWriter::ListWriter(const ListMaker& maker, const std::string& owner_column, const std::string& item_column,
                       const Names& kept, const std::optional<std::string>& output)
    : owners_(maker.owners()), items_(maker.items()), kept_(kept) {
  for (const std::string& name : kept) {
    if (std::ranges::count(items_.columns(), name) > 0) continue;
    throw ConfigError(
        "--keep: {} is in no side file of the items{}\n  {}", quote(name), suggestion(name, items_.columns()),
        items_.columns().empty() ? fmt::format("give one with --set data.join.{}=FILE", printable(item_column))
                                 : "they have " + list_names(items_.columns()));
  }
  const Names columns = [&] {
    Names names{owner_column, "rank", item_column, "score", "source"};
    // A side file may well have a `score` or a `source` of its own.
    for (const std::string& name : kept)
      names.push_back(std::ranges::count(names, name) > 0 ? item_column + "_" + name : name);
    return names;
  }();
  if (const TableForm form = table_form_of(output); form != TableForm::kParquet) {
    lines_.emplace(form, columns);
    return;
  }
  parquet_ = parquet_module(shown(*output)).make_encoder(columns);
  has_numbered_owners_ = has_only_numbers(owners_);
  has_numbered_items_ = has_only_numbers(items_);
}

std::string ListWriter::as_lines(std::span<const ItemList> lists) {
  std::string text = lines_->take_header();
  for (const ItemList& list : lists) {
    const std::string owner = lines_->text_value(owners_.id(list.owner));
    const std::string source = lines_->text_value(std::string(list.source()));
    for (size_t rank = 0; rank < list.hits.size(); ++rank) {
      const Hit& hit = list.hits[rank];
      size_t column = 0;
      const auto add_value = [&](std::string_view value) { text.append(lines_->opening(column++)).append(value); };
      add_value(owner);
      add_value(std::to_string(rank + 1));
      add_value(lines_->text_value(items_.id(hit.item)));
      add_value(fmt::format("{}", hit.score));
      add_value(source);
      for (const std::string& name : kept_) add_value(lines_->text_value(items_.text_of(hit.item, name)));
      text += lines_->ending();
    }
  }
  return text;
}

std::string ListWriter::as_parquet(std::span<const ItemList> lists) {
  std::vector<uint32_t> owners;
  std::vector<uint32_t> items;
  ParquetEncoder::Values<int64_t> ranks;
  ParquetEncoder::Values<float> scores;
  ParquetEncoder::Values<std::string> sources;
  for (const ItemList& list : lists) {
    for (size_t rank = 0; rank < list.hits.size(); ++rank) {
      owners.push_back(list.owner);
      ranks.emplace_back(rank + 1);
      items.push_back(list.hits[rank].item);
      scores.emplace_back(list.hits[rank].score);
      sources.emplace_back(list.source());
    }
  }
  std::vector<ParquetEncoder::Column> columns{id_column(owners_, owners, has_numbered_owners_), std::move(ranks),
                                              id_column(items_, items, has_numbered_items_), std::move(scores),
                                              std::move(sources)};
  for (const std::string& name : kept_) {
    ParquetEncoder::Values<std::string> texts;
    for (const uint32_t item : items) {
      std::string text = items_.text_of(item, name);
      texts.push_back(text.empty() ? std::nullopt : std::optional(std::move(text)));
    }
    columns.emplace_back(std::move(texts));
  }
  return parquet_->add(columns);
}

std::string ListWriter::finish(Log& log) {
  if (parquet_) return parquet_->finish();
  lines_->warn_of_marks(log);
  return "";
}

}  // namespace rectool
