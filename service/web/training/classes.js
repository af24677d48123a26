// The labels of the chosen target. Which controls apply depends on them.

import { poll, query, useLoad } from "../core/api.js";

const known = new Map(); // by address. A stored dataset never changes

function addressOf(dataset, target) {
  const stored = dataset.columns.find(({ name }) => name === target?.name);
  if (target?.type === "tags" || [target?.type, stored?.type].includes("vector")) return null;
  return query(`datasets/${dataset.id}/labels`, { target: target?.name, limit: 1000 });
}

// Gives their first page. If it cannot be had, the form offers every control, and a class is typed in.
export async function labelsOf(dataset, target) {
  const address = addressOf(dataset, target);
  if (address && !known.has(address)) {
    const reply = await poll(address).catch(() => null);
    if (reply) known.set(address, reply);
  }
  return known.get(address);
}

export function useLabels(dataset, target) {
  const address = addressOf(dataset, target);
  useLoad(() => labelsOf(dataset, target), [address]);
  return known.get(address);
}
