// The list of jobs.

import { MOST_COMPARED } from "../comparison/page.js";
import { found, withModels } from "../core/api.js";
import { percent, when } from "../core/format.js";
import { Form } from "../core/forms.js";
import { List, Named, useDatasetFilter } from "../core/list.js";
import { Card, Title } from "../core/parts.js";
import { go, html, useKept } from "../core/view.js";
import { Status } from "./following.js";

const STATUSES = [["", "all"], "queued", "running", "succeeded", "failed", "cancelled"];

export function JobsPage() {
  const [ticked, setTicked] = useKept("jobs to compare", []);
  const tick = (id) => setTicked(ticked.includes(id) ? ticked.filter((each) => each !== id) : [...ticked, id]);
  const cells = (job) => [
    html`<div class="ticked">
      <input type="checkbox" value=${job.id} aria-label="Compare ${job.id}" checked=${ticked.includes(job.id)} onInput=${() => tick(job.id)} />
      <div><${Named} kind="jobs" item=${job} /></div>
    </div>`,
    html`<${Status} job=${job} />`,
    percent(job.model?.validation?.error_rate),
    when(job.created_at),
  ];
  async function compare() {
    const stored = await found("jobs", ticked.slice(0, 100)); // one may have been deleted since
    const ids = ticked.filter((id) => stored.some((job) => job.id === id));
    if (ids.length < 2 || ids.length > MOST_COMPARED) throw new Error(`Tick from 2 to ${MOST_COMPARED} jobs.`);
    go(`compare/${ids}`);
    setTicked([]);
  }
  return html`
    <${Title}>Jobs<//>
    <${Card}>
      <${List} path="jobs" header=${["Job", "Status", "Held-out error", "Started"]} cells=${cells} complete=${withModels}
        filters=${{ status: { label: "Status", choices: STATUSES }, ...useDatasetFilter() }} empty=${html`No job yet. <a href="#/datasets">Train one</a>`}>
        <${Form} submit=${compare} about=${ticked}><button>Compare ${ticked.length || "the"} ticked</button><//>
      <//>
    <//>`;
}
