"""Writes each trial to TensorBoard. It needs `pip install tensorboard`. See docs/guides/training.md."""

from pathlib import Path

from torch.utils.tensorboard import SummaryWriter


class TensorBoard:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "tensorboard"

    def log(self, settings: dict, scores: dict, curves) -> None:
        shown = {key: settings[key] for key in ("dataset", "model", "norm", "depth", "missing_rate", "seed")}
        defined = {name: value for name, value in scores.items() if value is not None}
        with SummaryWriter(self.folder / settings["key"][:12]) as writer:
            writer.add_hparams(shown, defined, run_name=".")
            if curves is not None:
                for row in curves.itertuples():
                    for name in ("train_loss", "val_loss", "val_acc"):
                        writer.add_scalar(f"curves/{name}", getattr(row, name), row.epoch)
