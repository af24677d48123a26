import json
import re

from tests.support import CHECKOUT
from tests.support.processes import run
from tests.support.server import environment


def test_the_curl_commands_work_as_written(embedded_api):
    readme = (CHECKOUT / "README.md").read_text()
    blocks = re.findall(r"^```bash\n(.*?)^```$", readme, re.MULTILINE | re.DOTALL)
    script = "".join(block for block in blocks if "curl" in block)
    settings = {"PORT": str(embedded_api.base_url.port), "no_proxy": "127.0.0.1"}

    before = embedded_api.items("/models")
    output = run(["bash", "-euo", "pipefail", "-c", script], cwd=CHECKOUT, env=environment(settings))

    (model,) = (model for model in embedded_api.items("/models") if model not in before)
    assert model["converged"]
    prediction = json.loads(output.splitlines()[-1])
    assert (prediction["model_id"], prediction["predictions"]) == (model["id"], ["M"])
