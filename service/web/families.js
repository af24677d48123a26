// What each model family takes and can do. The server says; no page knows a family by name.

import { call } from "./api.js";

export async function capabilities() {
  const { families, combinations } = await call("capabilities");
  const certified = (name) => combinations.some((each) => each.model === name && each.certified);
  const byName = new Map(families.map((family) => [family.name, { ...family, certified: certified(family.name) }]));
  return { combinations, familyOf: (spec) => byName.get(spec.model) };
}

export const errorName = (family) => (family.compares ? "held-out error" : family.out_of_bag ? "out-of-bag error" : "training error");
