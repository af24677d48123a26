"""The main job in Debian's Firefox, by keyboard. Playwright drives only its own build of Firefox."""

import shutil

import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support import files
from tests.support.needs import needs
from tests.support.server import environment

QUIET = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # the server is reached by its number, and nothing else at all
    "network.proxy.type": 0,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}
NOTE_FAULTS = """window.faults = [];
    addEventListener("error", ({message}) => faults.push(message));
    addEventListener("unhandledrejection", ({reason}) => faults.push(String(reason)));
    addEventListener("securitypolicyviolation", ({violatedDirective}) => faults.push(violatedDirective));"""
TABLE = {"size": [row % 2 + row / 50 for row in range(60)], "sold": ["no", "yes"] * 30}


@pytest.fixture
def firefox(tmp_path, monkeypatch):
    needs("firefox")
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    options = FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("--headless")
    for name, value in QUIET.items():
        options.set_preference(name, value)
    own = environment({"HOME": str(tmp_path), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"})
    # Without the driver's path, Selenium would download one.
    service = FirefoxService(shutil.which("geckodriver"), log_output=str(tmp_path / "firefox.log"), env=own)
    with Firefox(options, service) as browser:
        yield browser


def test_the_main_job(firefox, embedded_api, tmp_path):
    wait = WebDriverWait(firefox, 120, 0.05, [StaleElementReferenceException])

    def find(path):
        return wait.until(lambda _: firefox.find_element(By.XPATH, path), path)

    def press(name):
        find(f"(//main//button | //main//a | //summary)[normalize-space() = '{name}']").send_keys(Keys.ENTER)

    def enter(label, text):
        field = find(f"//*[@id = //label[. = '{label}']/@for]")
        field.send_keys(Keys.CONTROL, "a")
        field.send_keys(text)
        field.send_keys(Keys.ENTER)  # the keys of one call come without the pause that a page draws in

    def shows(text):
        wait.until(lambda _: text in firefox.find_element(By.TAG_NAME, "main").text, text)

    (file := tmp_path / "sales.csv").write_bytes(files.csv(TABLE)[1])
    firefox.get(str(embedded_api.base_url))
    firefox.execute_script(NOTE_FAULTS)
    find("//input[@name = 'file']").send_keys(str(file))
    press("Upload")
    press("Options")
    press("Which kind of model?")
    find("//select[@name = 'model']").send_keys("linear")
    press("Train")
    press("Open the model")

    find("//*[contains(@class, 'verdict')]")
    model = embedded_api.read(f"/models/{firefox.current_url.split('#/models/')[1]}")
    assert (model["spec"]["model"], model["spec"]["target"]) == ("linear", "sold")
    shows(f"{model['validation']['error_rate']:.1%}")
    find("//canvas")

    press("Evidence")
    shows("The report")

    press("Try it")
    enter("size", "1.2")
    answer = embedded_api.predict(model, instances=[{"size": 1.2}])
    shows(f"Prediction: {answer['predictions'][0]}, with probability {max(answer['probabilities'][0]):.1%}")

    press("Deploy")
    enter("Alias", "from-firefox")
    find("//a[. = 'from-firefox']")
    assert embedded_api.read("/aliases/from-firefox")["model_id"] == model["id"]
    assert firefox.execute_script("return faults") == []
