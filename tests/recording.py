"""A tiny trial of every method, and its recorded numbers. scripts/record-numerics runs this file."""

import json
import sys
import tempfile
from pathlib import Path

import pytest

import pairnorm_exp

METHODS = sorted(path.stem for path in (Path(__file__).parents[1] / "conf" / "method").glob("*.yaml"))
NUMBERS = Path(__file__).parent / "fixtures" / "numerics.json"
_TRIAL = "dataset.num_nodes=250 dataset.num_features=130 dataset.feature_norm=none missing_rate=0.2 depth=2"
_OPTIONS = {"deepwalk": ["model.walks=10"], "gmnn": ["train.lr=0.01"]}
# Principal components round differently on each processor. Trees and long training would magnify that.
_OPTIONS |= {narrow: ["dataset.num_features=30"] for narrow in ("trees", "trees_no_graph", "label_gnn")}
_OPTIONS |= {"label_gnn_deep": ["train.epochs=10"]}


def retrain(method, folder):
    """The first trial's row, and the versions of its numerics that were raised on purpose."""
    common = ["train.epochs=40", "select_by=val_loss", "measure=true", "threads=1", "device=cpu", "store=null"]
    overrides = [f"method={method}", *_TRIAL.split(), *common, *_OPTIONS.get(method, []), "report.figures=false"]
    [row, *_] = pairnorm_exp.run([*overrides, f"hydra.run.dir='{folder}'"]).to_dict("records")
    version = json.loads(Path(folder, "run.json").read_text())["jobs"][0]["settings"].get("numerics", "")
    numbers = {name: float(f"{row[name]:.5g}") for name in ("train_loss", "val_loss", "test_loss", "row_diff")}
    return row, {"version": [part for part in version.split() if "@" in part], "numbers": numbers}


def agrees(now, recorded):
    """Another processor may round differently."""
    return now["numbers"] == pytest.approx(recorded["numbers"], rel=1e-2, abs=1e-4)


def main():
    from pairnorm_exp.plan import numerics

    numerics.edited_files = list  # the fast paths are what is recorded
    recorded, changed = json.loads(NUMBERS.read_text()), []
    for method in METHODS:
        with tempfile.TemporaryDirectory() as folder:
            _, now = retrain(method, folder)
        if method not in recorded or recorded[method]["version"] != now["version"]:
            recorded[method] = now
        elif not agrees(now, recorded[method]):
            changed.append(method)
    if changed:
        sys.exit(f"The numbers of {', '.join(changed)} have changed. If that is meant, raise VERSIONS in numerics.py.")
    NUMBERS.write_text("{\n" + ",\n".join(f'"{name}": {json.dumps(recorded[name])}' for name in METHODS) + "\n}\n")
    numerics.RECORD.write_text(json.dumps(numerics.digests(), indent=0) + "\n")
    print("Recorded.")


if __name__ == "__main__":
    main()
