// The list of models, and bringing one in.

import { percent, range, score, when } from "../core/format.js";
import { Field, Form } from "../core/forms.js";
import { List, Named, useDatasetFilter } from "../core/list.js";
import { Badge, Card, Title } from "../core/parts.js";
import { upload } from "../core/transfers.js";
import { go, html } from "../core/view.js";

const HEADER = ["Model", "Held-out error", "Error of guessing", "Held-out AUC", "Made"];

const withRange = (show, value, interval) =>
  html`${show(value)}${interval && html`<small>${range(interval, show)}</small>`}`;

function cells(model) {
  const held = model.validation;
  const badges = [
    !model.converged && html`<${Badge} tone="caution">stopped short<//>`,
    model.imported_from && html`<${Badge}>imported<//>`,
  ];
  return [
    html`<${Named} kind="models" item=${model} />${badges}`,
    held ? withRange(percent, held.error_rate, held.error_interval) : "not judged",
    percent(held?.baseline_error_rate),
    withRange(score, held?.auc, held?.auc_interval),
    when(model.created_at),
  ];
}

async function importBundle(values) {
  const id = await upload("models", { file: values.get("file") });
  if (id) go(`models/${id}`);
}

export const ModelsPage = () => html`
  <${Title} about="Each has the figures of its own held-out rows, with 95% intervals. Tick some to compare them.">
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
