#include "core/data/dataset.h"

#include <bit>
#include <cmath>
#include <set>

#include "core/data/files/listing.h"
#include "core/data/reading/added_columns.h"
#include "core/data/reading/first_rows.h"
#include "core/data/values/label_precision.h"
#include "kernels/random.h"

namespace rectool {
namespace {

constexpr size_t kMaxNamesSeen = 1000;

// Looks at records until nothing about the dataset is open.
class FirstRowsScan {
 public:
  explicit FirstRowsScan(Dataset& dataset)
      : dataset_(dataset), seen_(dataset.columns.all().size()), unseen_(seen_.size()) {
    dataset.label_styles.assign(dataset.schema.labels.size(), kAnyLabelStyle);
    precisions_.resize(dataset.schema.labels.size());
  }

  void run() {
    visit_first_rows(dataset_.files, dataset_.reading, dataset_.columns,
                     [&](const Record& record, const Fields& fields) {
                       if (dataset_.format_description.empty()) note_source(*record.source);
                       if (fields.malformed.empty()) note(fields);
                       // A header has been checked already, and a joined column has no field in a row without a match.
                       if (record.source->parser->columns() != nullptr && unseen_ > 0) {
                         seen_.assign(seen_.size(), true);
                         unseen_ = 0;
                       }
                       return unseen_ > 0 || !labels_known();
                     });
    finish();
  }

 private:
  void finish() {
    // Without one well-formed row there is a better error to give than an absent name.
    for (size_t i = 0; i < seen_.size() && !names_.empty(); ++i) {
      if (!seen_[i]) dataset_.absent.push_back(dataset_.columns.all()[i]);
    }
    dataset_.names_seen.assign(names_.begin(), names_.end());
    for (size_t i = 0; i < precisions_.size(); ++i) {
      if (!precisions_[i].is_lost()) continue;
      throw DataError("{}: label {} cannot be learned or measured: {}\n  subtract a constant from it",
                      shown(dataset_.files.front()), quote(dataset_.schema.labels[i].name), precisions_[i].describe());
    }
  }

  void note_source(const Source& source) {
    dataset_.format_description = source.description;
    dataset_.shadowed = source.parser->shadowed();
    const Names* columns = source.parser->columns();
    if (columns == nullptr) return;
    for (const std::string& name : *columns) {
      if (names_.size() < kMaxNamesSeen) names_.insert(name);
    }
  }

  void note(const Fields& fields) {
    for (const Field& field : fields.items) {
      if (names_.size() < kMaxNamesSeen && !names_.contains(field.name)) names_.emplace(field.name);
      const Column* column = dataset_.columns.find(field.name);
      if (column == nullptr) continue;
      const size_t index = column - dataset_.columns.all().data();
      if (!seen_[index]) --unseen_;
      seen_[index] = true;
      if (column->role != Role::kLabel) continue;
      if (dataset_.schema.labels[column->index].kind == LabelKind::kNumber)
        precisions_[column->index].add(parse_number(field.text).value_or(NAN));
      LabelStyles& styles = dataset_.label_styles[column->index];
      if (const LabelStyles fitting = styles & parse_binary_label(field.text).styles) styles = fitting;
    }
  }

  bool labels_known() const {
    for (size_t i = 0; i < dataset_.label_styles.size() && dataset_.labelled; ++i) {
      const LabelKind kind = dataset_.schema.labels[i].kind;
      const bool is_spelled = kind == LabelKind::kBinary && !dataset_.schema.labels[i].positive_from;
      if (is_spelled && !std::has_single_bit(dataset_.label_styles[i])) return false;
      if (kind == LabelKind::kNumber && !precisions_[i].is_settled()) return false;
    }
    return true;
  }

  Dataset& dataset_;
  std::vector<bool> seen_;
  size_t unseen_;
  std::vector<LabelPrecision> precisions_;
  std::set<std::string, std::less<>> names_;
};

}  // namespace

SplitName Dataset::split_name() const {
  if (split == Split::kHoldout) return holdout->name;
  if (sample) return {"sample", "a sample of the rows"};
  return {"files", shown(files.front()) + (files.size() > 1 ? " and " + count_of(files.size() - 1, "more file") : "")};
}

void Dataset::name_wanted_columns() {
  Names& wanted = reading.wanted.emplace(reading.added ? reading.added->inputs() : Names());
  for (const Column& column : columns.all()) wanted.push_back(column.name);
}

DatasetPtr open_dataset(const std::vector<Path>& patterns, const DataConfig& config, const DatasetOptions& options) {
  auto dataset = std::make_shared<Dataset>(config.schema, options.labelled, options.kept);
  dataset->keep_raw_values = options.keep_raw_values;
  dataset->is_training_data = options.is_training_data;
  dataset->past = options.past;
  dataset->negative_weight = static_cast<float>(1 / options.negative_sample_rate);
  dataset->files = list_data_files(patterns);
  dataset->reading = config.reading;
  // What a command prints may differ each time, so its output is examined each time.
  if (!config.reading.pipe) dataset->reading.detected = std::make_shared<DetectedFormats>();
  dataset->bad_rows = config.bad_rows;
  dataset->cache = options.cache;
  Names& expected = dataset->reading.expected.all;
  expected.insert(expected.end(), options.kept.begin(), options.kept.end());
  dataset->reading.keeps_empty_rows = !options.labelled;
  dataset->name_wanted_columns();
  FirstRowsScan(*dataset).run();
  return dataset;
}

DatasetPtr with_time_if_present(const DatasetPtr& data, const std::string& time, const Names& kept) {
  if (std::ranges::count(data->names_seen, time) == 0) return data;
  auto timed = std::make_shared<Dataset>(*data);
  timed->schema.time = time;
  timed->columns = Columns(timed->schema, timed->labelled, kept);
  timed->name_wanted_columns();
  return timed;
}

DatasetPtr split_of(const Dataset& whole, Split split, std::shared_ptr<const Holdout> holdout) {
  auto part = std::make_shared<Dataset>(whole);
  part->split = split;
  part->holdout = std::move(holdout);
  if (split == Split::kHoldout) part->negative_weight = static_cast<float>(1 / whole.schema.negative_sample_rate);
  return part;
}

DatasetPtr every_nth_file(const Dataset& whole, size_t first, size_t stride) {
  auto part = std::make_shared<Dataset>(whole);
  part->files.clear();
  for (size_t file = first; file < whole.files.size(); file += stride) part->files.push_back(whole.files[file]);
  part->first_file = first;
  part->file_stride = stride;
  return part;
}

std::string describe_absent(const Dataset& dataset, const Column& column) {
  return fmt::format("{} is in no row of {}{}{}", describe(column), shown(dataset.files.front()),
                     dataset.files.size() > 1 ? " or the files after it" : "",
                     advice_on_absent(column, dataset.names_seen));
}

}  // namespace rectool
