"""Tests how the published datasets are downloaded, verified and read."""

import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from pairnorm_exp import PairNormError
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data import download, public
from pairnorm_exp.study.datasets import Datasets


def made_up_pubmed():
    """Returns the content of each file of a made-up PubMed with 600 nodes, in the real format."""
    nodes = 600
    train_end = 30
    test_start = 560
    x = scipy.sparse.csr_matrix(np.random.default_rng(0).random((nodes, 5), np.float32))
    y = np.eye(3, dtype=np.int32)[np.arange(nodes) % 3]
    parts = {
        "x": x[:train_end],
        "allx": x[:test_start],
        "tx": x[test_start:],
        "y": y[:train_end],
        "ally": y[:test_start],
        "ty": y[test_start:],
        "graph": {node: [(node + 3) % nodes] for node in range(nodes)},
    }
    files = {f"ind.pubmed.{name}": pickle.dumps(part) for name, part in parts.items()}
    files["ind.pubmed.test.index"] = "".join(f"{node}\n" for node in range(test_start, nodes)).encode()
    return files


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves the made-up PubMed from loopback. It records its `requests`, and passes each file through `change`."""
    files = made_up_pubmed()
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
    server.requests = []
    server.change = lambda content: content
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.overrides = ["dataset=pubmed", f"dataset.url={server.url}", "data_root=data", "depth=1"]
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.slow
def test_a_dataset_downloads_once_and_then_runs_offline(run, mirror):
    first = run(*mirror.overrides)
    assert first.dataset.tolist() == ["pubmed"]
    assert first.equals(run(*mirror.overrides, "store=null"))
    assert len(mirror.requests) == 8


def test_jobs_that_start_together_download_once(mirror, tmp_path):
    def fetch():
        download.raw_folder("PubMed", blob_ids=public.CHECKSUMS["PubMed"], base_url=mirror.url, data_root=tmp_path)

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(fetch) for _ in range(4)]
    for job in jobs:
        job.result()
    assert len(mirror.requests) == 8


@pytest.mark.parametrize("change", [lambda content: content[:100], lambda content: content[::-1]], ids=["cut", "wrong"])
def test_a_bad_download_leaves_nothing_behind(run, mirror, change):
    mirror.change = change
    with pytest.raises(PairNormError, match=r"ind\.pubmed\.allx"):
        run(*mirror.overrides)
    assert not [path for path in Path("data").rglob("*") if path.is_file()]


def test_the_next_download_replaces_what_a_killed_one_has_left(run, mirror):
    Path("data/PubMed/raw").mkdir(parents=True)
    Path("data/PubMed/raw/.ind.pubmed.allx.part").write_bytes(b"half of a file")
    Path("data/PubMed/download.lock").touch()
    run(*mirror.overrides, "dry_run=true")
    assert {path.name for path in Path("data").rglob("*") if path.is_file()} == set(public.CHECKSUMS["PubMed"])


def test_a_damaged_file_is_refused_before_it_is_unpickled_or_anything_trains(run, mirror):
    run(*mirror.overrides, "dry_run=true")
    pickle_that_makes_a_folder = b"cos\nmkdir\n(Vunpickled\ntR."
    Path("data/PubMed/raw/ind.pubmed.tx").write_bytes(pickle_that_makes_a_folder)
    with pytest.raises(PairNormError, match=r"ind\.pubmed\.tx is damaged"):
        run("dataset=synthetic,pubmed", "data_root=data")
    assert not Path("unpickled").exists()
    assert not Path("outputs").exists()


def test_offline_the_message_names_the_files_and_their_place(run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(PairNormError, match=r"Put ind\.cora\.allx, .*ind\.cora\.y in .*data/Cora/raw"):
            run("dataset=cora", "data_root=data", f"dataset.url=http://127.0.0.1:{closed.getsockname()[1]}")


def on_disk(real_data):
    """Returns the overrides with which a dataset is read from that folder, and never downloaded."""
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
        "depth=[2,40]",
        "norm.scale=[1,10]",
        "train.epochs=1500",
    ]
    folder = Path(run(*overrides, *on_disk(real_data)).attrs["folder"])
    plain, normed = pd.read_csv(folder / "summary.csv").itertuples()
    assert normed.depth == 40
    assert normed.test_acc > plain.test_acc + 0.05
    text = (folder / "table.md").read_text()
    assert "0.745 (40)" in text
    assert "6.1 % at 100 % missing" in text


@pytest.mark.slow
def test_cora_exported_as_tables_gives_the_same_numbers(run, real_data):
    cora = load(real_data, "dataset=cora")
    split = np.empty(2708, object)
    for name, members in cora.splits[0]._asdict().items():
        split[members] = name
    features = pd.DataFrame(cora.x.int().numpy()).add_prefix("w")
    nodes = pd.DataFrame({"id": range(2708), "label": cora.y, "split": split})
    pd.concat([nodes, features], axis=1).to_csv("n.csv", index=False)
    edges = pd.DataFrame(cora.edge_index.T.numpy(), columns=["source", "target"])
    edges.sample(frac=1, random_state=0).to_csv("e.csv")

    common = ["depth=[2,8]", "missing_rate=0.5", "store=null"]
    scores = ["best_epoch", "train_acc", "val_acc", "test_acc"]
    ours = run("dataset=files", "dataset.nodes=n.csv", "dataset.edges=e.csv", "dataset.feature_norm=row_sum", *common)
    assert ours[scores].equals(run("dataset=cora", *on_disk(real_data), *common)[scores])


@pytest.mark.slow
def test_pubmed_is_the_published_graph(real_data):
    pubmed = load(real_data, "dataset=pubmed")
    split = pubmed.splits[0]
    assert [len(nodes) for nodes in split] == [60, 500, 19157]
    assert pubmed.x.shape == (19717, 500)
    assert pubmed.y.bincount().tolist() == [4103, 7739, 7875]
    assert pubmed.y[split.train].bincount().tolist() == [20] * 3
    source_labels, target_labels = pubmed.y[pubmed.edge_index]
    homophily = (source_labels == target_labels).double().mean()
    assert homophily == pytest.approx(0.80, abs=0.005)
