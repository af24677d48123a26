// The first page: uploading, and the stored datasets.

import { call } from "../core/api.js";
import { count, when } from "../core/format.js";
import { Action } from "../core/forms.js";
import { List } from "../core/list.js";
import { Card, Title } from "../core/parts.js";
import { go, html } from "../core/view.js";
import { Uploader } from "./uploader.js";

async function trainExample() {
  const job = await call("train", { json: { dataset_id: "example", target: "diagnosis" } });
  go(`jobs/${job.id}`);
}

const cells = ({ id, name, rows, width, created_at: made }) => [
  html`<a href="#/datasets/${id}">${name}</a>`,
  count(rows),
  count(width),
  when(made),
];

export const DatasetsPage = () => html`
  <${Title} about="Upload a file, say which column to predict, and get a model that you can check."
    actions=${html`<${Action} act=${trainExample}>Train on the example<//>`}>Train a classifier<//>
  <${Card}><${Uploader} /><//>
  <${Card} title="Datasets">
    <${List} path="datasets" fixed=${{ brief: true }} header=${["Name", "Rows", "Columns", "Uploaded"]}
      cells=${cells} empty="Nothing is uploaded yet." />
  <//>`;
