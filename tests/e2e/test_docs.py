import json
import os
import re

from tests.support import CHECKOUT
from tests.support.needs import needs
from tests.support.processes import run
from tests.support.server import SCRIPTS, environment


def commands(page):
    return re.findall(r"^```bash\n(.*?)^```$", (CHECKOUT / page).read_text(), re.MULTILINE | re.DOTALL)


def output_of(blocks, api, **settings):
    settings |= {"PORT": str(api.base_url.port), "no_proxy": "127.0.0.1"}
    script = "exec 2>&1\n" + "".join(blocks)
    return run(["bash", "-euo", "pipefail", "-c", script], cwd=CHECKOUT, env=environment(settings))


def test_the_curl_commands_work_as_written(embedded_api):
    needs("curl")
    before = embedded_api.items("/models")
    output = output_of([block for block in commands("README.md") if "curl" in block], embedded_api)

    (model,) = (model for model in embedded_api.items("/models") if model not in before)
    assert model["converged"]
    prediction = json.loads(output.splitlines()[-1])
    assert (prediction["model_id"], prediction["predictions"]) == (model["id"], ["M"])


def test_the_guide_works_as_written(embedded_api, tmp_path):
    needs("curl")
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    output = output_of(commands("docs/guide.md"), embedded_api, PATH=path, TMPDIR=str(tmp_path))

    first, careful = re.findall(r"^Model +(\S+)", output, re.MULTILINE)
    assert [move["model_id"] for move in embedded_api.items("/aliases/tumours/history")] == [
        first,
        careful,
        first,
    ]
    assert embedded_api.read(f"/models/{careful}")["validation"]["recall"][1] >= 0.99
    assert re.search('^Split +by group. Column "patient_id".*\nLeft out +patient_id', output, re.MULTILINE)
    assert re.search(
        r"^Error +[3-5]\.\d+% out of bag\n(.*\n)*Error .*; 0\.[0-4]\d% on 1600", output, re.MULTILINE
    )
    assert "average precision (M)" in output and "On 169 rows" in output
    assert re.search(r"^column +psi.*\nradius_mean ", output, re.MULTILINE)
    (warning,) = re.findall("^Warning: .*", output, re.MULTILINE)
    assert '"radius_mean"' in warning and "far outside" in warning
    assert re.search(f'riskmin_predictions_total.*class="M",model="{careful}"', output)
    (answers,) = tmp_path.glob("*/answers.csv")
    assert len(answers.read_text().splitlines()) == 170
