// The list of models, and bringing one in.

import { percent, when } from "../core/format.js";
import { Field, Form } from "../core/forms.js";
import { List, Named, useDatasetFilter } from "../core/list.js";
import { Badge, Card, Title, withInterval } from "../core/parts.js";
import { upload } from "../core/transfers.js";
import { go, html } from "../core/view.js";
import { aimOf } from "./asked_for.js";

const HEADER = ["Model", "Error rate", "Error rate of guessing", "AUC", "Made"];

function cells(model) {
  const held = model.validation;
  const aim = aimOf(model);
  const badges = [
    !model.converged && html`<${Badge} tone="caution">stopped short<//>`,
    model.imported_from && html`<${Badge}>imported<//>`,
  ];
  return [
    html`<${Named} kind="models" item=${model} />${badges}`,
    held ? [withInterval(held, "error_rate"), aim && html`<small>aims at ${aim} instead</small>`] : "not judged",
    percent(held?.baseline_error_rate),
    withInterval(held, "auc"),
    when(model.created_at),
  ];
}

async function importBundle(values) {
  const id = await upload("models", { file: values.get("file") });
  if (id) go(`models/${id}`);
}

export const ModelsPage = () => html`
  <${Title} about="The figures are from each model's own held-out rows, with 95% intervals. Tick some to compare them.">
    Models
  <//>
  <${Card}>
    <${List} path="models" comparable fixed=${{ brief: true }} filters=${useDatasetFilter()} cells=${cells}
      header=${HEADER} empty=${html`No model yet. <a href="#/datasets">Train one</a>`} />
  <//>
  <${Card} title="Import a model">
    <${Form} submit=${importBundle} blame="file">
      <div class="row">
        <${Field} label="A .riskmin bundle" name="file" type="file" required /><button>Import</button>
      </div>
    <//>
  <//>`;
