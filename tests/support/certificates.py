"""The functions printed in docs/certificate.md, which recompute a gap with numpy."""

import re

import pytest

from tests.support import CHECKOUT

DEFINITION, USAGE, FOR_SVMS = re.findall(
    r"```python\n(.*?)```", (CHECKOUT / "docs/certificate.md").read_text(), re.DOTALL
)


def recompute(certificate, features):
    names = {}
    exec(DEFINITION + FOR_SVMS, names)
    return names["recompute_svm" if "problem" in certificate else "recompute"](certificate, features)


def check(api, model, features):
    objective, gap = recompute(api.arrays(f"/models/{model['id']}/certificate"), features)
    assert objective == pytest.approx(model["metrics"]["objective"], rel=1e-10)
    assert gap == pytest.approx(model["metrics"]["duality_gap"], abs=1e-10)
