// The labels of the chosen target. Which controls apply depends on them.

import { poll, query } from "../core/api.js";
import { useEffect, useState } from "../core/view.js";

const WITHOUT_CLASSES = ["tags", "vector"];
const known = new Map(); // by address. A stored dataset never changes
const awaited = new Map();

function addressOf(dataset, target) {
  const stored = dataset.columns.find(({ name }) => name === target?.name);
  if (WITHOUT_CLASSES.includes(target?.type) || stored?.type === "vector") return null;
  return query(`datasets/${dataset.id}/labels`, { target: target?.name, limit: 1000 });
}

// If they cannot be had, the form offers every control, and a class is typed in.
export async function classesOf(dataset, target) {
  const address = addressOf(dataset, target);
  if (address && !awaited.has(address)) {
    const keep = ({ items }) => known.set(address, items);
    awaited.set(
      address,
      poll(address).then(keep, () => {}),
    );
  }
  await awaited.get(address);
  return known.get(address);
}

export function useClasses(dataset, target) {
  const address = addressOf(dataset, target);
  const [, redraw] = useState();
  useEffect(() => {
    if (!known.has(address)) awaited.delete(address);
    classesOf(dataset, target).then(() => redraw({}));
  }, [address]);
  return known.get(address);
}
