#include "cli/commands/commands.h"
#include "cli/config_flags.h"
#include "cli/output/progress.h"
#include "cli/output/tables/destination.h"
#include "cli/output/tables/list_writer.h"

namespace rectool {
namespace {

struct RecommendFlags : RunFlags {
  ListRequest request;
  Names keep;
  std::optional<std::string> output;
};

void show_lists_done(size_t done, size_t all, const Stopwatch& clock, Log& log) {
  if (log.terminal_width() == 0) return;
  const double share = static_cast<double>(done) / static_cast<double>(all);
  const std::string text = fmt::format("{}  {} of {}  {} left", progress_bar(share), with_commas(done),
                                       count_of(all, "list"), format_duration(clock.seconds() * (1 - share) / share));
  log.status(text.substr(0, log.terminal_width() - 1));
}

void recommend_command(const RecommendFlags& flags, Log& log) {
  const ListRequest& request = flags.request;
  if (request.top == 0) throw ConfigError("--top: expected 1 or more");
  const SavedModel model = open_saved_model(flags, Purpose::kUse, log);
  ListMaker maker(model, request, log);
  const Schema& schema = model.job.data.schema;
  ListWriter writer(maker, request.is_for_items() ? "query" : schema.id_column(Side::kUser),
                    schema.id_column(Side::kItem), flags.keep, flags.output);
  Destination destination(flags.output, maker.inputs(), model);

  const Stopwatch clock;
  size_t done = 0;
  size_t without_history = 0;
  maker.make([&](std::span<const ItemList> lists) {
    destination.write(writer.add(lists));
    done += lists.size();
    without_history += std::ranges::count(lists, false, &ItemList::is_from_model);
    show_lists_done(done, maker.size(), clock, log);
  });
  destination.write(writer.finish(log));
  destination.commit();
  log.info("made {}{}", count_of(done, "list"),
           without_history > 0
               ? fmt::format("; {} without a history got the recent bestsellers", count_of(without_history, "user"))
               : "");
}

}  // namespace

Subcommand add_recommend(CLI::App& root) {
  auto flags = std::make_shared<RecommendFlags>();
  ListRequest& request = flags->request;
  CLI::App& app = add_subcommand(root, "recommend", "List the best items for users, or those like an item",
                                 "  rectool recommend --run runs/shop --top 10 --output top.csv\n"
                                 "  rectool recommend --run runs/shop --data new_events.csv\n"
                                 "  rectool recommend --run runs/shop --similar 85123A --keep description");
  add_run(app, *flags);
  add_count(app, "--top", request.top, "How many items a list has")->capture_default_str();
  CLI::Option* users =
      add_text(app, "--users", request.users, "FILE", "Only for these users; by default for all that the run knows");
  CLI::Option* data =
      add_text(app, "--data", flags->data, "PATH", "For the users of these events, which join their histories");
  add_list_filters(app, request.filters);
  CLI::Option* seen = app.get_option("--seen");
  CLI::Option* similar = add_text(app, "--similar", request.similar, "ITEM", "List the items that are most like these")
                             ->excludes(users, data, seen);
  app.add_flag("--similar-all", request.similar_to_all, "The same, for every item")
      ->excludes(similar, users, data, seen);
  add_text(app, "--keep", flags->keep, "COLUMN", "Columns of the items' side file to copy beside them");
  add_text(app, "--output", flags->output, "FILE",
           "Where to write, by default standard output; .jsonl, .parquet, .gz and .zst in the name choose the form");
  return {&app, [flags](Log& log, Report&) { recommend_command(*flags, log); }};
}

}  // namespace rectool
