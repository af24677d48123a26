// What the server says of a spec: its fields, their ranges and defaults, and which family takes which.

export const familyOf = (capabilities, name) => capabilities.families.find((family) => family.name === name);
export const valueAt = (spec, path) => path.split(".").reduce((group, name) => group?.[name], spec);

function fieldsIn(schema, prefix) {
  return Object.entries(schema.properties).flatMap(([name, property]) => {
    const forms = (property.anyOf ?? [property]).filter(({ type }) => type !== "null");
    const field = { path: prefix + name, forms, usual: property.default ?? null, about: property.description };
    const group = forms.find((form) => form.properties);
    return [field, ...(group ? fieldsIn(group, `${field.path}.`) : [])];
  });
}

// By dotted path. A field's `forms` are the JSON Schemas of the values that it takes.
export const fieldsOf = (capabilities) => new Map(fieldsIn(capabilities.spec, "").map((field) => [field.path, field]));

// The fixed values that a field takes.
export function wordsOf({ forms }) {
  return forms.flatMap((form) => {
    if (form.type === "boolean") return [true, false];
    return form.enum ?? (form.const ? [form.const] : []);
  });
}

export function takes(capabilities, family, path) {
  const isOwn = (each, name) => each.name === name || each.fields.includes(name);
  const isTaken = (name) => isOwn(family, name) || !capabilities.families.some((each) => isOwn(each, name));
  return isTaken(path) && isTaken(path.split(".")[0]);
}
