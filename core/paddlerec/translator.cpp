#include "core/paddlerec/translator.h"

#include <algorithm>
#include <array>

#include "core/base/machine.h"
#include "core/config/section.h"
#include "core/model/presets/presets.h"
#include "core/paddlerec/fixed_readers.h"
#include "core/paddlerec/slots.h"

namespace rectool {
namespace {

// Paddle's usual 400 batches of word pairs are to mean rectool's usual one block.
constexpr uint64_t kPairBatchesPerBlock = 400;
constexpr size_t kPaddleSeed = 12345;

struct Unsupported {
  std::string_view key;
  std::string_view reason;
};

constexpr std::array<Unsupported, 8> kUnsupported{
    {{"runner.model_init_path", "rectool cannot read Paddle's checkpoints"},
     {"runner.warmup_model_path", "rectool cannot read Paddle's checkpoints"},
     {"runner.use_xpu", "rectool runs on CPUs and NVIDIA's GPUs"},
     {"runner.use_npu", "rectool runs on CPUs and NVIDIA's GPUs"},
     {"runner.parse_ins_id", "rectool does not read instance ids; `predict --keep` copies a column"},
     {"runner.days", "rectool does not do streaming training"},
     {"runner.start_day", "rectool does not do streaming training"},
     {"table_parameters", "rectool has no accessors; its tables use train.sparse_optimizer"}}};

// Paddle saves and loads relative to the working directory.
Node output_path(PaddleRecFile& file, std::string_view key) {
  return std::filesystem::absolute(file.path_text(key, "model_output")).string();
}

void translate_device(PaddleRecFile& file, Node& config) {
  if (file.flag("runner.use_gpu", true)) config.set_dotted("train.device", "cuda");
}

Names without_sections(Names keys) {
  for (std::string& key : keys) key.erase(0, key.find('.') + 1);
  return keys;
}

class Translator {
 public:
  Translator(PaddleRecFile& file, const Node& typed, bool for_training, Log& log)
      : file_(file), typed_(typed), for_training_(for_training), log_(log) {}

  Node translate(const std::optional<std::string>& given_model) {
    const auto& [name, describe] = choose_model(given_model);
    refuse_unsupported();
    config_.set_dotted("model.type", std::string(name == "share_bottom"          ? "shared_bottom"
                                                 : name == "logistic_regression" ? "lr"
                                                                                 : name));
    const Node* data = typed_.find_dotted("data.train");
    config_.set_dotted("data.train", data != nullptr ? *data : file_.data_path("runner.train_data_dir"));
    translate_run(name == "word2vec");
    (this->*describe)();

    const Names unused = without_sections(file_.unused());
    log_.info("read as PaddleRec's {}{}", name,
              unused.empty() ? "" : "; these keys have no effect here: " + list_names(unused, SIZE_MAX));
    return std::move(config_);
  }

 private:
  using Model = Choice<void (Translator::*)()>;

  // No key names the model, because PaddleRec imports the code that lies beside the file.
  const Model& choose_model(const std::optional<std::string>& given) const {
    static constexpr std::array<Model, 19> kModels{{{"deepfm", &Translator::deepfm},
                                                    {"dnn", &Translator::network},
                                                    {"wide_deep", &Translator::network},
                                                    {"fm", &Translator::fm},
                                                    {"ffm", &Translator::fm},
                                                    {"xdeepfm", &Translator::xdeepfm},
                                                    {"logistic_regression", &Translator::logistic_regression},
                                                    {"autoint", &Translator::autoint},
                                                    {"din", &Translator::din},
                                                    {"bst", &Translator::bst},
                                                    {"ncf", &Translator::ncf},
                                                    {"esmm", &Translator::esmm},
                                                    {"dcn", &Translator::dcn},
                                                    {"dcn_v2", &Translator::dcn_v2},
                                                    {"dlrm", &Translator::dlrm},
                                                    {"mmoe", &Translator::mmoe},
                                                    {"ple", &Translator::ple},
                                                    {"share_bottom", &Translator::share_bottom},
                                                    {"word2vec", &Translator::word2vec}}};
    const Path& directory = file_.directory();
    const std::string folder = (directory.filename() == "benchmark" ? directory.parent_path() : directory).filename();
    std::string name = given.value_or(folder);
    // Another model's file has the same keys, so it would be read without complaint, and as another network.
    if (name != "xdeepfm" && file_.find("hyper_parameters.layer_sizes_cin") != nullptr)
      file_.refuse("hyper_parameters.layer_sizes_cin", "belongs to xdeepfm\n  give --model xdeepfm, or remove it");
    for (const std::string& each : {name, folder}) {
      if (is_model_elsewhere(each))
        throw ConfigError(
            "rectool does not have PaddleRec's model {}\n  docs/paddlerec.md names the nearest that it has; if the "
            "file is for another model, rename its directory",
            quote(each));
    }
    if (name == "shared_bottom") name = "share_bottom";
    if (name == "lr") name = "logistic_regression";
    if (const std::optional<size_t> found = find_named(kModels, name)) return kModels.at(*found);
    throw ConfigError(
        "{} {} is not a model of PaddleRec's that rectool has{}\n  if the file is for one of these, name it with "
        "--model: {}",
        given ? "--model:" : "the config's directory", quote(name), suggestion(name, names_of(kModels)),
        list_names(names_of(kModels)));
  }

