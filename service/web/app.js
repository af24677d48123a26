// The frame around every page, and which page the address shows.

import { AliasesPage, AliasPage } from "./aliases/page.js";
import { ComparisonPage } from "./comparison/page.js";
import { contact, key, refusal } from "./core/api.js";
import { Tray } from "./core/transfers.js";
import { html, render, store, useEffect, useRef, useStore } from "./core/view.js";
import { DatasetsPage } from "./datasets/list.js";
import { DatasetPage } from "./datasets/page.js";
import { JobsPage } from "./jobs/list.js";
import { JobPage } from "./jobs/page.js";
import { KeyPage } from "./key.js";
import { ModelsPage } from "./models/list.js";
import { ModelPage } from "./models/page.js";

const PAGES = {
  datasets: ["Datasets", DatasetsPage, DatasetPage],
  jobs: ["Jobs", JobsPage, JobPage],
  models: ["Models", ModelsPage, ModelPage],
  aliases: ["Aliases", AliasesPage, AliasPage],
  compare: [null, JobsPage, ComparisonPage],
  key: ["Key", KeyPage, KeyPage],
};
const ADDRESS = /^#\/(datasets|jobs|models|aliases|compare|key)(?:\/(\w[\w.,-]*))?(?:\/([a-z]+))?$/;
const address = store(location.hash);
addEventListener("hashchange", () => address.set(location.hash));

function App() {
  const [, name, id, tab] = useStore(address).match(ADDRESS) ?? [, "datasets"];
  const [refused, inTouch, ownKey, main] = [useStore(refusal), useStore(contact), useStore(key), useRef()];
  useEffect(
    () => main.current.contains(document.activeElement) || main.current.focus({ preventScroll: true }),
    [name, id],
  );
  const link = ([path, [title]]) =>
    html`<a href="#/${path}" aria-current=${path === name ? "page" : null}>${title}</a>`;
  return html`
    <header>
      <a class="brand" href="#/">riskmin</a>
      <nav aria-label="Pages">${Object.entries(PAGES)
        .filter(([, [title]]) => title)
        .map(link)}<a href="docs">API</a></nav>
    </header>
    <main tabindex="-1" ref=${main}>
      ${!inTouch && html`<p class="warning" role="alert">Out of touch with the server. What you see may be old. This page keeps trying.</p>`}
      <${refused ? KeyPage : PAGES[name][id ? 2 : 1]} key=${[name, id, refused ? "" : ownKey].join()} id=${id} tab=${tab} />
    </main>
    <${Tray} />`;
}

render(html`<${App} />`, document.body);
