// The list of jobs.

import { when } from "../core/format.js";
import { List, Named, readWithModels, useDatasetFilter } from "../core/list.js";
import { Card, Title, withInterval } from "../core/parts.js";
import { html } from "../core/view.js";
import { Status } from "./following.js";

const STATUSES = [["", "all"], "queued", "running", "succeeded", "failed", "cancelled"];

const cells = (job) => [
  html`<${Named} kind="jobs" item=${job} />`,
  html`<${Status} job=${job} />`,
  job.model_id && !job.model ? "model deleted" : withInterval(job.model?.validation, "error_rate"),
  when(job.created_at),
];

export const JobsPage = () => html`
  <${Title} about="Each job trains one model. Tick several to compare them.">Jobs<//>
  <${Card}>
    <${List} path="jobs" comparable header=${["Job", "Status", "Held-out error", "Submitted"]} cells=${cells}
      read=${readWithModels} filters=${{ status: { label: "Status", choices: STATUSES }, ...useDatasetFilter() }}
      empty=${html`No job yet. <a href="#/datasets">Train one</a>`} />
  <//>`;
