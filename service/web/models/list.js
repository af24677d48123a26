// The list of models, and bringing one in.

import { number, percent, when } from "../core/format.js";
import { Field, Form } from "../core/forms.js";
import { List, Named, useDatasetFilter } from "../core/list.js";
import { Badge, Card, Title } from "../core/parts.js";
import { upload } from "../core/transfers.js";
import { go, html } from "../core/view.js";

const cells = (model) => [
  html`<${Named} kind="models" item=${model} />${!model.converged && html`<${Badge} tone="caution">stopped short<//>`}`,
  percent(model.validation?.error_rate),
  percent(model.validation?.baseline_error_rate),
  number(model.metrics.duality_gap),
  when(model.created_at),
];

async function importBundle(values) {
  const id = await upload("models", { file: values.get("file") });
  if (id) go(`models/${id}`);
}

export const ModelsPage = () => html`
  <${Title}>Models<//>
  <${Card}>
    <${List} path="models" fixed=${{ brief: true }} filters=${useDatasetFilter()} cells=${cells}
      header=${["Model", "Held-out error", "Baseline error", "Duality gap", "Made"]} empty=${html`No model yet. <a href="#/datasets">Train one</a>`} />
  <//>
  <${Card} title="Import a model">
    <${Form} submit=${importBundle} blame="file"><div class="row"><${Field} label="A .riskmin bundle" name="file" type="file" required /><button>Import</button></div><//>
  <//>`;
