"""Makes the files and the variables that the examples of the docs take for granted."""

import re
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import torch
from support import QUICK, ROOT
from torch_geometric.data import Data
from torch_geometric.nn import GCN, GCNConv

import pairnorm_exp

RUN_FOLDER = "outputs/DATE/TIME"
_MY_FILE = """import torch
from hydra.experimental.callback import Callback as MyCallback

class MyNorm(torch.nn.LayerNorm):
    pass

class MyModel(torch.nn.Module):
    def __init__(self, features, classes, depth, hidden):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(features, hidden), torch.nn.Linear(hidden, classes))

    def forward(self, x, graph):
        return self.layers(graph.propagate(x))
"""


def write_files():
    """Fills the current folder with a user's tables, graphs and plug-ins, and with one finished run."""
    for folder in ("examples", "benchmarks"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("outputs", "__pycache__"))
    Path("my_file.py").write_text(_MY_FILE)
    Path("theirs.csv").write_text("model,norm,depth,test_acc\ngcn,none,2,81.5\n")
    for page in (ROOT / "docs/guides").glob("*.md"):
        for name, content in re.findall(r"```yaml\n# (conf/\S+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(content)

    nodes = pd.read_csv("examples/cold_start/nodes.csv")
    edges = pd.read_csv("examples/cold_start/edges.csv")
    days = pd.date_range("2024-01-01", periods=len(nodes))
    nodes = nodes.assign(user=nodes.id % 40, card=nodes.id % 70, spend=nodes.id % 9, joined=days.strftime("%d%b%Y"))
    for name, table in {"nodes": nodes, "edges": edges}.items():
        table.to_csv(f"{name}.csv", index=False)
        table.to_parquet(f"{name}.parquet")
    nodes[["id", "age", "label"]].to_csv("cora.content", sep="\t", header=False, index=False)
    edges.to_csv("cora.cites", sep="\t", header=False, index=False)
    graph = nx.from_pandas_edgelist(edges)
    graph.add_nodes_from(nodes.set_index("id")[["spend", "label"]].dropna().to_dict("index").items())
    nx.write_graphml(graph, "graph.graphml")

    tables = ["dataset=files", "dataset.nodes=nodes.csv", "dataset.edges=edges.csv", "dataset.ignore=[joined]"]
    finished = ["model=gcn", "depth=2", "save=true", "diagnose=true", "store=null", f"hydra.run.dir={RUN_FOLDER}"]
    pairnorm_exp.run([*tables, *finished, *QUICK], quiet=True)
    data = variables()["data"]
    np.savez("graph.npz", node_features=data.x, node_labels=data.y, edges=edges)


def variables():
    """Returns the names that a listing may use without defining them."""
    from pairnorm_exp.tabular.saved.model_files import read_model

    nodes = pd.read_csv("nodes.csv")
    edges = pd.read_csv("edges.csv")
    X = nodes.set_index("id").drop(columns=["label", "joined"])
    width = read_model(Path(RUN_FOLDER, "model")).features
    x = torch.rand(len(nodes), width)
    edge_index = torch.tensor(edges.to_numpy().T)
    return {name: getattr(pairnorm_exp, name) for name in pairnorm_exp.__all__} | {
        "torch": torch,
        "nn": torch.nn,
        "F": torch.nn.functional,
        "DIR": RUN_FOLDER,
        "nodes": nodes,
        "edges": edges,
        "X": X,
        "y": nodes.set_index("id").label,
        "X_new": X[:1].set_axis([1001]),
        "new_edges": pd.DataFrame({"source": [1001], "target": [3]}),
        "x": x,
        "edge_index": edge_index,
        "batch": torch.arange(len(x)) // 200,
        "data": Data(x, edge_index, y=torch.arange(len(x)) % 3),
        "conv": GCNConv(width, 8),
        "model": GCN(width, 8, num_layers=2, out_channels=3),
    }
