"""The limits on a request's body."""

import json

import httpx
import pytest

from tests.support.api import Api, problem
from tests.support.needs import needs
from tests.support.server import serve

JSON_LIMIT, UPLOAD_LIMIT = 1000, 3000
IS_JSON = {"Content-Type": "application/json"}

either_framing = pytest.mark.parametrize("chunked", [False, True], ids=["declared", "chunked"])


@pytest.fixture(scope="module")
def strict_api(tmp_path_factory):
    limits = {"JSON_BYTES": JSON_LIMIT, "UPLOAD_BYTES": UPLOAD_LIMIT, "INSTANCES": 2}
    settings = {f"RISKMIN_MAX_{name}": str(value) for name, value in limits.items()}
    with serve(tmp_path_factory.mktemp("strict"), settings, workers=0, ready=Api.is_alive) as api:
        yield api


def post(api, path, body, chunked, headers=IS_JSON):
    pieces = (body[start : start + 100] for start in range(0, len(body), 100))
    reply = api.post(path, content=pieces if chunked else body, headers=headers)
    assert ("content-length" not in reply.request.headers) == chunked
    return reply


def code(reply):
    return reply.json()["type"].removeprefix("urn:riskmin:")


@either_framing
@pytest.mark.parametrize("path", ["/predict", "/train"])
def test_json_is_read_up_to_its_limit(strict_api, path, chunked):
    needs("time")
    assert code(post(strict_api, path, b"{}".ljust(JSON_LIMIT), chunked)) == "invalid_request"
    reply = post(strict_api, path, b"{}".ljust(JSON_LIMIT + 1), chunked)
    assert problem(reply, 413) == "The body is over 1000 bytes, the limit RISKMIN_MAX_JSON_BYTES."
    assert code(reply) == "body_too_large"


@either_framing
def test_an_upload_has_a_limit_of_its_own(strict_api, chunked):
    def upload(size):
        form = httpx.Request("POST", strict_api.base_url, files={"file": b"1,2\n" * (size // 4)})
        headers = {"Content-Type": form.headers["content-type"]}
        return post(strict_api, "/datasets", form.read(), chunked, headers)

    assert upload(2 * JSON_LIMIT).status_code == 201
    reply = upload(UPLOAD_LIMIT)
    assert problem(reply, 413) == "The body is over 3000 bytes, the limit RISKMIN_MAX_UPLOAD_BYTES."
    assert code(reply) == "body_too_large"


@either_framing
def test_another_limit_keeps_its_own_refusal(strict_api, chunked):
    body = json.dumps({"model_id": "any", "instances": [[1]] * 3}).encode()
    assert code(post(strict_api, "/predict", body, chunked)) == "too_many_instances"


def test_deep_json_is_told_the_limit(strict_api):
    def listed(levels):
        return post(strict_api, "/train", b"[" * levels + b"1" + b"]" * levels, False)

    assert problem(listed(200)) == "The body must be a JSON object."
    assert "limit of 200 levels" in problem(listed(201)) and code(listed(201)) == "invalid_json"
    assert "levels" not in problem(post(strict_api, "/train", b'{"name": [1,]}', False))
