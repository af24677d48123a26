// Between a spec and the form's draft of it. The server's schema says which fields there are; no page knows a family by name.

import { numeric } from "../core/format.js";
import { go, kept } from "../core/view.js";

export const CHOICES = ["loss", "penalty", "solver"];
const OWN_CONTROLS = ["dataset_id", "model", "target", "ignore"];

// A draft has each field's text under its dotted name, and `ignore` as a list.
export const draftOf = (datasetId) => kept(`spec for ${datasetId}`, {});
export const judges = new Set(); // the datasets that this tab's jobs were validated on
export const familyOf = (capabilities, name) => capabilities.families.find((family) => family.name === name);

function fieldsOf(schema, prefix = "") {
  return Object.entries(schema.properties).flatMap(([own, property]) => {
    const kinds = (property.anyOf ?? [property]).filter(({ type }) => type !== "null");
    if (kinds.length === 1 && kinds[0].properties) return fieldsOf(kinds[0], `${prefix}${own}.`);
    const words = kinds.flatMap(
      (kind) => kind.enum ?? (kind.const ? [kind.const] : kind.type === "boolean" ? ["true", "false"] : []),
    );
    const isClosed = kinds.every((kind) => kind.enum || kind.const || kind.type === "boolean");
    return [{ name: prefix + own, kinds, words, isClosed, usual: property.default, hint: property.description }];
  });
}

// Those that this family takes.
export function fieldsFor(capabilities, family) {
  const optional = new Set(capabilities.families.flatMap(({ name, fields }) => [name, ...fields]));
  const takes = (name) => !optional.has(name) || name === family.name || family.fields.includes(name);
  return fieldsOf(capabilities.spec).filter(
    ({ name }) => !OWN_CONTROLS.includes(name) && takes(name) && takes(name.split(".")[0]),
  );
}

// For the loss, the penalty and the solver: what the server allows with the choices before it.
export function allowed(capabilities, model, draft) {
  const models = [model, draft[`${model}.landmarks`] && capabilities.spec.properties.model.default];
  let left = capabilities.combinations.filter((each) => models.includes(each.model));
  const offers = CHOICES.map((name) => {
    const values = [...new Set(left.map((each) => each[name]))].filter((each) => each && each !== "auto");
    left = left.filter((each) => !values.includes(draft[name]) || each[name] === draft[name]);
    return [name, values];
  });
  return Object.fromEntries(offers);
}

// What cannot be read stays text, for the server to name in its refusal.
function valueOf(text, { kinds }) {
  const takes = (type) => kinds.some((kind) => kind.type === type && !kind.const && !kind.enum);
  if (takes("string")) return text;
  try {
    const value = JSON.parse(text);
    if (!takes("array") || Array.isArray(value)) return value;
  } catch {}
  return takes("array") ? text.split(/\s*,\s*|\s+/).map(numeric) : numeric(text);
}

// An empty field is left out, and so has its default.
export function specOf(draft, fields) {
  const spec = {};
  for (const field of fields.filter(({ name }) => draft[name]?.trim())) {
    const [group, own] = field.name.split(".");
    const value = valueOf(draft[field.name].trim(), field);
    spec[group] = own ? { ...spec[group], [own]: value } : value;
  }
  return spec;
}

export function trainAgain(spec, capabilities) {
  const withoutNulls = (_, value) => value ?? undefined;
  const draft = { model: spec.model, target: spec.target, ignore: spec.ignore ?? [], isUnfolded: true };
  for (const { name, usual } of fieldsOf(capabilities.spec).filter(({ name }) => !OWN_CONTROLS.includes(name))) {
    const value = name.split(".").reduce((group, own) => group?.[own], spec);
    if (value == null || JSON.stringify(value) === JSON.stringify(usual)) continue;
    draft[name] = typeof value === "object" ? JSON.stringify(value, withoutNulls) : String(value);
  }
  draftOf(spec.dataset_id).set(draft);
  go(`datasets/${spec.dataset_id}`);
}
