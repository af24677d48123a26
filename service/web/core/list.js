// One page of a route's list, which stays current.

import { contact, found, poll, query, useLoad } from "./api.js";
import { recipe, shortId, title } from "./format.js";
import { Field, Form } from "./forms.js";
import { Loaded, Table } from "./parts.js";
import { go, html, useKept, useStore } from "./view.js";

const PAGE = 25;
export const MOST_COMPARED = 8; // a chart has no more colours

const useTicked = (path) => useKept(`ticked in ${path}`, []);

function Tick({ path, item, children }) {
  const [ticked, setTicked] = useTicked(path);
  const others = ticked.filter((id) => id !== item.id);
  const onInput = ({ target }) => setTicked(target.checked ? [...others, item.id] : others);
  return html`<div class="ticked">
    <input type="checkbox" value=${item.id} aria-label="Compare ${title(item)}, ${shortId(item.id)}"
      checked=${ticked.includes(item.id)} onInput=${onInput} />
    <div>${children}</div>
  </div>`;
}

// Ticks outlast a search, a turn of the page and Back, so that one more can be added.
function CompareTicked({ path }) {
  const [ticked, setTicked] = useTicked(path);
  const inTouch = useStore(contact);
  async function compare() {
    const advice = `Tick from 2 to ${MOST_COMPARED} ${path} in the list.`;
    if (ticked.length < 2 || ticked.length > MOST_COMPARED) throw new Error(advice);
    const stored = await found(path, ticked, { brief: path === "models" });
    const ids = ticked.filter((id) => stored.some((item) => item.id === id));
    if (ids.length < 2) throw new Error(`Some that were ticked have been deleted. ${advice}`);
    setTicked(ids);
    go(`compare/${ids}`);
  }
  return html`<div class="compare-ticked"><${Form} submit=${compare} about=${[...ticked, inTouch].join()}>
    <div class="row">
      <button class=${ticked.length > 1 ? "main" : ""}>Compare ${ticked.length || "the"} ticked</button>
      <button type="button" aria-disabled=${!ticked.length} onClick=${() => setTicked([])}>Untick all</button>
    </div>
  <//></div>`;
}

// `cursors` are those that led to this page, and `turn` gets those of another.
export function Pager({ cursors, next, turn }) {
  if (!next && !cursors.length) return null;
  const button = (name, can, to) =>
    html`<button type="button" aria-disabled=${!can} onClick=${() => can && turn(to)}>${name}</button>`;
  return html`<div class="row">
    ${button("Newer", cursors.length > 0, cursors.slice(0, -1))}${button("Older", Boolean(next), [...cursors, next])}
  </div>`;
}

// `filters` gives each filter's label and choices. `complete` may add to a page's items.
// With `comparable`, jobs or models can be ticked and compared.
export function List({ path, header, cells, empty, fixed, filters = {}, complete = (items) => items, comparable }) {
  const [{ cursors, ...chosen }, set] = useKept(`list of ${path}`, { cursors: [] });
  const address = query(path, { limit: PAGE, cursor: cursors.at(-1), ...chosen, ...fixed });
  async function load() {
    const page = await poll(address);
    return { ...page, items: await complete(page.items) };
  }
  const state = useLoad(load, [address], () => 2000);
  const bound = (name) => ({
    value: chosen[name] ?? "",
    onInput: ({ target }) => set({ ...chosen, [name]: target.value, cursors: [] }),
  });
  function row(item) {
    const [first, ...rest] = cells(item);
    return [comparable ? html`<${Tick} path=${path} item=${item}>${first}<//>` : first, ...rest];
  }
  function page({ items, next }) {
    const isNarrowed = cursors.length > 0 || Object.values(chosen).some(Boolean);
    const keys = items.map(({ id, name }) => id ?? name);
    const table = html`<${Table} stacked label=${path} header=${header} rows=${items.map(row)} keys=${keys} />`;
    return html`
      ${items.length ? table : html`<p class="faint">${isNarrowed ? "Nothing matches." : empty}</p>`}
      <${Pager} cursors=${cursors} next=${next} turn=${(to) => set({ ...chosen, cursors: to })} />`;
  }
  return html`
    <div class="row">
      <${Field} label="Search" type="search" maxlength="500" ...${bound("search")} />
      ${Object.entries(filters).map(([name, field]) => html`<${Field} ...${field} ...${bound(name)} />`)}
    </div>
    <${Loaded} state=${state}>${page}<//>
    ${comparable && html`<${CompareTicked} path=${path} />`}`;
}

// A job or a model, with enough to tell it from its neighbours.
export const Named = ({ kind, item }) =>
  html`<a href="#/${kind}/${item.id}">${title(item)}</a><small>${recipe(item)} · ${shortId(item.id)}</small>`;

// As [id, name], for a list to choose from.
export function useDatasetChoices(inputs = []) {
  const { value } = useLoad(() => poll("datasets?brief=true&limit=100"), inputs);
  return value?.items.map(({ id, name }) => [id, `${name} · ${shortId(id)}`]) ?? [];
}

export const useDatasetFilter = () => ({
  dataset_id: { label: "Dataset", choices: [["", "all"], ...useDatasetChoices()] },
});
