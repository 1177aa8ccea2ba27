"""Single-row requests a second: `foldwise serve` beside Starlette serving a scikit-learn and LightGBM pipeline.

Both run under Uvicorn on loopback, and one client sends them the same rows in turn over one connection.
"""

import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from processes import generated, print_heading, print_row

REQUESTS, ROUNDS = 300, 3
TABLES = {"8 numbers": (8, 0), "16 numbers, 4 categories": (16, 4), "60 numbers, 10 categories": (60, 10)}


def serve_pipeline(path):
    import socket

    import lightgbm
    import pandas
    import uvicorn
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    table = pandas.read_parquet(path)
    preparation = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    trees = lightgbm.LGBMClassifier(n_estimators=300, num_leaves=31, verbose=-1, n_jobs=1)
    pipeline = make_pipeline(preparation, trees).fit(table.drop(columns="target"), table["target"])

    async def predict(request):
        rows = await request.json()
        chances = pipeline.predict_proba(pandas.DataFrame(rows)).tolist()
        return JSONResponse([row | {"probabilities": own} for row, own in zip(rows, chances, strict=True)])

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    print(f"127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    app = Starlette(routes=[Route("/predict", predict, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False)).run([listener])


def requests_a_second(words, bodies):
    with subprocess.Popen([sys.executable, *words], stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(int(found[1]) for line in server.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                seconds = []
                for _ in range(ROUNDS):
                    start = time.perf_counter()
                    for body in bodies:
                        connection.request("POST", "/predict", body)
                        response = connection.getresponse()
                        assert response.status == 200 and response.read()
                    seconds.append(time.perf_counter() - start)
            return len(bodies) / min(seconds)
        finally:
            server.terminate()


def main():
    import foldwise

    print_heading("columns", "model", "requests a second", "pipeline", "ratio")
    for name, shape in TABLES.items():
        table, rows = generated(3000, *shape), generated(REQUESTS, *shape, seed=1).drop("target").to_dicts()
        bodies = [json.dumps([row]).encode() for row in rows]
        with tempfile.TemporaryDirectory() as folder:
            table.write_parquet(data := Path(folder, "table.parquet"))
            same = {"models": "boost", "grid": {"boost": {"rounds": 300, "leaves": 31}}, "blend": False}
            for model, options in (("the same trees", same), ("a quick run's", {})):
                run = foldwise.train(table, "target", effort="quick", out=Path(folder, model), **options)
                ours = requests_a_second(["-m", "foldwise", "serve", run.folder, "--port", "0"], bodies)
                theirs = requests_a_second([__file__, data], bodies)
                print_row(name, model, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.1f}x")


if __name__ == "__main__":
    serve_pipeline(sys.argv[1]) if sys.argv[1:] else main()
