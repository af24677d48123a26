// One page of a route's list, which stays current.

import { poll, query, useLoad } from "./api.js";
import { recipe, shortId, title } from "./format.js";
import { Field } from "./forms.js";
import { Loaded, Table } from "./parts.js";
import { html, useKept } from "./view.js";

const PAGE = 25;

// `filters` gives each filter's label and choices. `complete` may add to a page's items.
export function List({ path, header, cells, empty, fixed, filters = {}, complete = (items) => items, children }) {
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
  const turn = (name, can, to) =>
    html`<button aria-disabled=${!can} onClick=${() => can && set({ ...chosen, cursors: to })}>${name}</button>`;
  const isNarrowed = cursors.length || Object.values(chosen).some(Boolean);
  return html`
    <div class="row">
      <${Field} label="Search" type="search" maxlength="500" ...${bound("search")} />
      ${Object.entries(filters).map(([name, field]) => html`<${Field} ...${field} ...${bound(name)} />`)}${children}
    </div>
    <${Loaded} state=${state}>${({ items, next }) => html`
      ${
        items.length
          ? html`<${Table} stacked label=${path} header=${header} rows=${items.map(cells)} keys=${items.map(({ id, name }) => id ?? name)} />`
          : html`<p class="faint">${isNarrowed ? "Nothing matches." : empty}</p>`
      }
      ${(next || cursors.length > 0) && html`<div class="row">${turn("Newer", cursors.length > 0, cursors.slice(0, -1))}${turn("Older", Boolean(next), [...cursors, next])}</div>`}`}
    <//>`;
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
