// Works the training form from inside the page, which is many times quicker than a call for each key.
(() => {
  const form = () => [...document.forms].find((it) => it.textContent.includes("Reset the options"));
  const elements = () => [...form().querySelectorAll("input:not([type=search]), select, fieldset button")];
  const drawn = () => new Promise((resume) => setTimeout(resume));

  // An empty box displays its placeholder.
  function display(it) {
    if (it.type === "checkbox") return it.checked;
    return it.selectedOptions?.[0].text ?? (it.value || it.placeholder);
  }

  function controls() {
    for (const fold of form().querySelectorAll("details")) fold.open = true;
    const refused = form().querySelector(":is(.field, fieldset) > [role=alert]")?.parentElement;
    const describe = (it, at) => ({
      at,
      type: it.type,
      label: (it.labels[0] ?? it).textContent.trim(),
      group: it.closest("fieldset")?.querySelector("legend").textContent ?? null,
      line: it.closest("[role=group]")?.ariaLabel ?? null,
      shows: display(it),
      options: [...(it.options ?? [])].map((option) => option.text),
      isVisible: it.checkVisibility(),
      isRefused: Boolean(refused?.contains(it)),
    });
    return elements()
      .map(describe)
      .filter(({ isVisible }) => isVisible);
  }

  // Without a text, it is a click.
  async function edit(at, text) {
    const it = elements()[at];
    if (text === null) it.click();
    else {
      it.value = it.options ? [...it.options].find((option) => option.text === text).value : text;
      it.dispatchEvent(new Event("input", { bubbles: true }));
    }
    await drawn();
  }

  // Presses Train, and gives what the page would have sent.
  async function rehearse() {
    const { fetch } = window;
    let sent = null;
    window.fetch = (path, options) => {
      if (path !== "train") return fetch(path, options);
      sent = options.body;
      return Promise.reject(new Error("held back"));
    };
    form().querySelector("button.main").click();
    do await drawn();
    while (form().ariaBusy === "true");
    window.fetch = fetch;
    return sent;
  }

  // Playwright's own way of returning objects is slow, and loses a key called __proto__.
  const reporting = (act) => async (given) => JSON.stringify([await act(...given), controls()]);
  window.trainingForm = { look: reporting(() => null), edit: reporting(edit), rehearse: reporting(rehearse) };
})();
