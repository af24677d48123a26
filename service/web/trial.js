// A form that makes one prediction, and the curl command that does the same.

import { call, key } from "./api.js";
import { bars, faint, field, form, h, number, option, percent, row, warnings, wideField } from "./dom.js";

export const featureName = ({ column, level }) => (level == null ? String(column) : `${column}: ${level}`);

// `ranked` holds the model's weightiest features, whose levels are offered as suggestions.
function control({ name, type, format }, index, ranked) {
  if (type === "text") return wideField(name, h("textarea", { rows: 3 }));
  if (type === "number") return field(name, h("input", format === "date" ? { placeholder: "2024-12-31" } : { type, step: "any" }));
  const levels = new Set(ranked.filter(({ column }) => column === name).map(({ level }) => level));
  const known = [...levels].filter((level) => level != null && level !== "(missing)").sort();
  const suggestions = h("datalist", { id: `levels-${index}` }, known.map((level) => option(level)));
  return field(name, h("input", { list: suggestions.id }), suggestions);
}

export function trial(model, ranked) {
  const controls = model.inputs.map((input, index) => control(input, index, ranked));
  const inputs = controls.map((label) => label.control);
  const numbers = h("input", { placeholder: "0.5, 1, 0", required: true });
  const explains = model.spec.model === "linear" && (model.spec.multiclass !== "ovo" || model.classes.length === 2);

  function request() {
    const value = (input) => (input.value === "" ? null : input.type === "number" ? input.valueAsNumber : input.value);
    const instance = inputs.length
      ? Object.fromEntries(model.inputs.map(({ name }, index) => [name, value(inputs[index])]))
      : numbers.value.split(/[\s,]+/).filter(Boolean).map(Number);
    return { model_id: model.id, instances: [instance] };
  }
  const command = h("pre", { tabIndex: 0 });
  const showCommand = () => (command.textContent = curl(request()));
  const predict = async () => answer(await call("predict", { json: { ...request(), ...(explains && { explain: 6 }) } }));
  const fields = inputs.length
    ? [faint("An empty field is a missing value. A spreadsheet's row pasted into the first field fills them in order."), h("div", { className: "fields" }, controls)]
    : field("One row's numbers", numbers);
  const element = form(predict, fields, row(h("button", { className: "main" }, "Predict")));
  element.oninput = showCommand;
  element.onpaste = (event) => {
    const text = event.clipboardData.getData("text").replace(/[\r\n]+$/, "");
    const cells = text.split(text.includes("\t") ? "\t" : ",");
    // Fewer cells are one value that happens to hold a comma.
    if (event.target !== inputs[0] || event.target.rows || cells.length < Math.max(inputs.length, 3)) return;
    event.preventDefault();
    inputs.forEach((input, index) => (input.value = cells[index].trim()));
    showCommand();
  };
  showCommand();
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
