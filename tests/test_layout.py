import ast
import importlib.util
import subprocess
import sys

import pytest
from support import ROOT

PACKAGE = ROOT / "pairnorm_exp"
STAGES = [
    "errors",
    "kernels",
    "plan",
    "tables",
    "data",
    "nn",
    "measures",
    "train",
    "store",
    "select",
    "predict",
    "report",
    "runner",
    "app",
]


def imports(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*base.split("."), alias.name] for alias in node.names)


def test_the_top_level_is_the_stages():
    assert {path.stem for path in PACKAGE.iterdir() if path.name[0] != "_"} == {*STAGES, "py"}


@pytest.mark.parametrize("stage", STAGES[1:])
def test_imports_flow_one_way_and_only_the_app_knows_hydra(stage):
    for path in (PACKAGE / stage).rglob("*.py"):
        for top, *rest in imports(path):
            assert top != "pairnorm_exp" or rest[0] in STAGES[: STAGES.index(stage) + 1], (path, rest)
            assert top not in ("hydra", "omegaconf") or stage == "app", path
            assert top != "torch" or stage not in ("plan", "tables", "select", "report"), path


def test_nothing_private_is_imported_from_hydra():
    for path in [*PACKAGE.rglob("*.py"), *(ROOT / "hydra_plugins").glob("*.py")]:
        for top, *rest in imports(path):
            assert not (top.startswith("hydra") and any(name.startswith("_") for name in rest)), path


def test_a_norm_loads_without_numba_or_hydra():
    script = "import sys; from pairnorm_exp import PairNorm; print(*{'torch', 'numba', 'hydra'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "torch\n"


def test_every_released_target_is_still_there():
    from pairnorm_exp.plan.targets import locate

    released = """data.files.read_files data.npz.read_npz data.public.planetoid data.public.coauthor_cs
        data.synthetic.citation_graph data.impute.pcfi data.missing.entries nn.SGC nn.GCN nn.GAT nn.MLP nn.NoNorm
        nn.NodeNorm nn.PairNormSCS nn.geometric.GCNII nn.geometric.MeanNorm train.methods.classic.LabelPropagation
        train.methods.deepwalk.DeepWalk train.methods.dgi.DGI train.methods.gmnn.GMNN"""
    for target in released.split():
        assert locate(f"pairnorm_exp.{target}").__name__ == target.rpartition(".")[2]
