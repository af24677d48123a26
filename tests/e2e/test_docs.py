import json
import os
import re

import pytest

from docs import reference
from tests.support import CHECKOUT
from tests.support.needs import needs
from tests.support.processes import run
from tests.support.server import SCRIPTS, environment

EXAMPLE_PAGES = [
    "api",
    "certificate",
    "clients",
    "data",
    "evidence",
    "export",
    "linear",
    "models",
    "monitoring",
    "predicting",
    "validation",
]


def commands(page, language="bash"):
    return re.findall(rf"^```{language}\n(.*?)^```$", (CHECKOUT / page).read_text(), re.MULTILINE | re.DOTALL)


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
    assert re.search(r"^M +39 +\S+ +1$", output, re.MULTILINE)
    assert re.search(r"^column +psi.*\nradius_mean ", output, re.MULTILINE)
    (warning,) = re.findall("^Warning: .*", output, re.MULTILINE)
    assert '"radius_mean"' in warning and "far outside" in warning
    assert re.search(f'riskmin_predictions_total.*class="M",model="{careful}"', output)
    (answers,) = tmp_path.glob("*/answers.csv")
    assert len(answers.read_text().splitlines()) == 170
    assert "by <bdi>radius_mean</bdi>" in answers.with_name("report.html").read_text()


@pytest.mark.parametrize("page", EXAMPLE_PAGES)
def test_a_pages_examples_work_as_written(page, embedded_api, tmp_path):
    """Blocks marked `sh` need the reader's own files or servers, and are not run."""
    needs("curl")
    dataset = embedded_api.upload(CHECKOUT / "examples/wdbc.csv")
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "diagnosis", "lambda": 0.01})
    embedded_api.put("/aliases/tumours", json={"model_id": model["id"]}).raise_for_status()
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    url = str(embedded_api.base_url).rstrip("/")
    (tmp_path / "page.py").write_text(
        "".join(commands(f"docs/{page}.md", "python")).replace(":8000", f":{embedded_api.base_url.port}")
    )

    blocks = [f"cd {tmp_path}\n", *commands(f"docs/{page}.md"), "python page.py\n"]
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    assert "urn:riskmin:" not in output_of(blocks, embedded_api, PATH=path, RISKMIN_URL=url)
    embedded_api.delete("/aliases/tumours")


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text() == reference.page(), "Run `make docs`."


def anchors(page):
    headings = re.findall("^#+ (.*)", without_code(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def without_code(page):
    return re.sub("^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def test_every_link_and_anchor_resolves():
    links = [
        (page, page.parent / path if path else page, anchor)
        for pattern in ("*.md", "docs/*.md", "examples/*.md")
        for page in CHECKOUT.glob(pattern)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", without_code(page))
    ]
    links += [
        (source, CHECKOUT / path, anchor)
        for folder in ("benchmarks", "riskmin", "service", "solvers", "tests", "workers")
        for source in (CHECKOUT / folder).glob("**/*.py")
        for path, anchor in re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", source.read_text())
    ]
    assert len(links) > 50
    assert not [
        f"{page}: {target}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
