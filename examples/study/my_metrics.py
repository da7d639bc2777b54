"""A metric for the study. It has a file of its own, so that an edit to mine.py does not train the baselines again."""

import torch


def worst_class(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Returns the accuracy on the class that is predicted worst."""
    is_right = (logits.argmax(1) == labels).float()
    return torch.stack([is_right[labels == label].mean() for label in labels.unique()]).min()
