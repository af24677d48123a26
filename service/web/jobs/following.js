// Following jobs as they run.

import { allItems, contact, poll, useLoad, withModels } from "../core/api.js";
import { Badge } from "../core/parts.js";
import { html, useStore } from "../core/view.js";

export const PAUSE = 400; // milliseconds
const TONES = { succeeded: "good", failed: "bad", running: "busy" };

export const isUnfinished = ({ status }) => status === "queued" || status === "running";

// Adds the `events` since the job last started, and whether it `wasRestarted`. `last` is what this gave before.
export async function withEvents(job, last) {
  let events = last?.events ?? [];
  const seen = events.at(-1)?.seq ?? 0;
  if (job.progress?.seq > seen) events = [...events, ...(await allItems(`jobs/${job.id}/progress`, seen))];
  const start = events.at(-1)?.start;
  return { ...job, events: events.filter((event) => event.start === start), wasRestarted: start > 1 };
}

// The job, with its `events` so far and its `model`.
export function useJob(id) {
  async function load(last) {
    const [job] = await withModels([await withEvents(await poll(`jobs/${id}`), last)]);
    return job;
  }
  return useLoad(load, [id], (job) => isUnfinished(job) && PAUSE);
}

export function Status({ job }) {
  if (!useStore(contact) && isUnfinished(job)) return html`<${Badge} tone="caution">out of touch<//>`;
  if (job.converged === false) return html`<${Badge} tone="caution">stopped short<//>`;
  return html`<${Badge} tone=${TONES[job.status]}>${job.status}<//>`;
}
