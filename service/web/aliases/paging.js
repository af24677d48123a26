// A route of an alias, page by page, for those that have no search and so cannot be a List.

import { poll, query, useLoad, withModels } from "../core/api.js";
import { Pager } from "../core/list.js";
import { html, useKept } from "../core/view.js";

// `read` gets a page's address. It is called again when `version` changes, and until then `isBehind`.
// The `state` is never that of another page, or of other parameters.
export function usePages(path, parameters, read, version) {
  const [cursors, turn] = useKept(`pages of ${query(path, parameters)}`, []);
  const address = query(path, { ...parameters, cursor: cursors.at(-1) });
  const latest = useLoad(async () => ({ ...(await read(address)), address, version }), [address, version]);
  const state = latest.value && latest.value.address !== address ? {} : latest;
  const pager = html`<${Pager} cursors=${cursors} next=${state.value?.next} turn=${turn} />`;
  const isBehind = Boolean(state.value) && state.value.version !== version;
  return { state, pager, isBehind, isFirst: cursors.length === 0, toFirst: () => turn([]) };
}

export async function readWithModels(address) {
  const page = await poll(address);
  return { ...page, items: await withModels(page.items) };
}
