// Putting a model to work: an alias, calls from a program, and downloads.

import { allItems, call, download, key, useLoad } from "../core/api.js";
import { Action, Check, Field, Form } from "../core/forms.js";
import { Card, Warnings } from "../core/parts.js";
import { html, useState } from "../core/view.js";

export const Deployment = ({ model, sample }) => html`
  <div class="pair"><${Aliasing} model=${model} /><${Downloads} model=${model} /></div>
  <${Snippets} model=${model} sample=${sample} />`;

function Aliasing({ model }) {
  const [moves, setMoves] = useState(0);
  const { value: aliases = [] } = useLoad(() => allItems("aliases"), [moves]);
  async function submit(values) {
    const [name, json] = [
      values.get("alias").trim(),
      { model_id: model.id, require_compatible: !values.has("anyway") },
    ];
    const { warnings } = await call(`aliases/${encodeURIComponent(name)}`, { method: "PUT", json });
    setMoves(moves + 1);
    return html`<${Warnings} list=${warnings} />`;
  }
  const own = aliases.filter((alias) => alias.model_id === model.id);
  return html`<${Card} title="Aliases" note="Programs can call an alias, such as live, and you can move it to a better model without changing them.">
    ${own.map(({ name }) => html`<p><a href="#/aliases/${name}">${name}</a> points here.</p>`)}
    <${Form} submit=${submit} blame="alias">
      <div class="row"><${Field} label="Alias" name="alias" required offers=${aliases.map(({ name }) => name)} /><button class="main">Point it here</button></div>
      <${Check} name="anyway" label="Even if it would misread the alias's callers" />
    <//>
  <//>`;
}

function Downloads({ model: { id, metrics, imported_from: origin } }) {
  const files = [
    ["Bundle", "export", ".riskmin", "for another server, or for Python without one"],
    ["ONNX", "export?format=onnx", ".onnx", "for other languages"],
    ["Weights", "weights", "-weights.npz", "the model's arrays, for numpy"],
    ...(metrics.duality_gap != null && !origin
      ? [["Certificate", "certificate", "-certificate.npz", "to check the proof yourself"]]
      : []),
  ];
  const line = ([name, route, ending, use]) =>
    html`<div class="row downloads"><${Action} act=${() => download(`models/${id}/${route}`, id + ending)}>${name}<//><span class="faint">${use}</span></div>`;
  return html`<${Card} title="Downloads">${files.map(line)}<//>`;
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function python(value) {
  if (value === null || typeof value === "boolean") return { null: "None", true: "True", false: "False" }[value];
  if (Array.isArray(value)) return `[${value.map(python).join(", ")}]`;
  return typeof value === "object"
    ? `{${Object.entries(value)
        .map((pair) => pair.map(python).join(": "))
        .join(", ")}}`
    : JSON.stringify(value);
}

function Snippets({ model: { id, inputs }, sample }) {
  const row = Object.fromEntries(inputs.map(({ name }) => [name, sample?.[name] ?? null]));
  const instance = inputs.length ? row : { indices: sample?.indices ?? [], values: sample?.values ?? [] };
  const [server, header] = [
    new URL(".", location.href).href,
    key.get() ? ' -H "Authorization: Bearer $RISKMIN_API_KEY"' : "",
  ];
  const body = quoted(JSON.stringify({ model_id: id, instances: [instance] }));
  const snippets = {
    curl: `curl ${quoted(`${server}predict`)}${header} -H 'Content-Type: application/json' \\\n  -d ${body}`,
    Python: `from riskmin.client import Client\n\nmodel = Client(${python(server)}).model(${python(id)})\nprint(model.predict([${python(instance)}]))`,
  };
  const snippet = ([name, text]) => html`
    <div class="title"><h3>${name}</h3>${navigator.clipboard && html`<${Action} act=${() => navigator.clipboard.writeText(text)}>Copy the ${name}<//>`}</div>
    <pre tabindex="0" role="group" aria-label=${name}>${text}</pre>`;
  return html`<${Card} title="Call it from a program" note=${key.get() && "Both read the key from RISKMIN_API_KEY."}>${Object.entries(snippets).map(snippet)}<//>`;
}
