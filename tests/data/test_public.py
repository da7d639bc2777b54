import pickle
import runpy
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from support import ROOT

from pairnorm_exp import PairNormError
from pairnorm_exp.app.api import compose_jobs
from pairnorm_exp.data import download, public
from pairnorm_exp.runner.datasets import Datasets


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves a made-up PubMed, in the real format, from loopback."""
    rng = np.random.default_rng(0)
    x, y = scipy.sparse.csr_matrix(rng.random((600, 5), np.float32)), np.eye(3, dtype=np.int32)[np.arange(600) % 3]
    parts = {"x": x[:30], "allx": x[:560], "tx": x[560:], "y": y[:30], "ally": y[:560], "ty": y[560:]}
    files = {
        name: pickle.dumps(part) for name, part in (parts | {"graph": {i: [(i + 3) % 600] for i in range(600)}}).items()
    }
    files["test.index"] = "".join(f"{i}\n" for i in range(560, 600)).encode()
    files = {f"ind.pubmed.{name}": content for name, content in files.items()}
    assert files.keys() == public.CHECKSUMS["PubMed"].keys()
    for name, content in files.items():
        (tmp_path / "blob").write_bytes(content)
        monkeypatch.setitem(public.CHECKSUMS["PubMed"], name, download.blob_id(tmp_path / "blob"))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            content = files[self.path[1:]]
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(server.change(content))

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.change, server.url = [], lambda content: content, f"http://127.0.0.1:{server.server_port}"
    server.overrides = ["dataset=pubmed", f"dataset.url={server.url}", "data_root=data", "depth=1"]
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_dataset_downloads_once_and_then_runs_offline(run, mirror):
    first = run(*mirror.overrides)
    assert first.dataset.tolist() == ["pubmed"] and first.equals(run(*mirror.overrides, "store=null"))
    assert len(mirror.requests) == 8


def test_jobs_that_start_together_download_once(mirror, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda _: download.raw_folder("PubMed", public.CHECKSUMS["PubMed"], mirror.url, tmp_path), range(4)
            )
        )
    assert len(mirror.requests) == 8


@pytest.mark.parametrize("change", [lambda content: content[:100], lambda content: content[::-1]], ids=["cut", "wrong"])
def test_a_bad_download_leaves_nothing_behind(run, mirror, change):
    mirror.change = change
    with pytest.raises(PairNormError, match=r"ind\.pubmed\.allx"):
        run(*mirror.overrides)
    assert not [path for path in Path("data").rglob("*") if path.is_file()]


def test_a_damaged_file_is_refused_before_it_is_unpickled_or_anything_trains(run, mirror):
    run(*mirror.overrides, "dry_run=true")
    Path("data/PubMed/raw/ind.pubmed.tx").write_bytes(b"cos\nmkdir\n(Vunpickled\ntR.")
    with pytest.raises(PairNormError, match=r"ind\.pubmed\.tx is damaged"):
        run("dataset=synthetic,pubmed", "data_root=data")
    assert not Path("unpickled").exists() and not Path("outputs").exists()


def test_offline_the_message_names_the_files_and_their_place(run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(PairNormError, match=r"Put ind\.cora\.allx, .*ind\.cora\.y in .*data/Cora/raw"):
            run("dataset=cora", "data_root=data", f"dataset.url=http://127.0.0.1:{closed.getsockname()[1]}")


def on_disk(real_data):
    return [f"data_root='{real_data}'", "dataset.url=unreachable"]


def load(real_data, *overrides):
    return Datasets().get(compose_jobs([*overrides, *on_disk(real_data)])[0].config)


@pytest.mark.parametrize(
    ("overrides", "sizes"),
    [
        ("dataset=cora", (2708, 5278, 1433, 7, 140, 500, 2068)),
        ("dataset=cora dataset.split=public", (2708, 5278, 1433, 7, 140, 500, 1000)),
        ("dataset=cora dataset.split=random", (2708, 5278, 1433, 7, 81, 271, 2356)),
        ("dataset=citeseer", (3327, 4552, 3703, 6, 120, 500, 2707)),
        ("dataset=coauthor_cs", (18333, 81894, 6805, 15, 550, 1833, 15950)),
    ],
)
def test_real_datasets_have_their_known_sizes_and_are_only_read(real_data, overrides, sizes):
    before = set(real_data.rglob("*"))
    summary = vars(load(real_data, *overrides.split()).summary("", []))
    assert tuple(summary[key] for key in ("nodes", "edges", "features", "classes", "train", "val", "test")) == sizes
    assert set(real_data.rglob("*")) == before


def test_on_cora_without_features_pairnorm_wins_at_depth(run, real_data):
    overrides = [
        "experiment=table1",
        "dataset=cora",
        "missing_rate=1",
        "depth=[2,25]",
        "norm.scale=[1,10]",
        "train.epochs=500",
    ]
    folder = Path(run(*overrides, *on_disk(real_data)).attrs["folder"])
    plain, normed = pd.read_csv(folder / "summary.csv").itertuples()
    assert normed.depth == 25 and normed.test_acc > plain.test_acc + 0.05
    assert "0.745 (40)" in (text := (folder / "table.md").read_text()) and "6.1% at 100 %" in text


@pytest.mark.slow
def test_cora_exported_as_tables_gives_the_same_numbers(run, real_data):
    cora = load(real_data, "dataset=cora")
    split = np.empty(2708, object)
    for name, nodes in cora.splits[0]._asdict().items():
        split[nodes] = name
    features = pd.DataFrame(cora.x.int().numpy()).add_prefix("w")
    pd.concat([pd.DataFrame({"id": range(2708), "label": cora.y, "split": split}), features], axis=1).to_csv(
        "n.csv", index=False
    )
    pd.DataFrame(cora.edge_index.T.numpy(), columns=["source", "target"]).sample(frac=1, random_state=0).to_csv("e.csv")
    common, scores = (
        ["depth=[2,8]", "missing_rate=0.5", "store=null"],
        ["best_epoch", "train_acc", "val_acc", "test_acc"],
    )
    ours = run("dataset=files", "dataset.nodes=n.csv", "dataset.edges=e.csv", "dataset.feature_norm=row_sum", *common)
    assert ours[scores].equals(run("dataset=cora", *on_disk(real_data), *common)[scores])


def test_the_pubmed_example_reads_the_published_graph_with_the_train_features_alone(real_data):
    read = runpy.run_path(str(ROOT / "examples" / "pubmed_train_features.py"))["read"]
    data = read(real_data / "PubMed_partial")
    assert [int(mask.sum()) for mask in (data.train_mask, data.val_mask, data.test_mask)] == [60, 500, 19157]
    assert data.y.bincount().tolist() == [4103, 7739, 7875] and data.y[data.train_mask].bincount().tolist() == [20] * 3
    assert data.x.isnan().any(1).equal(~data.train_mask)
    assert (data.y[data.edge_index[0]] == data.y[data.edge_index[1]]).double().mean() == pytest.approx(0.80, abs=0.005)
