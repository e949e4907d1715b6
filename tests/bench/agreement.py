"""rectool's numbers against those of PyTorch and scikit-learn. The models here are written from their papers."""

from pathlib import Path

import numpy as np
import torch
from common import predict, rectool, verdict
from safetensors.torch import load_file
from sklearn import metrics as sk

ROWS, BATCH, RATE, SLOTS = 2000, 100, 0.1, ["user", "item", "hour"]


def write_rows():
    draw = np.random.default_rng(0)
    rows = {slot: draw.integers(0, size, ROWS) for slot, size in zip(SLOTS, (20, 15, 5), strict=True)}
    rows |= {"x": draw.normal(size=ROWS).round(3), "w": draw.integers(1, 4, ROWS)}
    signal = np.sin(rows["user"]) + np.cos(rows["item"]) + rows["x"]
    rows |= {label: (signal + draw.normal(size=ROWS) > cut).astype(int) for label, cut in (("click", 0), ("buy", 1))}
    rows |= {"grade": np.digitize(signal + draw.normal(size=ROWS), [-1, 1]), "spend": signal.round(3)}
    np.savetxt("rows.csv", np.column_stack(list(rows.values())), "%g", ",", header=",".join(rows), comments="")
    return rows


def train(model, labels, *settings):
    data = f"data={{train: rows.csv, label: {labels}, sparse: [{', '.join(SLOTS)}], dense: [x], weight: w, shuffle: false}}"
    return rectool(
        "train",
        "--output",
        "run",
        "--overwrite",
        "--set",
        data,
        f"model.type={model}",
        f"train.batch_size={BATCH}",
        *settings,
    )


def read_scores(*options):
    return np.genfromtxt(predict("run", "rows.csv", *options), delimiter=",", names=True)


class Network:
    def __init__(self, step, rows):
        tensors = load_file(f"run/checkpoints/step-{step:09}/model.safetensors")
        self.weights = {name: t.double().requires_grad_() for name, t in tensors.items() if t.is_floating_point()}
        self.keys = {slot: tensors[f"table/{slot}/keys"].numpy() for slot in SLOTS}
        self.rows = rows
        self.x = torch.tensor(rows["x"]).unsqueeze(1)

    def lookup(self):
        places = {slot: np.searchsorted(self.keys[slot], self.rows[slot]) for slot in SLOTS}
        return torch.stack([self.weights[f"table/{slot}/weights"][places[slot]] for slot in SLOTS], 1)

    def linear(self, name, x):
        return x @ self.weights[f"dense/{name}.weight"] + self.weights.get(f"dense/{name}.bias", 0)

    def mlp(self, name, x):
        return self.linear(f"{name}.1", self.linear(f"{name}.0", x).relu()).relu()

    def deepfm(self):
        found = self.lookup()
        weights, vectors = found[:, :, 0], found[:, :, 1:]
        pairs = (vectors.sum(1).square() - vectors.square().sum(1)).sum(1, keepdim=True) / 2
        deep = self.linear("deep_logit", self.mlp("deep", torch.cat([vectors.flatten(1), self.x], 1)))
        wide = weights.sum(1, keepdim=True) + self.linear("number_weights", self.x) + self.weights["dense/logit.bias"]
        return {"click": wide + pairs + deep}

    def dcn_v2(self):
        x = x0 = torch.cat([self.lookup().flatten(1), self.x], 1)
        for level in range(2):
            x = x0 * self.linear(f"cross.{level}", x) + x
        return {"click": self.linear("logit", torch.cat([x, self.mlp("deep", x0)], 1))}

    def mmoe(self):
        x = torch.cat([self.lookup().flatten(1), self.x], 1)
        experts = torch.stack([self.mlp(f"expert_{i + 1}", x) for i in range(4)], 1)
        logits = {}
        for task in ("click", "buy"):
            mixed = (self.linear(f"{task}_mixture.gate", x).softmax(1).unsqueeze(2) * experts).sum(1)
            logits[task] = self.linear(f"{task}_logit", self.linear(f"{task}_tower", mixed).relu())
        return logits


