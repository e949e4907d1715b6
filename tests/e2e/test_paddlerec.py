"""Directories in PaddleRec's layout, with made-up rows."""

import os
import random
from pathlib import Path

import pytest
import yaml
from harness import codes, error, result, run, write
from processes import finish, free_addresses

RUNNER = {
    "train_data_dir": "data/train",
    "test_data_dir": "data/test",
    "train_reader_path": "criteo_reader",
    "use_gpu": False,
    "use_auc": True,
    "train_batch_size": 16,
    "epochs": 1,
    "print_interval": 2,
    "model_save_path": "output_model",
    "infer_load_path": "output_model",
    "infer_start_epoch": 0,
}
CLICK = {"sparse_inputs_slots": 4, "sparse_feature_number": 50, "sparse_feature_dim": 4, "dense_input_dim": 2}
CENSUS = {"feature_size": 3, "tower_size": 2}
HISTORY = {"item_emb_size": 4, "cat_emb_size": 4, "item_count": 64, "cat_count": 3}
MODELS = {
    "deepfm": (CLICK | {"fc_sizes": [8, 4]}, {"hidden": [8, 4], "embed_dense": True, "embedding_dim": 4}),
    "dnn": (CLICK | {"fc_sizes": [8]}, {"hidden": [8]}),
    "wide_deep": (CLICK | {"fc_sizes": [8]}, {"hidden": [8]}),
    "fm": (CLICK, {"embed_dense": True}),
    "dcn": (CLICK | {"fc_sizes": [8], "cross_num": 3, "dnn_use_bn": True}, {"cross_layers": 3, "batch_norm": True}),
    "dcn_v2": (
        CLICK
        | {
            "fc_sizes": [8],
            "cross_num": 2,
            "is_Stacked": True,
            "use_low_rank_mixture": True,
            "low_rank": 3,
            "num_experts": 2,
        },
        {"structure": "stacked", "rank": 3, "experts": 2},
    ),
    "dlrm": (CLICK | {"bot_layer_sizes": [8, 4], "top_layer_sizes": [6, 2]}, {"bottom_hidden": [8], "hidden": [6]}),
    "mmoe": (
        CENSUS | {"expert_num": 3, "expert_size": 5, "gate_num": 2},
        {"experts": 3, "hidden": [5], "tower_hidden": [2]},
    ),
    "ple": (
        CENSUS | {"task_num": 2, "exp_per_task": 3, "shared_num": 1, "level_number": 1, "expert_size": 5},
        {"task_experts": 3, "experts": 1, "levels": 1},
    ),
    "share_bottom": (CENSUS | {"task_num": 2, "bottom_size": 7}, {"type": "shared_bottom", "hidden": [7]}),
    "ffm": (CLICK, {"embedding_dim": 4, "embed_dense": True}),
    "xdeepfm": (CLICK | {"layer_sizes_dnn": [8], "layer_sizes_cin": [3, 2]}, {"hidden": [8], "cin": [3, 2]}),
    "logistic_regression": ({"sparse_feature_number": 63, "num_field": 2}, {"type": "lr"}),
    "esmm": (
        {"sparse_feature_number": 64, "sparse_feature_dim": 3, "ctr_fc_sizes": [5], "cvr_fc_sizes": [5]},
        {"embedding_dim": 3, "hidden": [5]},
    ),
    "autoint": (
        {"feature_number": 64, "num_field": 2, "embedding_dim": 4, "attn_layer_sizes": [6], "head_num": 3}
        | {"fc_sizes": [], "scaling": True},
        {"attention": [6], "heads": 3, "scaled": True},
    ),
    "din": (HISTORY, {"embedding_dim": 4, "softmax": True}),
    "bst": (
        HISTORY
        | {"user_count": 2, "position_count": 3, "position_emb_size": 4, "n_encoder_layers": 1, "n_head": 3}
        | {"d_inner_hid": 5, "dropout_rate": 0.1, "fc_sizes": [6]},
        {"heads": 3, "feed_forward": 5, "hidden": [6]},
    ),
    "ncf": (
        {"num_users": 64, "num_items": 2, "mf_dim": 3, "fc_layers": [8, 5]},
        {"factors": 3, "embedding_dim": 4, "hidden": [5]},
    ),
}
# The lines of the readers that take neither slot text nor the census.
LINES = {
    "logistic_regression": "feat_idx:{i} feat_idx:0 feat_value:0.{i} feat_value:0.0 label:{y}",
    "esmm": "{i},{y},{y},7,210:{i},210:3,109_14:4,999:1",
    "autoint": "{y} 1 {i} 0.{i} 1.0",
    "din": "3 {i};1 2;{i};1;{y}",
    "bst": "userid:{y} history:3 history:{i} cate:1 cate:2 position:2 position:1 target:5 target_cate:1 "
    "target_position:0 label:{y} ",
    "ncf": "{i},{y},{y}",
}


