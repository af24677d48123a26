// Trying a model on one row or picture.

import { call } from "../core/api.js";
import { Field, Form } from "../core/forms.js";
import { Card, Picture } from "../core/parts.js";
import { html, useKept } from "../core/view.js";
import { Answer } from "./answer.js";
import { matrixInstance, matrixText, takesPictures } from "./rows.js";
import { TableRow } from "./table_row.js";

const PICTURES = ".png,.jpg,.jpeg,.webp,.avif,.gif,.bmp";

function formFor(model) {
  if (model.inputs.length > 0) return TableRow;
  return takesPictures(model) ? OnePicture : MatrixRow;
}

export function Trial(props) {
  const { model, family } = props;
  async function predict(instance) {
    const request = { model_id: model.id, instances: [instance] };
    const json = { ...request, top_k: Math.min(model.classes.length, model.tags ? 10 : 5) };
    try {
      const prediction = await call("predict", { json });
      return html`<${Answer} model=${model} family=${family} request=${request} prediction=${prediction} />`;
    } catch (error) {
      error.message = error.message.replace(/^instances\[0\][,:] /, "").replace(/^instances\[0\]/, "This row");
      throw error;
    }
  }
  return html`<${Card}><${formFor(model)} ...${props} predict=${predict} /><//>`;
}

function MatrixRow({ model, sample, predict }) {
  const [text, setText] = useKept(`row for ${model.id}`, "");
  const fill = () => setText(matrixText(sample));
  const hint = "All its numbers, such as `0.5, 1, 0`, or pairs of an index from 0 and a value, such as `3:0.5 17:1`.";
  return html`<${Form} submit=${() => predict(matrixInstance(text))} about=${text} blame="row">
    <${Field} label="One row" name="row" required hint=${hint} value=${text}
      onInput=${({ target }) => setText(target.value)} />
    <div class="row">
      <button class="main">Predict</button>
      ${sample?.indices && html`<button type="button" onClick=${fill}>Fill in the first training row</button>`}
    </div>
  <//>`;
}

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error("picture: the file has changed or moved. Choose it again."));
    reader.readAsDataURL(file);
  });
}

function Preview({ name, bitmap }) {
  function paint(canvas) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
  }
  return html`<${Picture} label=${name} paint=${paint} inputs=${[bitmap]} />`;
}

function OnePicture({ predict }) {
  async function submit(values) {
    const file = values.get("picture");
    const answer = await predict({ image: await inBase64(file) });
    // The server reads more kinds of picture than a browser does.
    const bitmap = await createImageBitmap(file, { resizeWidth: 256 }).catch(() => null);
    return html`${bitmap && html`<${Preview} name=${file.name} bitmap=${bitmap} />`}${answer}`;
  }
  return html`<${Form} submit=${submit} blame="picture">
    <${Field} label="A picture" name="picture" type="file" accept=${PICTURES} required />
    <div class="row"><button class="main">Predict</button></div>
  <//>`;
}
