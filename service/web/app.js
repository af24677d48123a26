// The frame around every page, and which page the address shows.

import { AliasesPage } from "./aliases/list.js";
import { AliasPage } from "./aliases/page.js";
import { ComparisonPage } from "./comparison/page.js";
import { contact, key, missing, refusal } from "./core/api.js";
import { keepFocus } from "./core/focus.js";
import { Tray } from "./core/transfers.js";
import { html, render, store, useEffect, useRef, useStore } from "./core/view.js";
import { DatasetsPage } from "./datasets/list.js";
import { DatasetPage } from "./datasets/page.js";
import { JobsPage } from "./jobs/list.js";
import { JobPage } from "./jobs/page.js";
import { KeyPage } from "./key.js";
import { MissingPage, UnknownPage } from "./missing.js";
import { ModelsPage } from "./models/list.js";
import { ModelPage } from "./models/page.js";

// `List` is at #/name, and `One` at #/name/id. Those with a title are in the header.
const PAGES = new Map([
  ["datasets", { title: "Datasets", noun: "dataset", List: DatasetsPage, One: DatasetPage }],
  ["jobs", { title: "Jobs", noun: "job", List: JobsPage, One: JobPage }],
  ["models", { title: "Models", noun: "model", List: ModelsPage, One: ModelPage }],
  ["aliases", { title: "Aliases", noun: "alias", List: AliasesPage, One: AliasPage }],
  ["compare", { List: JobsPage, One: ComparisonPage }],
  ["key", { title: "Key", List: KeyPage }],
]);
const ADDRESS = /^#\/(?<name>[a-z]+)(?:\/(?<id>\w[\w.,-]*)(?:\/(?<tab>[a-z]+))?)?\/?$/;

function placeInAddress() {
  if (["", "#/"].includes(location.hash)) return { name: "datasets" };
  return location.hash.match(ADDRESS)?.groups ?? {};
}

const place = store(placeInAddress());
addEventListener("hashchange", () => {
  missing.set([]);
  place.set(placeInAddress());
});

function Header({ shown }) {
  const link = ([name, { title }]) =>
    title && html`<a href="#/${name}" aria-current=${name === shown ? "page" : null}>${title}</a>`;
  return html`<header>
    <a class="brand" href="#/">riskmin</a>
    <nav aria-label="Pages">${[...PAGES].map(link)}<a href="docs">API</a></nav>
  </header>`;
}

function Page({ name, id, tab }) {
  const { noun, List, One } = PAGES.get(name) ?? {};
  const isMissing = useStore(missing).includes(`${noun} ${name}/${id}`);
  if (isMissing) return html`<${MissingPage} list=${name} noun=${noun} id=${id} />`;
  return html`<${(id ? One : List) ?? UnknownPage} id=${id} tab=${tab} />`;
}

const OutOfTouch = () => html`<p class="warning" role="alert">
  Out of touch with the server. What you see may be old. This page keeps trying.
</p>`;

function App() {
  const { name, id, tab } = useStore(place);
  const isRefused = useStore(refusal);
  const inTouch = useStore(contact);
  const ownKey = useStore(key);
  const main = useRef();
  useEffect(() => {
    if (!main.current.contains(document.activeElement)) main.current.focus({ preventScroll: true });
  }, [name, id]);
  const page = html`<${Page} key=${[name, id, ownKey].join()} name=${name} id=${id} tab=${tab} />`;
  return html`
    <${Header} shown=${name} />
    <main tabindex="-1" ref=${main}>
      ${!inTouch && html`<${OutOfTouch} />`}
      ${isRefused ? html`<${KeyPage} />` : page}
    </main>
    <${Tray} />`;
}

keepFocus();
render(html`<${App} />`, document.body);