def slot_lines(form="click:{y} dense_feature:0.{i} dense_feature:1.0 {ids}", slots=("1", "2", "3"), rows=64):
    draw = random.Random(rows)
    return "".join(
        form.format(y=i % 2, i=i, ids=" ".join(f"{slot}:{draw.randrange(50)}" for slot in slots)) + "\n"
        for i in range(rows)
    )


def directory(model="deepfm", sizes=None, runner=None, text=None):
    sizes = MODELS.get(model, MODELS["deepfm"])[0] | (sizes or {})
    text = text or (model in LINES and slot_lines(LINES[model]))
    rows = text or (
        "".join(f"{i % 2},{i // 2 % 2},{i},0,1700.5\n" for i in range(64)) if "feature_size" in sizes else slot_lines()
    )
    write(f"{model}/data/train/part-0", rows)
    write(f"{model}/data/test/part-0", "".join(rows.splitlines(keepends=True)[:30]))
    optimizer = {"optimizer": {"class": "Adam", "learning_rate": 0.01, "strategy": "async"}}
    return write(
        f"{model}/config.yaml",
        yaml.safe_dump({"runner": RUNNER | (runner or {}), "hyper_parameters": optimizer | sizes}),
    )


def saved():
    return yaml.safe_load(Path("output_model/config.yaml").read_text())


@pytest.mark.parametrize("model", MODELS)
def test_each_model_trains_and_evaluates_from_its_file(model):
    trained = result("train", "-m", directory(model), "-o", "runner.epochs=2")
    assert (trained["rows_trained"], trained["steps"]) == (128, 8)
    assert saved()["model"] == saved()["model"] | {"type": model} | MODELS[model][1]
    assert saved()["train"]["optimizer"]["lr"] == (0.02 if model == "bst" else 0.01)
    assert result("eval", "-m", f"{model}/config.yaml")["metrics"] == trained["metrics"]
    assert result("eval", "-m", f"{model}/config.yaml", "-o", "runner.test_data_dir=data/train")["rows"] == 64


def test_the_saved_config_is_native_and_keys_without_effect_are_listed_once():
    log = run(
        "train",
        "-m",
        directory(),
        "-o",
        "runner.sync_mode=geo",
        "runner.geo_step=7",
        "runner.split_file_list=True",
        "train.seed=3",
    ).stderr
    assert log.count("no effect here: optimizer.strategy, infer_load_path, infer_start_epoch, use_auc\n") == 1
    config = saved()
    assert (
        config["data"]["sparse"] == {1: {"size": 50}, 2: {"table": 1}, 3: {"table": 1}} and config["train"]["seed"] == 3
    )
    assert config["cluster"] == config["cluster"] | {"mode": "geo", "geo_step": 7, "data_split": "files"}
    assert result("train", "-c", "output_model/config.yaml", "--output", "again")["steps"] == 4
    assert (
        result("train", "-m", "deepfm/config.yaml", "-o", "runner.epochs=3", "train.seed=3", "--resume")["steps"] == 12
    )


@pytest.mark.parametrize("stray", ["uid:a{i}f", "uid:{i}000", "trace:{i}000"])
def test_a_directory_with_other_slots_and_a_stray_one(stray):
    slots = ["city_line", *(f"slot_{i}" for i in range(43))]
    text = slot_lines("{ids} feat_value:0.{i} label:{y} " + stray, slots)
    config = directory(sizes={"sparse_inputs_slots": 45, "dense_input_dim": 1}, text=text)
    if stray.startswith("trace"):
        assert "-o hyper_parameters.sparse_inputs_slots=46, or leave some out with --ignore" in error(
            "train", "-m", config, code=2
        )
        write("deepfm/criteo_reader.py", f'sparse_slots = "label {" ".join(slots)}"  # not trace')
    assert result("train", "-m", config)["rows_trained"] == 64
    assert list(saved()["data"]["sparse"]) == slots and list(saved()["data"]["dense"]) == ["feat_value"]


