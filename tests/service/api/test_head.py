import httpx
import pytest

from tests.support.main_job import endless


@pytest.mark.parametrize("path", ["/", "/health", "/ready", "/docs", "/capabilities", "/models/absent"])
def test_head_is_get_without_the_body(embedded_api, path):
    with httpx.Client(base_url=embedded_api.base_url, trust_env=False) as one_connection:
        head, get = one_connection.head(path), one_connection.get(path)
    assert head.status_code == get.status_code == (404 if "absent" in path else 200)
    assert (head.content, int(head.headers["content-length"])) == (b"", len(get.content))
    assert head.headers["content-type"] == get.headers["content-type"]


def test_head_on_a_stream_leaves_the_connection_free(embedded_api):
    job = embedded_api.submit(endless(embedded_api))
    with httpx.Client(base_url=embedded_api.base_url, trust_env=False, timeout=60) as one_connection:
        assert one_connection.head(f"/jobs/{job['id']}/events").status_code == 200
        assert one_connection.get("/health").status_code == 200
