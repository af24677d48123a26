// The public routes. No request is held open, since a browser has only six connections for all its tabs.

import { kept, store, useEffect, useState } from "./view.js";

export const key = kept("api key", "");
export const refusal = store(null); // why the server did not take the key
export const contact = store(true);
export const missing = store([]); // what this page asked for and was not found, each as "job jobs/ID"

const PATIENCE = 15_000; // milliseconds, for a request that is repeated anyway
let clockOffset = 0;

export const serverNow = () => Date.now() + clockOffset;
export const authorisation = () => (key.get() ? { Authorization: `Bearer ${key.get()}` } : {});
export const noAnswer = () => Object.assign(new Error("The server does not answer."), { mayPass: true });

// The error has the reply's `status`, and the `code` that tells one refusal from another.
export function refused(status, problem) {
  const detail = problem?.detail ?? `The server answered ${status}.`;
  const code = problem?.type?.replace("urn:riskmin:", "");
  if (status === 401 || code === "forbidden") refusal.set(detail);
  return Object.assign(new Error(detail), { status, code, mayPass: [502, 503, 504].includes(status) });
}

function noteMissing(path, { code }) {
  const noun = code?.match(/^(\w+)_not_found$/)?.[1];
  if (noun) missing.set([...missing.get(), `${noun} ${path.split(/[/?]/, 2).join("/")}`]);
}

export async function send(path, { json, headers, ...options } = {}) {
  const body = json && { method: "POST", body: JSON.stringify(json) };
  headers = { ...authorisation(), ...(json && { "Content-Type": "application/json" }), ...headers };
  const reply = await fetch(path, { headers, ...body, ...options }).catch(() => Promise.reject(noAnswer()));
  if (!reply.ok) {
    const error = refused(reply.status, await reply.json().catch(() => null));
    noteMissing(path, error);
    throw error;
  }
  const offset = Date.parse(reply.headers.get("Date")) - Date.now();
  clockOffset = Math.abs(offset) > 3000 ? offset : 0; // the header is only good to a second or two
  return reply;
}

export const call = async (path, options) => (await send(path, options)).json().catch(() => Promise.reject(noAnswer()));
export const poll = (path) => call(path, { signal: AbortSignal.timeout(PATIENCE) });
export const remove = (path) => send(path, { method: "DELETE" });

export function query(path, parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return `${path}?${new URLSearchParams(pairs.filter(([, value]) => value))}`;
}

// A reply with the items of all its pages, or of as many as make it `isEnough`. Then `next` is not null.
export async function allPages(path, { cursor, read = poll, isEnough } = {}) {
  let reply = { items: [], next: cursor };
  do {
    const page = await read(query(path, { limit: 1000, cursor: reply.next }));
    reply = { ...page, items: [...reply.items, ...page.items] };
  } while (reply.next && !isEnough?.(reply));
  return reply;
}

export const allItems = async (path, cursor) => (await allPages(path, { cursor })).items;

// Of those that have not been deleted.
export async function found(kind, ids, parameters) {
  return ids.length ? (await poll(query(kind, { id: ids, ...parameters }))).items : [];
}

// Each job or alias gets its `model` in brief, unless that has been deleted.
export async function withModels(items) {
  const models = await found("models", [...new Set(items.map((item) => item.model_id))].filter(Boolean), {
    brief: true,
  });
  return items.map((item) => ({ ...item, model: models.find(({ id }) => id === item.model_id) }));
}

export async function download(path, name, options) {
  const reply = await send(path, options);
  const href = URL.createObjectURL(await reply.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return reply;
}

const unanswered = new Set(); // the loads that are waiting for the server to come back

function noteContact(load, isAway) {
  if (isAway) unanswered.add(load);
  else unanswered.delete(load);
  contact.set(unanswered.size === 0);
}

// Gives {value} or {error, retry}, and neither at first. `load` gets the last value. It is called again while the
// server is away, and after `pause(value)` milliseconds if that is not false.
export function useLoad(load, inputs, pause = () => false) {
  const [state, setState] = useState({});
  useEffect(() => {
    let isWanted = true;
    let timer;
    let value;
    async function look() {
      let wait = 1000;
      try {
        value = await load(value);
        if (!isWanted) return;
        noteContact(look, false);
        setState({ value });
        wait = pause(value);
      } catch (error) {
        if (!isWanted) return;
        const mayPass = error.mayPass || (error.status >= 500 && value !== undefined);
        noteContact(look, mayPass);
        if (!mayPass) return setState({ error, retry });
      }
      if (wait) timer = setTimeout(look, document.hidden ? 5 * wait : wait);
    }
    function retry() {
      setState({});
      look();
    }
    setState((old) => (old.error ? {} : old));
    look();
    return () => {
      isWanted = false;
      clearTimeout(timer);
      noteContact(look, false);
    };
  }, inputs);
  return state;
}
