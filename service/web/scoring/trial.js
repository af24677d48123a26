// Trying a model on one row or picture.

import { allItems, call, useLoad } from "../core/api.js";
import { Field, Form } from "../core/forms.js";
import { Card, Picture, Some } from "../core/parts.js";
import { html, useState } from "../core/view.js";
import { Answer } from "./answer.js";
import { matrixInstance, pastedRow, tableInstance } from "./rows.js";

const EXAMPLES = { date: "2024-12-31", percent: "12%" };

export function Trial(props) {
  const { model, family } = props;
  async function predict(instance, picture) {
    const request = { model_id: model.id, instances: [instance] };
    const prediction = await call("predict", {
      json: { ...request, top_k: Math.min(model.classes.length, model.tags ? 10 : 5) },
    });
    return html`${picture}<${Answer} model=${model} family=${family} request=${request} prediction=${prediction} />`;
  }
  return html`<${Card}><${model.inputs.length ? TableRow : model.image_shape ? OnePicture : MatrixRow} ...${props} predict=${predict} /><//>`;
}

function TableRow({ model, dataset, sample, predict }) {
  const [values, setValues] = useState(new Map());
  const [pasted, setPasted] = useState({ text: "" });
  const { value: levels } = useLoad(
    async () => new Map((await allItems(`models/${model.id}/levels`)).map((each) => [each.column, each.levels])),
    [model.id],
  );
  const decimal = dataset?.read_as.decimal ?? ".";
  function paste({ target: { value: text } }) {
    try {
      const row = text.trim() ? pastedRow(text, model, dataset) : new Map();
      const names = [...row.keys()];
      setValues(row);
      setPasted({
        text,
        reading: names.length
          ? `Read as ${names.slice(0, 12).join(", ")}${names.length > 12 ? " and so on" : ""}. Check the fields below.`
          : null,
      });
    } catch ({ message }) {
      setPasted({ text, message });
    }
  }
  function edit(next) {
    setValues(next);
    setPasted({ text: "" });
  }
  const spelt = (value) =>
    typeof value === "number"
      ? String(value).replace(".", decimal)
      : Array.isArray(value)
        ? JSON.stringify(value)
        : String(value ?? "");
  const control = ({
    name,
    type,
    format,
    length,
  }) => html`<${Field} key=${name} label=${name} name=${name} offers=${levels?.get(name)} autocomplete="off"
    wide=${type === "text" || type === "vector"} as=${type === "text" ? "textarea" : "input"} placeholder=${length ? `[${length} numbers]` : EXAMPLES[format]}
    value=${spelt(values.get(name))} onInput=${({ target }) => edit(new Map(values).set(name, target.value))} />`;
  function submit() {
    if (pasted.message) throw new Error(`(pasted): ${pasted.message}`);
    return predict(tableInstance(values, model, dataset));
  }
  return html`<${Form} submit=${submit} about=${values}>
    <${Field} label="Paste a row, or fill in the fields" name="(pasted)" as="textarea" rows="1" value=${pasted.text} onInput=${paste}
      hint=${pasted.message ?? pasted.reading ?? `An empty field is a missing value.${decimal === "," ? " Write decimals with a comma, as the training file does." : ""}`} />
    <${Some} items=${model.inputs} size=${40} noun="inputs">${(some) => html`<div class="fields">${some.map(control)}</div>`}<//>
    <div class="row">
      <button class="main">Predict</button>
      ${sample && html`<button type="button" onClick=${() => edit(new Map(Object.entries(sample)))}>Fill in the first training row</button>`}
    </div>
  <//>`;
}

const MatrixRow = ({
  predict,
}) => html`<${Form} submit=${(values) => predict(matrixInstance(values.get("row")))} blame="row">
  <${Field} label="One row" name="row" required hint="All its numbers, such as \`0.5, 1, 0\`, or pairs of an index from 0 and a value, such as \`3:0.5 17:1\`." />
  <div class="row"><button class="main">Predict</button></div>
<//>`;

function OnePicture({ predict }) {
  async function submit(values) {
    const file = values.get("picture");
    const image = await new Promise((resolve, reject) => {
      const onerror = () => reject(new Error("picture: the file has changed or moved. Choose it again."));
      Object.assign(new FileReader(), { onload: ({ target }) => resolve(target.result), onerror }).readAsDataURL(file);
    });
    async function paint(canvas) {
      const bitmap = await createImageBitmap(file, { resizeWidth: 256 });
      Object.assign(canvas, { width: bitmap.width, height: bitmap.height }).getContext("2d").drawImage(bitmap, 0, 0);
    }
    return predict(
      { image: image.split(",")[1] },
      html`<${Picture} label=${file.name} paint=${paint} inputs=${[file]} />`,
    );
  }
  return html`<${Form} submit=${submit} blame="picture">
    <div class="row"><${Field} label="A PNG or JPEG picture" name="picture" type="file" accept=".png,.jpg,.jpeg,.webp,.avif,.gif,.bmp" required /><button class="main">Predict</button></div>
  <//>`;
}
