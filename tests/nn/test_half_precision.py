"""Every norm takes its statistics in float32, whatever it is given."""

import pytest
import torch
from support import planned
from torch.testing import assert_close

from pairnorm_exp import PairNorm
from pairnorm_exp.nn.wiring import Wiring
from pairnorm_exp.plan import CONF
from pairnorm_exp.train.build import build_norm

NORMS = sorted(path.stem for path in (CONF / "norm").glob("*.yaml") if path.stem not in ("custom", "recipe"))
WIDTH = 64


def norm_and_input(name, dtype):
    """The input's squares overflow float16, and so do its sums over the nodes."""
    problem, [trial] = planned("model=gcn", "depth=2", f"norm={name}")
    x = (300 + 300 * torch.randn(250, WIDTH)).to(dtype)
    return build_norm(trial.method, WIDTH, Wiring(problem.graph)), x


def assert_equals_float32(output, expected, dtype):
    assert_close(
        output.float(), expected, rtol=0, atol=4 * torch.finfo(dtype).eps * float(expected.detach().abs().max())
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", NORMS)
def test_a_norm_under_autocast_gives_its_float32_result_and_finite_gradients(name, dtype):
    norm, x = norm_and_input(name, dtype)
    expected = norm(x.float())
    x.requires_grad_()
    with torch.autocast("cpu", dtype):
        output = norm(x)
    assert_equals_float32(output, expected, dtype)
    [gradient] = torch.autograd.grad(output, x, torch.randn_like(output))
    assert gradient.isfinite().all()


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_that_is_converted_to_float16_gives_its_float32_result(name):
    norm, x = norm_and_input(name, torch.float16)
    expected = norm(x.float())
    output = norm.half()(x)
    assert output.dtype == torch.float16
    assert_equals_float32(output, expected, torch.float16)


def test_pairnorm_can_be_scripted():
    x = torch.randn(5, 3)
    assert_close(torch.jit.script(PairNorm(2.0))(x), PairNorm(2.0)(x))
