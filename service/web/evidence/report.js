// The page for a reviewer, which the server writes.

import { call, download, key, query } from "../core/api.js";
import { shortId } from "../core/format.js";
import { Check, Form } from "../core/forms.js";
import { Card } from "../core/parts.js";
import { html, useKept } from "../core/view.js";
import { SubgroupColumn } from "./examined.js";

const NOTE =
  "One printable page for a reviewer: the data, the figures, the effects and how to train it again. " +
  "It quotes your data, so read it before you share it.";
const UNKNOWN_LABELS =
  "The report needs labels that are spelt as in training, and some of this dataset's are not. " +
  "Mend them in the file, or leave the dataset out.";

export function Report({ model, examined }) {
  const { dataset, isChosen, columns, by } = examined;
  const [ticked, tick] = useKept(`report for ${model.id}`, null);
  const isIncluded = Boolean(dataset) && (ticked ?? isChosen);
  const about = isIncluded ? { dataset_id: dataset.id, by: by || undefined } : {};
  const path = query(`models/${model.id}/report`, about);

  async function save() {
    const name = `report-${shortId(model.id)}.html`;
    await download(path, name);
    return html`<p>The report is in your downloads, as ${name}.</p>`;
  }

  // The dataset is tried first, so that a refusal shows here and not as JSON in the new tab.
  async function open() {
    if (isIncluded) await call(`models/${model.id}/evaluate`, { json: about });
    if (window.open(path)) return null;
    return html`<p>The browser blocked the new tab. <a href=${path} target="_blank">Go to the report</a></p>`;
  }

  async function submit(_values, button) {
    try {
      return await (button === "open" ? open() : save());
    } catch (error) {
      throw error.code === "unknown_label" ? new Error(UNKNOWN_LABELS) : error;
    }
  }

  // A new tab cannot send the key, and this page's policy would strip a fetched copy of its styles and pictures.
  return html`<${Card} title="The report" note=${NOTE}>
    <${Form} submit=${submit} about=${path}>
      ${
        dataset &&
        html`<${Check} label="Include its figures on ${dataset.name}" checked=${isIncluded}
          onInput=${({ target }) => tick(target.checked)} />`
      }
      <div class="row">
        ${
          isIncluded &&
          columns.length > 0 &&
          html`<${SubgroupColumn} examined=${examined} label="With subgroups by" none="no column" />`
        }
        ${!key.get() && html`<button value="open">Open the report</button>`}
        <button value="save">Save the report</button>
      </div>
    <//>
  <//>`;
}
