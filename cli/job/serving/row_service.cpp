#include "cli/job/serving/row_service.h"

#include "cli/job/job_data.h"
#include "cli/job/runtime.h"
#include "core/data/arrow/arrow_table.h"
#include "core/data/batch_builder.h"
#include "eval/metrics/health.h"

namespace rectool {
namespace {

constexpr size_t kBatchRows = 256;
constexpr size_t kMaxRequestRows = 10'000;
// Each row gets a copy of the context's values, so a small request could otherwise fill the memory.
constexpr size_t kMaxCopiedValues = 2'000'000;

size_t count_values(const Batch& batch) {
  size_t values = batch->dense.size();
  for (const SlotEntries& slot : batch->sparse) values += slot.indices.size();
  return values;
}

}  // namespace

RowService::RowService(const SavedModel& saved, size_t threads, Log& log)
    : job_(saved.job),
      model_(std::make_shared<const FrozenModel>(saved.checkpoint)),
      decoder_(*model_, job_.data),
      counts_(*model_),
      sessions_([this, threads] {
        SessionOptions options = session_options(job_);
        options.max_rows = kBatchRows;
        options.threads = threads;
        return std::make_unique<Session>(model_, options);
      }) {
  // A model that cannot run here should fail now, and not at its first request.
  sessions_.borrow()->score(decoder_.decode_context("{}"));
  saved.log_loaded(model_->table_rows(), log);
}

ScoreTable RowService::score_request(const RequestRows& request) {
  const std::span<const std::string_view> rows = request.rows;
  if (rows.size() > kMaxRequestRows) throw LimitError("a request may have up to {}", count_of(kMaxRequestRows, "row"));
  std::optional<Batch> context;
  if (!request.context.empty()) context = decoder_.decode_context(request.context);
  if (context && count_values(*context) * rows.size() > kMaxCopiedValues)
    throw LimitError("the context's values times the rows may be up to {}", with_commas(kMaxCopiedValues));

  ScoreTable table(schema());
  const auto session = sessions_.borrow();
  for (size_t first = 0; first < rows.size(); first += kBatchRows) {
    const Batch batch = decoder_.decode(rows.subspan(first, std::min(kBatchRows, rows.size() - first)), first, context);
    table.add(batch, session->score(batch), schema());
    counts_.add(batch);
  }
  return table;
}

ScoreTable RowService::score_files(const std::vector<Path>& files, const Poll& poll, Log& log) {
  const DatasetPtr data = open_other_data(files, job_, {.labelled = false, .past = model_->past()}, log);
  ScoreTable table(schema());
  const auto session = sessions_.borrow();
  LocalGroup alone;
  const ScoreTotals totals =
      score_dataset({alone, {}, session->pool(), log, kBatchRows}, data, [&](const Batch& batch) -> const Outputs& {
        poll();
        const Outputs& outputs = session->score(batch);
        table.add(batch, outputs, schema());
        return outputs;
      });
  HealthChecks(log).check_inputs(*data, totals, "scored");
  return table;
}

ScoreTable RowService::score_table(ArrowArrayStream& stream, const Poll& poll, Log& log) {
  ArrowTable source(stream, "the table");
  Schema columns = schema();
  if (columns.time && std::ranges::count(source.column_names(), *columns.time) == 0) columns.time.reset();
  Dataset data = dataset();
  data.schema = columns;
  data.columns = Columns(columns, false, {});

  ScoreTable table(schema());
  const auto session = sessions_.borrow();
  uint64_t skipped = 0;
  std::string first_problem;
  source.read(data, kBatchRows, [&](std::vector<Record> records) {
    poll();
    const Batch batch = build_batch(data, std::move(records));
    if (first_problem.empty() && !batch->problems.empty()) first_problem = batch->problems.front().describe();
    if (!first_problem.empty() && !data.bad_rows.skip) throw DataError("{}", first_problem);
    skipped += batch->skipped();
    table.add(batch, session->score(batch), schema());
  });
  const uint64_t rows = table.columns.front().size();
  if (too_many_skipped(data.bad_rows, skipped, rows, true)) {
    throw DataError("{}\n  {} of {} are bad, more than data.max_bad_fraction ({})", first_problem, with_commas(skipped),
                    count_of(rows, "row"), data.bad_rows.max_fraction);
  }
  warn_of_skipped(log, skipped, rows, first_problem);
  return table;
}

}  // namespace rectool
