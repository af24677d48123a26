"""What having a cluster changes in a job's plan."""

import numpy as np
import pytest

from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import plan_job


def test_a_job_that_fits_on_one_machine_is_never_refused_because_of_a_cluster():
    """The cluster's solver holds more copies of the weights."""
    wide = MatrixDataset(np.ones((10, 10_000)), np.arange(10) % 2, False, [])

    def plan(distributed):
        spec = Spec.model_validate({"dataset_id": "x", "C": 1.0, "distributed": distributed})
        return plan_job(spec, lambda _: wide, Limits(job_bytes=1_200_000), has_cluster=True)

    assert not plan("auto").is_distributed
    with pytest.raises(InvalidInput, match="This job needs"):
        plan(True)