  void refuse_unsupported() {
    for (const Unsupported& each : kUnsupported) {
      const Node* node = file_.find(each.key);
      const std::string value = node == nullptr                     ? "false"
                                : node->kind == Node::Kind::kScalar ? lower_case(node->text)
                                                                    : "set";
      if (value != "false" && value != "0" && !value.empty())
        file_.refuse(each.key, "{}\n  remove it, or unset it with -o {}=", each.reason, each.key);
    }
  }

  // The value keeps its place in the file, for any error that it causes.
  void copy(std::string_view from, std::string_view to) { config_.set_dotted(to, file_.require(from)); }
  void copy_if_given(std::string_view from, std::string_view to) {
    if (file_.find(from) != nullptr) copy(from, to);
  }
  void copy_size(std::string_view name, std::string_view key) {
    copy(fmt::format("hyper_parameters.{}", name), fmt::format("model.{}", key));
  }

  void translate_run(bool word2vec) {
    config_.set("output", output_path(file_, "runner.model_save_path"));
    copy("runner.epochs", "train.epochs");
    config_.set_dotted("train.seed", kPaddleSeed);
    copy_if_given("runner.seed", "train.seed");
    translate_device(file_, config_);
    if (file_.find("runner.thread_num") != nullptr && file_.count("runner.thread_num") < usable_cores())
      copy("runner.thread_num", "train.threads");
    if (file_.flag("runner.split_file_list")) config_.set_dotted("cluster.data_split", "files");

    const std::string mode = file_.text("runner.sync_mode");
    if (mode == "heter" || mode == "gpubox") config_.set_dotted("train.device", "cuda");
    if (mode == "heter") {
      config_.set_dotted("train.table_device", "cpu");
      config_.set_dotted("cluster.mode", "async");
    } else if (!mode.empty() && mode != "gpubox") {
      copy("runner.sync_mode", "cluster.mode");
    }
    if (mode != "geo" || file_.find("runner.geo_step") == nullptr) return;
    const uint64_t batches = file_.count("runner.geo_step");
    config_.set_dotted("cluster.geo_step",
                       word2vec ? (batches + kPairBatchesPerBlock - 1) / kPairBatchesPerBlock : batches);
  }

  void translate_batches() {
    copy("runner.train_batch_size", "train.batch_size");
    copy_if_given("runner.print_interval", "train.log_every");
    config_.set_dotted("train.optimizer.type", lower_case(file_.text("hyper_parameters.optimizer.class", "adam")));
    copy_if_given("hyper_parameters.optimizer.learning_rate", "train.optimizer.lr");
    if (!file_.flag("hyper_parameters.optimizer.adam_lazy_mode", true))
      config_.set_dotted("train.sparse_optimizer.lazy", false);
    if (file_.find("runner.test_data_dir") == nullptr) return;
    // Paddle's training does not need it, and the stock files name the training data again.
    const Node test = file_.data_path("runner.test_data_dir");
    std::error_code absent;
    const bool same = std::filesystem::equivalent(test.text, config_.find_dotted("data.train")->text, absent);
    if (same || typed_.find_dotted("data.train") != nullptr) return;
    if (std::filesystem::exists(test.text)) return config_.set_dotted("data.valid", test);
    log_.info("runner.test_data_dir is not used for validation, since {} does not exist", shown(test.text));
  }

