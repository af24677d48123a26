// Calls to a model from a program, ready to copy.

import { key } from "../core/api.js";
import { Field, Form } from "../core/forms.js";
import { Card } from "../core/parts.js";
import { html, useState } from "../core/view.js";
import { takesPictures } from "../scoring/rows.js";

const PICTURE = "picture.jpg";

function python(value) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(python).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  const pairs = Object.entries(value).map((pair) => pair.map(python).join(": "));
  return `{${pairs.join(", ")}}`;
}

function instanceOf({ inputs }, sample) {
  if (!inputs.length) return { indices: sample?.indices ?? [], values: sample?.values ?? [] };
  const cells = new Map(Object.entries(sample ?? {}));
  return Object.fromEntries(inputs.map(({ name }) => [name, cells.get(name) ?? null]));
}

// With no `instance`, they send a picture's file. The body is no argument of curl, which could be too long.
function snippetsFor(name, instance) {
  const server = new URL(".", location.href).href;
  const address = `${server.replaceAll("'", "%27")}predict`;
  const header = key.get() ? ' -H "Authorization: Bearer $RISKMIN_API_KEY"' : "";
  return {
    curl: [
      `curl '${address}'${header} -H 'Content-Type: application/json' -d @- <<${instance ? "'END'" : "END"}`,
      JSON.stringify({ model_id: name, instances: [instance ?? { image: `$(base64 < ${PICTURE})` }] }),
      "END\n",
    ].join("\n"),
    Python: [
      ...(instance ? [] : ["from pathlib import Path"]),
      "from riskmin.client import Client\n",
      `model = Client(${python(server)}).model(${python(name)})`,
      `print(model.predict(${instance ? python([instance]) : `Path(${python(PICTURE)})`}))\n`,
    ].join("\n"),
  };
}

function Snippet({ language, text }) {
  async function copy() {
    await navigator.clipboard.writeText(text);
    return html`<small>Copied.</small>`;
  }
  const button = html`<${Form} submit=${copy} about=${text}><button aria-label="Copy ${language}">Copy</button><//>`;
  return html`<div class="title"><h3>${language}</h3>${navigator.clipboard && button}</div>
    <pre tabindex="0" role="group" aria-label=${language}>${text}</pre>`;
}

// `aliases` are the names of those that point to the model.
export function Snippets({ model, sample, aliases }) {
  const [chosen, choose] = useState();
  const choices = [...aliases.map((alias) => [alias, `the alias ${alias}`]), [model.id, "this model's id"]];
  const [name] = choices.find(([value]) => value === chosen) ?? choices[0];
  const instance = !sample && takesPictures(model) ? null : instanceOf(model, sample);
  const notes = [
    name === model.id
      ? "These call the model by its id. Give it an alias if you may want to replace it."
      : `These call the alias ${name}, so they follow it when you move it.`,
    !sample && (instance ? "Fill in a row's values." : `They send the file ${PICTURE}.`),
    key.get() && "Both read the key from RISKMIN_API_KEY.",
  ];
  const onInput = ({ target }) => choose(target.value);
  const field = html`<${Field} label="Call it by" choices=${choices} value=${name} onInput=${onInput} />`;
  const snippets = Object.entries(snippetsFor(name, instance));
  return html`<${Card} title="Call it from a program" note=${notes.filter(Boolean).join(" ")}>
    ${aliases.length > 0 && html`<div class="row">${field}</div>`}
    ${snippets.map(([language, text]) => html`<${Snippet} language=${language} text=${text} />`)}
  <//>`;
}
