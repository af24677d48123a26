"""The route that compares models on a stored dataset."""

from typing import Any

from fastapi import APIRouter, Request

from riskmin.service.api import bodies, example
from riskmin.service.api.pools import while_connected
from riskmin.service.models.comparison import compare
from riskmin.service.schemas.comparisons import Comparison, ComparisonRequest

router = APIRouter(tags=["models"])


@router.post("/comparisons", response_model=Comparison, openapi_extra=bodies.documented(ComparisonRequest))
async def compare_models(request: Request) -> Any:
    """Whether each model is better than the first, on the rows that none of them was trained on."""
    state, content = request.app.state, await bodies.json_bytes(request)

    def work() -> Any:
        body = bodies.parse(ComparisonRequest, content)
        models = [(each.id, each.trained) for each in map(state.model_cache.profiled, body.model_ids)]
        return compare(
            models, example.load_dataset(state.backend, body.dataset_id), body.metric, body.label_map
        )

    return await while_connected(request, work, state.heavy)
