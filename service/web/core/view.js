// Preact, and state that outlives a component. Preact sets strings as text, so users' text cannot become markup.

export const html = htm.bind(preact.h);
export const { createContext, render } = preact;
export const { useContext, useEffect, useLayoutEffect, useMemo, useRef, useState } = preactHooks;

export const areEqual = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export function store(value, save = () => {}) {
  const listeners = new Set();
  function set(next) {
    if (next === value) return;
    value = next;
    save(value);
    for (const listener of listeners) listener({});
  }
  return { get: () => value, set, listeners };
}

export function useStore({ get, listeners }) {
  const [, redraw] = useState();
  useLayoutEffect(() => {
    listeners.add(redraw);
    return () => listeners.delete(redraw);
  }, [listeners]);
  return get();
}

const keptStores = new Map();

// Where the browser has no room for a value, it lasts only until a reload. An older one must not come back then.
function remember(name, value) {
  try {
    sessionStorage.setItem(name, JSON.stringify(value));
  } catch {
    sessionStorage.removeItem(name);
  }
}

// A store that lasts as long as the tab, through Back and a reload.
export function kept(name, initial) {
  if (!keptStores.has(name)) {
    const save = (value) => remember(name, value);
    keptStores.set(name, store(JSON.parse(sessionStorage.getItem(name)) ?? initial, save));
  }
  return keptStores.get(name);
}

export function useKept(name, initial) {
  const own = kept(name, initial);
  return [useStore(own), own.set];
}

export function go(path) {
  location.hash = `#/${path}`;
}
