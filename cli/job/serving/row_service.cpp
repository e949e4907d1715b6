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

// A row has room for all its numbers anyway, and builds its own history.
size_t count_values(const Batch& context, const Schema& schema) {
  size_t values = 0;
  for (size_t slot = 0; slot < schema.sparse.size(); ++slot)
    values += schema.sparse[slot].history_of ? 0 : context->sparse[slot].indices.size();
  return values;
}

// Gives false, and adds nothing, if some row's score is not finite.
bool try_score(const Batch& batch, Session& session, const Schema& schema, ScoreTable& table) {
  try {
    table.add(batch, session.score(batch), schema);
    return true;
  } catch (const DivergenceError&) {
    return false;
  }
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
  sessions_.take()->score(decoder_.decode_context("{}"));
  saved.log_loaded(model_->table_rows(), log);
}

ScoreTable RowService::score_request(const RequestRows& request) {
  const std::span<const std::string_view> rows = request.rows;
  if (rows.size() > kMaxRequestRows) throw LimitError("a request may have up to {}", count_of(kMaxRequestRows, "row"));
  std::optional<Batch> context;
  if (!request.context.empty()) context = decoder_.decode_context(request.context);
  if (context && count_values(*context, schema()) * rows.size() > kMaxCopiedValues)
    throw LimitError("the context's ids times the rows may be up to {}", with_commas(kMaxCopiedValues));

  ScoreTable table(schema());
  const auto session = sessions_.take();
  for (size_t first = 0; first < rows.size(); first += kBatchRows) {
    const Batch batch = decoder_.decode(rows.subspan(first, std::min(kBatchRows, rows.size() - first)), first, context);
    counts_.add(batch);
    if (try_score(batch, *session, schema(), table)) continue;
    for (size_t row = first; row < first + batch->records.size(); ++row) {
      if (!try_score(decoder_.decode(rows.subspan(row, 1), row, context), *session, schema(), table))
        table.add_bad_row("its score is not finite; look for an extreme number in it");
    }
  }
  return table;
}

ScoreTable RowService::score_files(const std::vector<Path>& files, const Poll& poll, Log& log) {
  const DatasetPtr data = open_other_data(files, job_, {.labelled = false, .past = model_->past()}, log);
  ScoreTable table(schema());
  const auto session = sessions_.take();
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
  Schema columns = dataset().schema;
  if (columns.time && std::ranges::count(source.column_names(), *columns.time) == 0) columns.time.reset();
  Dataset data = dataset();
  data.schema = columns;
  data.columns = Columns(columns, false, {});

  ScoreTable table(schema());
  const auto session = sessions_.take();
  ScoreTotals totals = ScoreTotals::for_schema(columns);
  std::string first_problem;
  source.read(data, kBatchRows, [&](std::vector<Record> records) {
    poll();
    const Batch batch = build_batch(data, std::move(records));
    if (first_problem.empty() && !batch->problems.empty()) first_problem = batch->problems.front().describe();
    if (!first_problem.empty() && !data.bad_rows.skip) throw DataError("{}", first_problem);
    const Outputs& outputs = session->score(batch);
    table.add(batch, outputs, schema());
    totals.add(batch, outputs);
  });
  const uint64_t skipped = totals.skipped;
  const uint64_t rows = totals.rows + skipped;
  if (too_many_skipped(data.bad_rows, skipped, rows, true))
    fail_on_skipped(data.bad_rows, skipped, rows, first_problem);
  warn_of_skipped(log, skipped, rows, first_problem);
  HealthChecks(log).check_inputs(data, totals, "scored");
  return table;
}

}  // namespace rectool
