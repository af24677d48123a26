// Following jobs as they run.

import { allItems, contact, poll, useLoad, withModels } from "../core/api.js";
import { Badge } from "../core/parts.js";
import { html, useStore } from "../core/view.js";

export const isUnfinished = ({ status }) => status === "queued" || status === "running";

async function caughtUp(id, last) {
  if (last && !isUnfinished(last)) return last;
  const [job, events] = [await poll(`jobs/${id}`), last?.events ?? []];
  const seen = events.at(-1)?.seq ?? 0;
  return {
    ...job,
    events: job.progress?.seq > seen ? [...events, ...(await allItems(`jobs/${job.id}/progress`, seen))] : events,
  };
}

// The jobs, each with its `events` so far.
export function useJobs(ids) {
  const load = async (last) => withModels(await Promise.all(ids.map((id, at) => caughtUp(id, last?.[at]))));
  return useLoad(load, [ids.join()], (jobs) => jobs.some(isUnfinished) && 400);
}

export function Status({ job }) {
  if (!useStore(contact) && isUnfinished(job)) return html`<${Badge} tone="caution">out of touch<//>`;
  if (job.model?.converged === false) return html`<${Badge} tone="caution">stopped short<//>`;
  return html`<${Badge} tone=${{ succeeded: "good", failed: "bad", running: "busy" }[job.status]}>${job.status}<//>`;
}