def pytorch():
    rows = write_rows()
    batch = {name: column[10 * BATCH : 11 * BATCH] for name, column in rows.items()}
    for model, labels in (("deepfm", "click"), ("dcn_v2", "click"), ("mmoe", "[click, buy]")):
        train(
            model,
            labels,
            f"train.optimizer={{type: sgd, lr: {RATE}}}",
            "train.epochs=1",
            "train.max_steps=11",
            "train.checkpoint_every=10",
        )
        ours = read_scores("--checkpoint", 10)
        logits = getattr(Network(10, rows), model)()
        scores = max(
            np.abs(z.detach().sigmoid().numpy()[:, 0] - ours[f"{task}_score"]).max() for task, z in logits.items()
        )

        network = Network(10, batch)
        shares = torch.tensor(batch["w"] / batch["w"].sum())
        sum(
            torch.nn.functional.binary_cross_entropy_with_logits(
                z[:, 0], torch.tensor(batch[task]).double(), shares, reduction="sum"
            )
            for task, z in getattr(network, model)().items()
        ).backward()
        torch.optim.SGD(network.weights.values(), lr=RATE).step()
        weights = max((network.weights[name] - w).abs().max().item() for name, w in Network(11, batch).weights.items())
        yield f"{model} against PyTorch: predictions differ by {scores:.1e}, weights after a step by {weights:.1e}: {verdict(max(scores, weights) < 1e-5)}"


def class_metrics(truth, predicted, weights):
    expected = {"accuracy": sk.accuracy_score(truth, predicted, sample_weight=weights)}
    for average in (None, "macro", "micro"):
        found = sk.precision_recall_fscore_support(truth, predicted, average=average, sample_weight=weights)
        for name, value in zip(("precision", "recall", "f1"), found, strict=False):
            expected |= {f"{average}_{name}": value} if average else {f"{name}_{i}": v for i, v in enumerate(value)}
    return expected


def scikit_learn():
    rows = write_rows()
    train("mmoe", "{click: {}, grade: {classes: 3}, spend: {type: number}}", "train.epochs=5")
    Path("eval.yaml").write_text(
        "eval: {metrics: [auc, gauc, logloss, calibration, accuracy, precision_recall, rmse, mae], group_by: user}"
    )
    ours = rectool("eval", "--run", "run", "--data", "rows.csv", "-c", "eval.yaml")["metrics"]
    scores, w = read_scores(), rows["w"]
    click, grades = scores["click_score"], np.column_stack([scores[f"grade_score_{i}"] for i in range(3)])
    users = [rows["user"] == user for user in np.unique(rows["user"])]
    expected = {
        "click": class_metrics(rows["click"], click > 0.5, w)
        | {
            "auc": sk.roc_auc_score(rows["click"], click, sample_weight=w),
            "gauc": np.average(
                [sk.roc_auc_score(rows["click"][u], click[u], sample_weight=w[u]) for u in users],
                weights=[w[u].sum() for u in users],
            ),
            "logloss": sk.log_loss(rows["click"], click, sample_weight=w),
            "calibration": click @ w / (rows["click"] @ w),
        },
        "grade": class_metrics(rows["grade"], grades.argmax(1), w)
        | {"logloss": sk.log_loss(rows["grade"], grades.astype(np.float32), sample_weight=w)},
        "spend": {
            "rmse": sk.root_mean_squared_error(rows["spend"], scores["spend_score"], sample_weight=w),
            "mae": sk.mean_absolute_error(rows["spend"], scores["spend_score"], sample_weight=w),
        },
    }
    gaps = [abs(ours[label][name] - value) for label, values in expected.items() for name, value in values.items()]
    yield f"{len(gaps)} metrics against scikit-learn: the largest difference is {max(gaps):.1e}: {verdict(max(gaps) < 1e-5)}"
