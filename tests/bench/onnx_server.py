"""The server that a user would write around an exported model: FastAPI, NumPy and onnxruntime."""

import numpy as np
import onnxruntime
import orjson
from fastapi import FastAPI, Request, Response


def open_session():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession("model.onnx", options)


def tensors_of(request):
    """The ids are their own keys, so it has nothing to hash. It checks nothing either."""
    rows = request["rows"]
    columns = {name: [value] * len(rows) for name, value in request["context"].items()}
    columns |= {name: [row[name] for row in rows] for name in rows[0]}
    tensors = {"dense/dense_feature": np.array(columns.pop("dense_feature"), np.float32)}
    ones = np.ones(len(rows), np.int64)
    for name, ids in columns.items():
        tensors[f"keys/{name}"], tensors[f"counts/{name}"] = np.array(ids, np.int64)[:, None], ones
    return tensors


def make_app():
    app, session = FastAPI(), open_session()

    @app.post("/score")
    async def score(request: Request):
        (scores,) = session.run(None, tensors_of(orjson.loads(await request.body())))
        return Response(orjson.dumps({"scores": {"click_score": scores[:, 0].tolist()}}), media_type="application/json")

    return app
