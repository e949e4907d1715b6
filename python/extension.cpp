// The part of the Python package that runs in Python's own process. rectool/_core.pyi has its types.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "cli/job/job_data.h"
#include "cli/job/runtime.h"
#include "cli/job/serving/loaded_model.h"
#include "core/base/stopwatch.h"
#include "core/config/yaml.h"
#include "core/data/arrow/parquet_module.h"

namespace py = pybind11;

namespace rectool {
namespace {

py::str to_python(std::string_view text) {
  return py::reinterpret_steal<py::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

void raise_in_python(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const py::builtin_exception&) {
    throw;
  } catch (const py::error_already_set&) {
    throw;
  } catch (...) {
    const Error error = current_error();
    const py::object raised = py::module_::import("rectool._errors")
                                  .attr("error_for")(static_cast<int>(error.kind()), printable_message(error.what()));
    PyErr_SetObject(py::type::of(raised).ptr(), raised.ptr());
  }
}

// Runs work(log) without the GIL, and passes its warnings on to Python's.
template <class Work>
auto released(const Work& work) {
  SilentLog log;
  auto result = [&] {
    const py::gil_scoped_release release;
    return work(log);
  }();
  for (const Warning& warning : log.warnings())
    py::module_::import("rectool._errors").attr("warn")(warning.code, printable_message(warning.message));
  return result;
}

// Taking the GIL can cost a switch interval of 5 ms, so it is not done for every batch.
RowService::Poll poll_for_interrupt() {
  return [since_last = Stopwatch()]() mutable {
    constexpr double kSeconds = 0.1;
    if (since_last.seconds() < kSeconds) return;
    since_last = {};
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  };
}

ArrowArrayStream& stream_in(const py::capsule& capsule) {
  void* const stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
  if (stream == nullptr) throw py::error_already_set();
  return *static_cast<ArrowArrayStream*>(stream);
}

std::unique_ptr<LoadedModel> load(const std::string& run, const std::optional<std::string>& checkpoint,
                                  const Names& settings) {
  return released([&](Log& log) {
    ModelRequest request{run, checkpoint};
    for (const std::string& setting : settings) request.config.typed.push_back(parse_assignment(setting));
    const SavedModel saved(std::move(request), Purpose::kUse, log);
    return std::make_unique<LoadedModel>(saved, thread_count(saved.job), log);
  });
}

py::dict score_columns(const Schema& schema, const ScoreTable& table) {
  py::dict columns;
  auto values = table.columns.begin();
  for (const std::string& name : score_names(schema)) {
    columns[to_python(name)] = py::array_t<float>(std::ssize(*values), values->data());
    ++values;
  }
  return columns;
}

py::dict score_files(LoadedModel& model, const Names& files) {
  RowService& service = model.rows();
  return score_columns(service.schema(), released([&](Log& log) {
                         return service.score_files(absolute_paths(files), poll_for_interrupt(), log);
                       }));
}

py::dict score_table(LoadedModel& model, const py::capsule& table) {
  RowService& service = model.rows();
  ArrowArrayStream& stream = stream_in(table);
  return score_columns(service.schema(),
                       released([&](Log& log) { return service.score_table(stream, poll_for_interrupt(), log); }));
}

using PastEvents = std::vector<std::pair<std::string, std::optional<std::string>>>;

// Gives the names and the values of `recommend`'s columns.
py::dict recommend(LoadedModel& model, Names users, const PastEvents& history, Names similar, int64_t top,
                   const std::optional<std::string>& seen, std::optional<Names> among, Names exclude) {
  if (seen && seen != "keep" && seen != "drop") throw ConfigError("seen: expected keep or drop");
  ListQuery query{.users = std::move(users),
                  .similar = std::move(similar),
                  .top = static_cast<uint64_t>(std::max<int64_t>(top, 0)),
                  .among = std::move(among),
                  .exclude = std::move(exclude)};
  if (seen) query.drops_seen = seen == "drop";
  for (const auto& [item, time] : history)
    query.history.push_back({item, time ? std::optional(read_event_time(*time)) : std::nullopt});
  ListService& service = model.lists();
  const std::vector<ItemList> lists = released([&](Log&) { return service.answer(query); });

  const Names& asked = query.similar.empty() ? query.users : query.similar;
  py::list owners;
  py::list items;
  py::list sources;
  std::vector<int64_t> ranks;
  std::vector<float> scores;
  for (size_t i = 0; i < lists.size(); ++i) {
    const py::str owner = to_python(asked[i]);
    const py::str source = to_python(lists[i].source());
    int64_t rank = 0;
    for (const Hit& hit : lists[i].hits) {
      owners.append(owner);
      ranks.push_back(++rank);
      items.append(to_python(service.items().id(hit.item)));
      scores.push_back(hit.score);
      sources.append(source);
    }
  }
  const auto texts = [](const py::list& values) {
    return py::module_::import("numpy").attr("array")(values, "object");
  };
  py::dict columns;
  columns[to_python(query.similar.empty() ? service.schema().id_column(Side::kUser) : "query")] = texts(owners);
  columns["rank"] = py::array_t<int64_t>(std::ssize(ranks), ranks.data());
  columns[to_python(service.schema().id_column(Side::kItem))] = texts(items);
  columns["score"] = py::array_t<float>(std::ssize(scores), scores.data());
  columns["source"] = texts(sources);
  return columns;
}

void write_parquet(const py::capsule& table, const std::string& path) {
  ArrowArrayStream& stream = stream_in(table);
  const py::gil_scoped_release release;
  const ParquetModule& module = parquet_module("a table");
  try {
    module.write(&stream, path);
  } catch (const std::runtime_error& error) {
    throw DataError("the table cannot be written as Parquet for training: {}", printable(error.what()));
  }
}

}  // namespace
}  // namespace rectool

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(rectool::raise_in_python);
  module.def("write_parquet", rectool::write_parquet);
  py::class_<rectool::LoadedModel>(module, "LoadedModel")
      .def(py::init(&rectool::load))
      .def_property_readonly("checkpoint",
                             [](const rectool::LoadedModel& model) { return py::bytes(model.checkpoint()); })
      .def("score_files", rectool::score_files)
      .def("score_table", rectool::score_table)
      .def("recommend", rectool::recommend);
}
