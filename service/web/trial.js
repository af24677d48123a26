// A form that makes one prediction, and the curl command that does the same.

import { call, key } from "./api.js";
import { bars, faint, field, form, h, number, percent, row, warnings } from "./dom.js";

export const featureName = ({ column, level }) => (level == null ? String(column) : `${column}: ${level}`);

export function trial(model) {
  const inputs = model.inputs.map(({ type, format }) => {
    const isNumber = type === "number" && !format;
    return h("input", isNumber ? { type: "number", step: "any" } : { placeholder: format === "date" ? "2024-12-31" : "" });
  });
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
    ? [faint("An empty field is a missing value."), h("div", { className: "fields" }, inputs.map((input, index) => field(model.inputs[index].name, input)))]
    : field("One row's numbers", numbers);
  const element = form(predict, fields, row(h("button", { className: "main" }, "Predict")));
  element.oninput = showCommand;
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
