"""Checks which parts of the package may import which."""

import ast
import importlib.util
import subprocess
import sys

import pytest
from support import ROOT, SMALL

PACKAGE = ROOT / "pairnorm_exp"
STAGES = [
    "errors",
    "wording",
    "kernels",
    "plan",
    "data",
    "nn",
    "measures",
    "train",
    "study",
    "report",
    "tabular",
    "cli",
]


def imported_names(path):
    """Yields each name that a file imports, as the parts of its absolute dotted path."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*base.split("."), alias.name] for alias in node.names)


def test_the_top_level_is_the_stages():
    assert {path.stem for path in PACKAGE.iterdir() if not path.name.startswith("_")} == {*STAGES, "py"}


@pytest.mark.parametrize("stage", STAGES[2:])
def test_imports_flow_one_way_and_only_the_commands_know_hydra(stage):
    stages_so_far = STAGES[: STAGES.index(stage) + 1]
    for path in (PACKAGE / stage).rglob("*.py"):
        for top, *rest in imported_names(path):
            if top == "pairnorm_exp":
                assert rest[0] in stages_so_far, (path, rest)
            if top in ("hydra", "omegaconf"):
                assert stage == "cli", path
            if top == "torch":
                assert stage not in ("plan", "report") and path.parent.name != "select", path


def test_nothing_private_is_imported_from_hydra():
    for path in [*PACKAGE.rglob("*.py"), *(ROOT / "hydra_plugins").glob("*.py")]:
        for top, *rest in imported_names(path):
            if top.startswith("hydra"):
                assert not any(name.startswith("_") for name in rest), path


def test_a_norm_loads_nothing_but_torch():
    script = """import sys, torch
before = set(sys.modules)
from pairnorm_exp import PairNorm, PairNormSCS, PairNormSI
print(*{name.partition(".")[0] for name in set(sys.modules) - before})"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "pairnorm_exp\n"


def test_every_released_target_is_still_there():
    from pairnorm_exp.plan.moved import with_present_names
    from pairnorm_exp.plan.targets import locate

    released = """data.files.read_files data.npz.read_npz data.public.planetoid data.public.coauthor_cs
        data.synthetic.citation_graph data.impute.pcfi data.missing.entries nn.SGC nn.GCN nn.GAT nn.MLP nn.NoNorm
        nn.NodeNorm nn.PairNormSCS nn.geometric.GCNII nn.geometric.MeanNorm train.methods.classic.LabelPropagation
        train.methods.deepwalk.DeepWalk train.methods.dgi.DGI train.methods.gmnn.GMNN data.files.read_graph
        train.methods.trees.Trees train.methods.label_gnn.LabelGNN train.methods.relation_mlp.RelationMLP
        train.methods.relation_trees.RelationTrees"""
    for target in released.split():
        assert locate(with_present_names(f"pairnorm_exp.{target}")).__name__ == target.rpartition(".")[2]


@pytest.mark.parametrize("sweep", ["model=sgc", "model=gcn,gat norm=none,pairnorm report.figures=false"])
def test_a_sweep_of_networks_imports_nothing_of_the_tables_product(sweep):
    script = f"""import sys, pairnorm_exp
pairnorm_exp.run({[*SMALL, *sweep.split(), "depth=[1,2]", "train.epochs=2"]}, quiet=True)
print(*[name for name in sys.modules if name.startswith(("pairnorm_exp.tabular", "lightgbm", "sklearn"))])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


def test_a_sweep_of_sgc_imports_no_other_way_to_train():
    script = f"""import sys, pairnorm_exp
pairnorm_exp.run({[*SMALL, "model=sgc", "depth=[1,2]", "train.epochs=2"]}, quiet=True)
print(*sys.modules)"""
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    unused = "train.loop train.fast.stack train.fast.wide train.diagnosis nn.models kernels.pointwise data.diffusion"
    assert [name for name in unused.split() if f"pairnorm_exp.{name}" in imported] == []
