// The candidates of a job that tries several.

import { number, percent } from "../core/format.js";
import { Card, Prose, Table } from "../core/parts.js";
import { html } from "../core/view.js";
import { isUnfinished } from "./following.js";

// `all` is 0 if the job has no candidates, or is from a release that did not count them.
export function tally(events) {
  const ended = events.filter(({ stage }) => stage === "tried" || stage === "dropped");
  const all = events.findLast(({ candidates }) => candidates)?.candidates ?? 0;
  return {
    all,
    judged: ended.filter(({ error_rate: wrong }) => wrong != null),
    dropped: ended.filter(({ error_rate: wrong }) => wrong == null),
    left: all - ended.length,
  };
}

function Dropped({ events }) {
  const byReason = Map.groupBy(events, ({ reason }) => reason ?? "It gave no held-out figures.");
  const item = ([reason, own]) =>
    html`<li>${own.map(({ candidate }) => candidate).join("; ")}<small><${Prose} text=${reason} /></small></li>`;
  return html`<h3>Dropped, and why</h3><ul class="remarked">${[...byReason].map(item)}</ul>`;
}

export function Candidates({ job }) {
  const { all, judged, dropped, left } = tally(job.events);
  if (!all && !judged.length && !dropped.length) return null;
  const counts = [`${judged.length} judged`, `${dropped.length} dropped`];
  if (left > 0) counts.push(`${left} ${isUnfinished(job) ? "still to be tried or dropped" : "not reached"}`);
  const rows = judged.map(({ candidate, risk, error_rate: wrong }) => [candidate, number(risk, 4), percent(wrong)]);
  const header = ["Candidate", "Held-out log loss", "Held-out error"];
  return html`<${Card} title="Candidates" note="${all > 0 ? `${all} in all: ` : ""}${counts.join(", ")}.">
    ${rows.length > 0 && html`<${Table} label="Candidates that were judged" header=${header} rows=${rows} />`}
    ${dropped.length > 0 && html`<${Dropped} events=${dropped} />`}
  <//>`;
}
