// A form that makes one prediction, and the curl command that does the same.

import { call, key } from "./api.js";
import { bars, faint, field, fill, form, h, number, option, percent, row, warnings, wideField } from "./dom.js";

const EXAMPLES = { date: "2024-12-31", percent: "12%" };

export const featureName = ({ column, level }) => (level == null ? String(column) : `${column}: ${level}`);

// `ranked` holds the model's weightiest features, whose levels are offered as suggestions.
function control({ name, type, format, length }, index, ranked) {
  if (type === "text") return wideField(name, h("textarea", { rows: 3 }));
  if (type === "vector") return wideField(name, h("input", { placeholder: `${length} numbers, as [0.1, 0.2, ...]` }));
  if (type === "number") return field(name, h("input", { placeholder: EXAMPLES[format] ?? "" }));
  const levels = new Set(ranked.filter(({ column }) => column === name).map(({ level }) => level));
  const known = [...levels].filter((level) => level != null && level !== "(missing)").sort();
  const suggestions = h("datalist", { id: `levels-${index}` }, known.map((level) => option(level)));
  return field(name, h("input", { list: suggestions.id }), suggestions);
}

// What is no number stays text, for the server to name in its refusal. A number field would drop a comma unseen.
export const numeric = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);

function tableRow(model, ranked, dataset) {
  const names = model.inputs.map(({ name }) => name);
  const controls = model.inputs.map((input, index) => control(input, index, ranked));
  const inputs = controls.map((label) => label.control);
  const layouts = [names, dataset?.columns.map(({ name }) => name)];
  inputs[0].onpaste = (event) => {
    const text = event.clipboardData.getData("text").replace(/[\r\n]+$/, "");
    const cells = text.split("\t");
    const layout = cells.length > 1 && layouts.find((each) => each?.length === cells.length);
    if (!layout) return;
    event.preventDefault();
    inputs.forEach((input, index) => (input.value = cells[layout.indexOf(names[index])].trim()));
    inputs[0].dispatchEvent(new Event("input", { bubbles: true }));
  };
  function entry({ name, type, format }, index) {
    const text = inputs[index].value.trim();
    return [name, text === "" ? null : type === "number" && !format ? numeric(text) : text];
  }
  const hint = faint("An empty field is a missing value. A whole row copied from a spreadsheet can go in the first field.");
  return [[hint, h("div", { className: "fields" }, controls)], () => Object.fromEntries(model.inputs.map(entry))];
}

function matrixRow(dataset) {
  const input = h("input", { placeholder: "0.5, 1, 0    or    3:0.5 17:1", required: true });
  function instance() {
    const cells = input.value.trim().split(/\s*,\s*|\s+/);
    if (!cells.some((cell) => cell.includes(":"))) return cells.map((cell) => (cell === "" ? null : numeric(cell)));
    const pairs = cells.slice(cells[0].includes(":") ? 0 : 1).map((cell) => cell.split(":")); // a label may come first
    const part = (at) => pairs.map((pair) => (pair.length === 2 && pair[at] ? numeric(pair[at]) : pair.join(":")));
    return { indices: part(0), values: part(1) };
  }
  return [field(`One row: all its ${dataset?.width ?? ""} numbers, or index:value pairs as in LIBSVM`, input), instance];
}

export function trial(model, family, ranked, dataset) {
  const [fields, instance] = model.inputs.length ? tableRow(model, ranked, dataset) : matrixRow(dataset);
  const explains = family.abilities.includes("explain") && (model.spec.multiclass !== "ovo" || model.classes.length === 2);
  const request = () => ({ model_id: model.id, instances: [instance()] });
  const predict = async () => answer(await call("predict", { json: { ...request(), ...(explains && { explain: 6 }) } }));
  const element = form(predict, fields, row(h("button", { className: "main" }, "Predict")));
  const command = h("pre", { tabIndex: 0 }, curl(request()));
  element.oninput = () => fill(command, curl(request()));
  return [element, command];
}

function curl(body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const authorisation = key.get() ? ' -H "Authorization: Bearer $RISKMIN_API_KEY"' : "";
  const url = new URL("predict", location.href).href;
  return `curl ${quoted(url)}${authorisation} -H 'Content-Type: application/json' -d ${quoted(JSON.stringify(body))}`;
}

function answer({ predictions: [label], probabilities, explanations, warnings: notices }) {
  const chance = probabilities && `, with probability ${percent(Math.max(...probabilities[0]))}`;
  const why = explanations?.[0];
  const drivers = why?.contributions.length > 0 && [
    faint(`What drove the score for ${why.class}, from a baseline of ${number(why.baseline)}:`),
    bars(["Feature", "Contribution"], why.contributions.map((each) => [featureName(each), each.contribution])),
  ];
  return [h("h2", {}, `Prediction: ${label}`, chance), warnings(notices), drivers];
}