  void click_model(bool logarithms = false) {
    translate_batches();
    translate_click_slots(file_, typed_, {logarithms, for_training_}, config_.child("data"), log_);
    copy_size("sparse_feature_dim", "embedding_dim");
  }

  void network() {
    click_model();
    copy_size("fc_sizes", "hidden");
  }
  void fm() {
    click_model();
    config_.set_dotted("model.embed_dense", true);
  }
  void deepfm() {
    fm();
    copy_size("fc_sizes", "hidden");
  }

  void xdeepfm() {
    fm();
    copy_size("layer_sizes_dnn", "hidden");
    copy_size("layer_sizes_cin", "cin");
  }

  void fixed_reader_model(void (*translate_data)(PaddleRecFile&, Node&)) {
    translate_batches();
    require_stock_reader(file_, log_);
    translate_data(file_, config_.child("data"));
  }
  // rectool has one key where Paddle has these two.
  void require_equal(std::string_view name, std::string_view other) {
    const auto texts = [&](std::string_view key) {
      const Node& node = file_.require(fmt::format("hyper_parameters.{}", key));
      Names all{node.text};
      for (const Node& item : node.items) all.push_back(item.text);
      return all;
    };
    if (texts(name) != texts(other))
      file_.refuse(fmt::format("hyper_parameters.{}", name), "must equal {} here", other);
  }

  void logistic_regression() { fixed_reader_model(translate_logistic_regression_data); }
  void esmm() {
    fixed_reader_model(translate_esmm_data);
    require_equal("cvr_fc_sizes", "ctr_fc_sizes");
    copy_size("sparse_feature_dim", "embedding_dim");
    copy_size("ctr_fc_sizes", "hidden");
  }
  void autoint() {
    fixed_reader_model(translate_autoint_data);
    copy_size("embedding_dim", "embedding_dim");
    copy_size("attn_layer_sizes", "attention");
    copy_size("head_num", "heads");
    copy_size("fc_sizes", "hidden");
    config_.set_dotted("model.scaled", file_.flag("hyper_parameters.scaling"));
  }
  void din() {
    fixed_reader_model(translate_din_data);
    require_equal("cat_emb_size", "item_emb_size");
    copy_size("item_emb_size", "embedding_dim");
    copy_if_given("hyper_parameters.optimizer.learning_rate_base_lr", "train.optimizer.lr");
    for (const char* key : {"model.attention_hidden", "model.hidden"}) config_.set_dotted(key, Names{"80", "40"});
    config_.set_dotted("model.softmax", true);
  }
  // Its file names SGD at a rate that learns nothing, and its code runs Adagrad.
  void bst() {
    fixed_reader_model(translate_bst_data);
    for (const char* key : {"cat_emb_size", "position_emb_size"}) require_equal(key, "item_emb_size");
    copy_size("item_emb_size", "embedding_dim");
    copy_size("n_encoder_layers", "blocks");
    copy_size("n_head", "heads");
    copy_size("d_inner_hid", "feed_forward");
    copy_size("dropout_rate", "dropout");
    copy_size("fc_sizes", "hidden");
    config_.set_dotted("train.optimizer", Node::map({{"type", "adagrad"}}));
  }
  // The first of its layers is the input: a user's vector and an item's.
  void ncf() {
    constexpr std::string_view kLayersKey = "hyper_parameters.fc_layers";
    fixed_reader_model(translate_ncf_data);
    if (file_.text("hyper_parameters.mode", "NCF_NeuMF") != "NCF_NeuMF")
      file_.refuse("hyper_parameters.mode", "only NCF_NeuMF runs here; fm and dnn are nearest to the other two");
    Node layers = file_.require(kLayersKey);
    const uint64_t input = layers.items.empty() ? 0 : parse_canonical(layers.items.front().text).value_or(0);
    if (input < 2) file_.refuse(kLayersKey, "expected a list that starts with the width of the two embeddings");
    layers.items = NodeList(std::next(layers.items.begin()), layers.items.end());
    config_.set_dotted("model.embedding_dim", input / 2);
    config_.set_dotted("model.hidden", layers);
    copy_size("mf_dim", "factors");
  }