def test_a_table_that_is_too_small_gives_the_size_needed():
    config = directory(text=slot_lines() + "click:1 1:50\nclick:1 3:268\n")
    message = error("train", "-m", config, code=3)
    assert message.startswith("deepfm/data/train/part-0:65: slot '1': id 50 is outside [0, 50)")
    assert message.endswith("-o hyper_parameters.sparse_feature_number=269")
    assert result("check-data", "-m", config, code=3)["slots"]["1"]["size_needed"] == 269
    assert result("train", "-m", config, "-o", "hyper_parameters.sparse_feature_number=269")["rows_trained"] == 66


@pytest.mark.parametrize(
    ("model", "option", "message"),
    [
        ("deepfm", "hyper_parameters.dense_input_dim=13", "make them agree with -o hyper_parameters.dense_input_dim=2"),
        (
            "deepfm",
            "hyper_parameters.sparse_inputs_slots=27",
            "make them agree with -o hyper_parameters.sparse_inputs_slots=4",
        ),
        ("mmoe", "hyper_parameters.feature_size=499", "make them agree with -o hyper_parameters.feature_size=3"),
        ("deepfm", "runner.model_init_path=old/0", "runner.model_init_path: rectool cannot read Paddle's checkpoints"),
        ("deepfm", "runner.use_xpu=True", "runner.use_xpu"),
        ("deepfm", "runner.epoch=2", "did you mean 'runner.epochs'?"),
        ("deepfm", "runner.use_gpu=maybe", "expected True or False"),
        ("deepfm", "runner.train_batch_size=0", "train.batch_size"),
        ("dlrm", "hyper_parameters.bot_layer_sizes=[8,5]", "expected a list that ends with 4"),
        ("dien", "runner.epochs=1", "does not have PaddleRec's model 'dien'"),
        ("din", "hyper_parameters.cat_emb_size=2", "must equal item_emb_size here"),
        ("ncf", "hyper_parameters.mode=NCF_GMF", "only NCF_NeuMF runs here"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(model, option, message):
    assert message in error("train", "-m", directory(model), "-o", option, code=2)


def test_the_model_may_be_named_and_a_reader_of_ones_own_is_not_run():
    config = directory("ranker", runner={"train_reader_path": "my_reader"})
    assert "reader_not_run" in codes(result("train", "-m", config, "--model", "dnn"))


def test_a_stock_command_is_replaced_and_another_is_run():
    queue = {"reader_type": "QueueDataset", "pipe_command": "python3.7 benchmark_reader.py"}
    raw = "".join("\t".join([str(i % 2), *["3"] * 13, *[f"{i:08x}"] * 26]) + "\n" for i in range(20))
    config = directory(sizes={"sparse_inputs_slots": 27, "dense_input_dim": 13}, runner=queue, text=raw)
    assert result("train", "-m", config)["rows_trained"] == 20 and saved()["data"]["sparse"]["C1"] == {"hash": 50}
    write("deepfm/mine.sh", """awk '{ print 1, $1, "1 7 2 8 9 1 3 2 0.5 1" }'""")
    config = directory(runner=queue | {"pipe_command": "sh mine.sh"}, text=raw)
    assert result("train", "-m", config, "--overwrite")["rows_trained"] == result("eval", "-m", config)["rows"] == 20


def test_a_command_is_run_if_it_does_more_than_start_a_stock_reader():
    write("deepfm/reader.py", "import sys\nfor line in sys.stdin: print('1', sys.argv[1], '1 7 1 8 1 3 2 0.5 1')")
    config = directory(runner={"reader_type": "QueueDataset", "pipe_command": "python3 reader.py 1"})
    run("train", "-m", config, "-o", "runner.test_data_dir=")
    assert saved()["data"]["pipe_command"] == "python3 reader.py 1"


def test_dense_slots_that_are_named_keep_their_translation():
    config = directory("dcn_v2", text=slot_lines("click:{y} views:{i} views:1 {ids}"))
    assert result("train", "-m", config, "-o", "data.dense=[views]")["rows_trained"] == 64
    assert saved()["data"]["dense"]["views"].items() >= {"dim": 2, "transform": "log1p"}.items()


def test_a_key_that_does_nothing_is_never_passed_over_in_silence():
    config = directory()
    assert "nowhere does not exist" in run("train", "-m", config, "-o", "runner.test_data_dir=nowhere").stderr
    assert "did you mean 'runner.test_data_dir'?" in error(
        "eval", "-m", config, "-o", "runner.test_data_dirs=a", code=2
    )
    assert "no effect here: infer_start_epoch\n" in run("eval", "-m", config, "-o", "runner.infer_start_epoch=1").stderr


def test_the_word2vec_benchmarks_file():
    runner = RUNNER | {
        "train_reader_path": "benchmark_reader",
        "word_count_dict_path": "dict/counts",
        "train_batch_size": 100,
        "sync_mode": "geo",
        "geo_step": 400,
        "thread_num": 4096,
        "use_gpu": 0,
    }
    optimizer = {"learning_rate": 1.0, "decay_steps": 100_000, "decay_rate": 0.999}
    sizes = {"optimizer": optimizer, "sparse_feature_dim": 8, "neg_num": 5, "window_size": 4}
    config = write("word2vec/benchmark/benchmark.yaml", yaml.safe_dump({"runner": runner, "hyper_parameters": sizes}))
    write("word2vec/benchmark/dict/counts", "<UNK> 9\na 8\nb 7\nc 6\n")
    write("word2vec/benchmark/data/train/part-0", "0 1 2 3 \n" * 50)
    write("word2vec/benchmark/data/test/questions", "A B C unheard\n")
    assert result("train", "-m", config, "--worker_num=2", "--server_num=1")["rows_trained"] == 200
    assert saved()["train"]["optimizer"]["lr"] == 0.01 and saved()["train"]["schedule"]["steps"] == 2_000_000
    assert saved()["cluster"]["geo_step"] == 1 and "threads" not in saved()["train"]
    assert result("eval", "-m", config)["analogies"]["accuracy"] == 1


@pytest.mark.parametrize("hosts", [[None], ["127.0.0.1", "127.0.0.2", "127.0.0.3"]], ids=["one host", "three"])
def test_fleetruns_command_line_is_the_same_on_every_host(processes, hosts):
    servers = ",".join(free_addresses("127.0.0.2", "127.0.0.3", "127.0.0.3"))
    command = [
        "train",
        "-m",
        directory(),
        f"--servers={servers}",
        "--workers=127.0.0.1:1,127.0.0.1:2,127.0.0.2:1",
        "--json",
    ]
    started = [processes.start(*command, env=os.environ | ({"POD_IP": host} if host else {})) for host in hosts]
    report, *others = (finish(process)[0] for process in started)
    assert (report["rows_trained"], report["cluster"]["workers"], report["cluster"]["servers"]) == (64, 3, 3)
    assert not any(others)
    assert "no entry of --servers or --workers is on this host" in error(
        *command[:-1], code=2, env={"POD_IP": "127.0.0.9"}
    )


def test_fleetruns_variables_give_each_process_its_role(processes):
    (address,) = free_addresses("127.0.0.1")
    shared = {"PADDLE_PSERVERS_IP_PORT_LIST": address, "PADDLE_TRAINERS_NUM": "2"}
    roles = [{"TRAINING_ROLE": "TRAINER", "PADDLE_TRAINER_ID": str(rank)} for rank in range(2)]
    roles.append({"TRAINING_ROLE": "PSERVER", "POD_IP": "127.0.0.1", "PADDLE_PORT": address.partition(":")[2]})
    config = directory()
    started = [processes.start("train", "-m", config, "--json", env=os.environ | shared | role) for role in roles]
    assert [finish(process)[0] for process in started][0]["cluster"]["workers"] == 2
    assert "PADDLE_TRAINER_ID is not set" in error(
        "train", "-m", config, code=2, env=shared | {"TRAINING_ROLE": "TRAINER"}
    )


def test_values_are_read_as_pyyaml_reads_them():
    config = directory()
    text = Path(config).read_text().replace("use_gpu: false", "use_gpu: no").replace("number: 50", "number: 1_000_001")
    text = text.replace("learning_rate: 0.01", "<<: {learning_rate: 0.5}").replace("epochs: 1", "epochs: 010")
    read = yaml.safe_load(text)
    report = result("train", "-m", write(config, text))
    resolved = yaml.safe_load(Path(report["output"], "config.yaml").read_text())
    assert resolved["train"]["optimizer"]["lr"] == read["hyper_parameters"]["optimizer"]["learning_rate"] == 0.5
    assert report["epochs"] == read["runner"]["epochs"] == 8
    assert resolved["data"]["sparse"][1]["size"] == read["hyper_parameters"]["sparse_feature_number"]


@pytest.mark.parametrize("model", [[], ["--model", "deepfm"]])
def test_another_models_file_is_not_read_as_one_that_rectool_has(model):
    message = error("train", "-m", directory("mine", {"layer_sizes_cin": [8]}), *model, code=2)
    assert "layer_sizes_cin: belongs to xdeepfm" in message
    assert "does not have PaddleRec's model 'dien'" in error("train", "-m", directory("dien"), *model, code=2)
