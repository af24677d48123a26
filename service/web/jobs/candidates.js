// The candidates of a job that tries several.

import { Chart } from "../core/chart.js";
import { duration, METRICS, percent } from "../core/format.js";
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
  return html`<h3>Not judged, and why</h3><ul class="remarked">${[...byReason].map(item)}</ul>`;
}

function BestSoFar({ events }) {
  const measured = events.filter(({ risk }) => risk != null);
  if (measured.length < 2) return null;
  let least = Infinity;
  const points = measured.map(({ seconds, risk }) => {
    least = Math.min(least, risk);
    return [seconds, least];
  });
  const lines = [{ label: "the best candidate so far", points }];
  return html`<div><${Chart} x="seconds" y="held-out log loss" lines=${lines} /></div>`;
}

function Judged({ job: { spec }, events }) {
  const byError = spec.validation?.metric === "error_rate" || events.some(({ risk }) => risk == null);
  const field = byError ? "error_rate" : "risk";
  const rows = events
    .toSorted((one, other) => one[field] - other[field])
    .map((each) => [
      each.candidate,
      METRICS.log_loss.show(each.risk),
      percent(each.error_rate),
      duration(each.seconds),
    ]);
  const header = ["Candidate", "Log loss", "Error rate", "Ready after"];
  const weighted = spec.weight || spec.class_weight ? ", with their weights" : "";
  return html`
    <p class="faint">On held-out rows${weighted}. The lowest ${byError ? "error rate" : "log loss"} is first.</p>
    <div class="pair">
      <${Table} label="Candidates that were judged" header=${header} rows=${rows} />
      <${BestSoFar} events=${events} />
    </div>`;
}

export function Candidates({ job }) {
  const { all, judged, dropped, left } = tally(job.events);
  if (!all && !judged.length && !dropped.length) return null;
  const counts = [`${judged.length} judged`, `${dropped.length} dropped`];
  if (left > 0) counts.push(`${left} ${isUnfinished(job) ? "to go" : "not reached"}`);
  return html`<${Card} title="Candidates">
    <p>${all > 0 && `${all} in all: `}${counts.join(", ")}.</p>
    ${judged.length > 0 && html`<${Judged} job=${job} events=${judged} />`}
    ${dropped.length > 0 && html`<${Dropped} events=${dropped} />`}
  <//>`;
}