  void cross_network() {
    copy_size("fc_sizes", "hidden");
    copy_size("cross_num", "cross_layers");
    config_.set_dotted("model.batch_norm", file_.flag("hyper_parameters.dnn_use_bn"));
    copy_if_given("hyper_parameters.clip_by_norm", "train.clip_norm");
    copy_if_given("hyper_parameters.optimizer.clip_by_norm", "train.clip_norm");
  }
  void dcn() {
    click_model();
    cross_network();
  }
  void dcn_v2() {
    click_model(true);
    cross_network();
    config_.set_dotted("model.structure", file_.flag("hyper_parameters.is_Stacked") ? "stacked" : "parallel");
    if (!file_.flag("hyper_parameters.use_low_rank_mixture")) return;
    copy_size("low_rank", "rank");
    if (file_.count("hyper_parameters.num_experts") > 1) copy_size("num_experts", "experts");
  }

  // rectool adds each network's last layer itself.
  void dlrm() {
    click_model();
    const auto all_but_last = [&](std::string_view key, const Names& lasts) {
      Node sizes = file_.require(key);
      if (sizes.items.empty() || std::ranges::count(lasts, sizes.items.back().text) == 0)
        file_.refuse(key, "expected a list that ends with {}", lasts.front());
      sizes.items.pop_back();
      return sizes;
    };
    config_.set_dotted("model.bottom_hidden", all_but_last("hyper_parameters.bot_layer_sizes",
                                                           {file_.text("hyper_parameters.sparse_feature_dim")}));
    config_.set_dotted("model.hidden", all_but_last("hyper_parameters.top_layer_sizes", {"2", "1"}));
  }

  void census_model(std::string_view tasks_key, std::string_view hidden) {
    translate_batches();
    translate_census_columns(file_, tasks_key, config_.child("data"), log_);
    copy_size(hidden, "hidden");
    copy_size("tower_size", "tower_hidden");
  }
  void mmoe() {
    census_model("hyper_parameters.gate_num", "expert_size");
    copy_size("expert_num", "experts");
  }
  void ple() {
    census_model("hyper_parameters.task_num", "expert_size");
    copy_size("level_number", "levels");
    copy_size("shared_num", "experts");
    copy_size("exp_per_task", "task_experts");
  }
  void share_bottom() { census_model("hyper_parameters.task_num", "bottom_size"); }

  // Paddle's rate is for the mean of a batch of pairs, and its decay counts those batches. A word has window + 1 pairs.
  void word2vec() {
    require_stock_reader(file_, log_);
    config_.set_dotted("data.word_counts", file_.data_path("runner.word_count_dict_path"));
    copy_size("sparse_feature_dim", "embedding_dim");
    copy_size("neg_num", "negatives");
    copy_size("window_size", "window");
    const double pairs = file_.number("runner.train_batch_size");
    config_.set_dotted("train.optimizer.lr", file_.number("hyper_parameters.optimizer.learning_rate") / pairs);
    if (file_.find("hyper_parameters.optimizer.decay_rate") == nullptr)
      return config_.set_dotted("train.schedule", "constant");
    const double words = file_.number("hyper_parameters.optimizer.decay_steps") * pairs /
                         (file_.number("hyper_parameters.window_size") + 1);
    config_.set_dotted("train.schedule",
                       Node::map({{"type", "exponential"}, {"steps", fmt::format("{:.0f}", std::max(words, 1.0))}}));
    copy("hyper_parameters.optimizer.decay_rate", "train.schedule.factor");
  }

  PaddleRecFile& file_;
  const Node& typed_;
  bool for_training_;
  Log& log_;
  Node config_ = Node::map();
};

}  // namespace

Node translate_job(PaddleRecFile& file, const std::optional<std::string>& model, const Node& typed, bool for_training,
                   Log& log) {
  return Translator(file, typed, for_training, log).translate(model);
}

Node translate_evaluation(PaddleRecFile& file, std::vector<Path>& data, Log& log) {
  Node config = Node::map(
      {{"output", output_path(file, file.find("runner.infer_load_path") != nullptr ? "runner.infer_load_path"
                                                                                   : "runner.model_save_path")}});
  translate_device(file, config);
  if (file.find("runner.test_data_dir") != nullptr) data = {file.data_path("runner.test_data_dir").text};
  if (const std::optional<Node> command = custom_command(file)) config.set_dotted("data.pipe_command", *command);
  // Most of the file is about training, so only what the user has typed is worth a word.
  Names unused = file.unused();
  std::erase_if(unused, [&](const std::string& key) { return file.find(key)->layer != ConfigLayer::kTyped; });
  if (!unused.empty()) log.info("these keys have no effect here: {}", list_names(without_sections(unused), SIZE_MAX));
  return config;
}

}  // namespace rectool
