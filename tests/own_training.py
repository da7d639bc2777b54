"""Defines losses, penalties, metrics, splits and loggers as a researcher would write them, right and wrong."""

import torch
import torch.nn.functional as F
from torch import nn

from pairnorm_exp.train.interface import Fit, Procedure

SEEN = []  # what the plug-ins were given, for a test to read


def cross_entropy(logits, labels, factor=1.0):
    SEEN.append((logits.shape, labels))
    return factor * F.cross_entropy(logits, labels)


def loss_per_node(logits, labels):
    return F.cross_entropy(logits, labels, reduction="none")


def detached_loss(logits, labels):
    return F.cross_entropy(logits, labels).detach()


def swapped(labels, logits):
    return F.cross_entropy(logits, labels)


def not_a_number(logits, labels):
    return F.cross_entropy(logits, labels) * torch.nan


class LateNaN(nn.Module):
    """Gives the cross-entropy for some epochs, and then NaN."""

    def __init__(self, good_epochs):
        super().__init__()
        self.epochs_left = good_epochs

    def forward(self, logits, labels):
        self.epochs_left -= 1
        return F.cross_entropy(logits, labels) * (1 if self.epochs_left >= 0 else torch.nan)


def of_logits_alone(logits):
    return logits.sum()


def watching(model, graph, logits, layers):
    SEEN.append({"model": model, "graph": graph, "logits": logits, "layers": layers})
    return 0 * sum(h.sum() for h in layers)


def squared_weights(model, weight):
    return weight / 2 * sum(parameter.square().sum() for parameter in model.parameters())


def of_hidden(hidden):
    return hidden.sum()


def detached_penalty(logits):
    return logits.detach().square().mean()


def nothing(logits):
    return None


class LearnedPenalty(nn.Module):
    def __init__(self):
        super().__init__()
        self.level = nn.Parameter(torch.ones(()))

    def forward(self, logits):
        SEEN.append(self.level.item())
        return self.level.square()


class WatchedSGD(torch.optim.SGD):
    def step(self, closure=None):
        gradients = [weight.grad.flatten() for group in self.param_groups for weight in group["params"]]
        SEEN.append((self.param_groups[0]["lr"], float(torch.cat(gradients).norm())))
        return super().step(closure)


def hits(logits, labels):
    assert logits.dim() == 2
    return int((logits.argmax(1) == labels).sum()) * 100 / len(labels)


def misses(logits, labels):
    return (logits.argmax(1) != labels).double().mean()


misses.higher_is_better = False


def percent_acc(logits, labels):
    return hits(logits, labels)


def undefined_for_equal_rows(logits, labels):
    return float("nan") if (logits == logits[0]).all() else hits(logits, labels)


def never_defined(logits, labels):
    return float("nan")


def per_node(logits, labels):
    return logits.argmax(1) == labels


def acc(logits, labels):
    return 0.5


def thirds(graph):
    return torch.arange(graph.num_nodes).tensor_split(3)


def thirds_in_other_forms(graph):
    train, val, test = thirds(graph)
    return set(train.tolist()), torch.isin(torch.arange(graph.num_nodes), val), test.flip(0).numpy()


def thirds_as_zeros_and_ones(graph):
    return [torch.isin(torch.arange(graph.num_nodes), nodes).long() for nodes in thirds(graph)]


def shuffled_thirds(graph, rng):
    return torch.from_numpy(rng.permutation(graph.num_nodes)).tensor_split(3)


def halves(graph):
    return torch.arange(graph.num_nodes).tensor_split(2)


def overlapping(graph):
    return range(100), range(90, 150), range(150, 200)


def beyond_the_graph(graph):
    return range(100), range(100, 150), range(150, 999)


def even_nodes(graph, rate, rng):
    SEEN.append(graph.y)
    return torch.arange(graph.num_nodes) % 2 == 0


def peeking(graph, rate, rng, labels):
    return labels == 0


def probabilities(graph, rate, rng):
    return torch.rand(graph.num_nodes, 1)


def noise(graph, observed):
    return graph.x.where(observed, torch.rand(observed.shape))


def first_rows(graph, observed):
    return graph.x[:5]


def first_columns(graph, observed):
    return graph.x[:, :5]


def with_degree(graph, observed):
    return torch.cat([graph.x, graph.degree[:, None]], dim=1)


class NoFit(Procedure):
    def __init__(self, features, classes, depth):
        super().__init__()

    def fit(self, graph, settings, select_by):
        return torch.zeros(graph.num_nodes, graph.num_classes)


class TrainRowsOnly(NoFit):
    def fit(self, graph, settings, select_by):
        return Fit(torch.zeros(len(graph.train), graph.num_classes), best_epoch=0)


class ExtraClass(NoFit):
    def fit(self, graph, settings, select_by):
        return Fit(torch.zeros(graph.num_nodes, graph.num_classes + 1), best_epoch=0)


class ShortFit(NoFit):
    def fit(self, graph):
        return Fit(torch.zeros(graph.num_nodes, graph.num_classes), best_epoch=0)


class Logger:
    def __init__(self, folder, name="log"):
        SEEN.append((folder.name, name))

    def log(self, settings, scores, curves):
        torch.rand(1)
        SEEN.append((settings, scores, curves))

    def close(self):
        SEEN.append("closed")


class FailingLogger:
    def log(self, scores):
        raise OSError("the server is down")


class Mute:
    pass
