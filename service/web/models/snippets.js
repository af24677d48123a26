// Calls to a model from a program, ready to copy.

import { key } from "../core/api.js";
import { Field, Form } from "../core/forms.js";
import { Card } from "../core/parts.js";
import { html, useState } from "../core/view.js";

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function python(value) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(python).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  const pairs = Object.entries(value).map((pair) => pair.map(python).join(": "));
  return `{${pairs.join(", ")}}`;
}

function instanceOf({ inputs, image_shape: shape }, sample) {
  if (!inputs.length && shape && !sample) return { image: "a picture's file, in base64" };
  if (!inputs.length) return { indices: sample?.indices ?? [], values: sample?.values ?? [] };
  const cells = new Map(Object.entries(sample ?? {}));
  return Object.fromEntries(inputs.map(({ name }) => [name, cells.get(name) ?? null]));
}

function snippetsFor(name, instance) {
  const server = new URL(".", location.href).href;
  const header = key.get() ? ' -H "Authorization: Bearer $RISKMIN_API_KEY"' : "";
  const body = forShell(JSON.stringify({ model_id: name, instances: [instance] }));
  return {
    curl: `curl ${forShell(`${server}predict`)}${header} -H 'Content-Type: application/json' \\\n  -d ${body}`,
    Python: [
      "from riskmin.client import Client\n",
      `model = Client(${python(server)}).model(${python(name)})`,
      `print(model.predict([${python(instance)}]))`,
    ].join("\n"),
  };
}

function Snippet({ language, text }) {
  async function copy() {
    await navigator.clipboard.writeText(text);
    return html`<small>Copied.</small>`;
  }
  const button = html`<${Form} submit=${copy} about=${text}><button>Copy the ${language}</button><//>`;
  return html`<div class="title"><h3>${language}</h3>${navigator.clipboard && button}</div>
    <pre tabindex="0" role="group" aria-label=${language}>${text}</pre>`;
}

// `aliases` are the names of those that point to the model.
export function Snippets({ model, sample, aliases }) {
  const [chosen, choose] = useState();
  const choices = [...aliases.map((alias) => [alias, `the alias ${alias}`]), [model.id, "this model's id"]];
  const [name] = choices.find(([value]) => value === chosen) ?? choices[0];
  const notes = [
    name === model.id
      ? "They call this model by its id. Call an alias if you may want to replace it."
      : `They call the alias ${name}, so they follow it when you move it.`,
    !sample && "Fill in a row's values.",
    key.get() && "Both read the key from RISKMIN_API_KEY.",
  ];
  const onInput = ({ target }) => choose(target.value);
  const field = html`<${Field} label="Call it by" choices=${choices} value=${name} onInput=${onInput} />`;
  const snippets = Object.entries(snippetsFor(name, instanceOf(model, sample)));
  return html`<${Card} title="Call it from a program" note=${notes.filter(Boolean).join(" ")}>
    ${aliases.length > 0 && html`<div class="row">${field}</div>`}
    ${snippets.map(([language, text]) => html`<${Snippet} language=${language} text=${text} />`)}
  <//>`;
}
