// A route's list, one page at a time.

import { contact, found, poll, query, useLoad, withModels } from "./api.js";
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
function Pager({ cursors, next, turn }) {
  if (!next && !cursors.length) return null;
  const button = (name, can, to) =>
    html`<button type="button" aria-disabled=${!can} onClick=${() => can && turn(to)}>${name}</button>`;
  return html`<div class="row">
    ${button("Newer", cursors.length > 0, cursors.slice(0, -1))}${button("Older", Boolean(next), [...cursors, next])}
  </div>`;
}

// `read` gets a page's address. It is called again after `pause`, as in `useLoad`, and when `version` changes: until
// it has answered then, the page `isBehind`. The `state` is never that of another page, or of other parameters.
export function usePages(path, parameters, read, version, pause) {
  const [cursors, turn] = useKept(`pages of ${query(path, parameters)}`, []);
  const address = query(path, { ...parameters, cursor: cursors.at(-1) });
  const latest = useLoad(async () => ({ ...(await read(address)), address, version }), [address, version], pause);
  const state = latest.value && latest.value.address !== address ? {} : latest;
  const pager = html`<${Pager} cursors=${cursors} next=${state.value?.next} turn=${turn} />`;
  const isBehind = Boolean(state.value) && state.value.version !== version;
  return { state, pager, isBehind, isFirst: cursors.length === 0, toFirst: () => turn([]) };
}

export async function readWithModels(address) {
  const page = await poll(address);
  return { ...page, items: await withModels(page.items) };
}

// It stays current. `filters` gives each filter's label and choices. With `comparable`, items can be ticked.
export function List({ path, header, cells, empty, fixed, filters = {}, read = poll, comparable }) {
  const [chosen, choose] = useKept(`filters of ${path}`, {});
  const { state, pager, isFirst } = usePages(path, { limit: PAGE, ...chosen, ...fixed }, read, null, () => 2000);
  const bound = (name) => ({
    value: chosen[name] ?? "",
    onInput: ({ target }) => choose({ ...chosen, [name]: target.value }),
  });
  function row(item) {
    const [first, ...rest] = cells(item);
    return [comparable ? html`<${Tick} path=${path} item=${item}>${first}<//>` : first, ...rest];
  }
  function page({ items }) {
    const isNarrowed = !isFirst || Object.values(chosen).some(Boolean);
    if (!items.length) return html`<p class="faint">${isNarrowed ? "Nothing matches." : empty}</p>`;
    const keys = items.map(({ id, name }) => id ?? name);
    return html`<${Table} stacked label=${path} header=${header} rows=${items.map(row)} keys=${keys} />`;
  }
  return html`
    <div class="row">
      <${Field} label="Search" type="search" maxlength="500" ...${bound("search")} />
      ${Object.entries(filters).map(([name, field]) => html`<${Field} ...${field} ...${bound(name)} />`)}
    </div>
    <${Loaded} state=${state}>${page}<//>
    ${pager}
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
