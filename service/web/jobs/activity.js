// What a job is doing now.

import { contact } from "../core/api.js";
import { count, number } from "../core/format.js";
import { html, useStore } from "../core/view.js";
import { tally } from "./candidates.js";
import { isUnfinished, Status } from "./following.js";

const STAGES = {
  compile: "Compiling the solvers. This happens once.",
  prepare: "Preparing the features.",
  encode: "Encoding the rows.",
  path: "Choosing λ on held-out rows.",
  validation: "Judging on held-out rows.",
  search: "Searching for the λ that meets the limit.",
  support: "Finding the support vectors.",
  tried: "Comparing candidates.",
  dropped: "Comparing candidates.",
  fit: "Fitting.",
};

function doing({ status, progress }) {
  if (status === "queued") return progress ? "It was interrupted, and waits to start again." : "Waiting for a worker.";
  if (!progress) return "Starting.";
  const { stage, candidate, done, total, fold, folds, at_lambda: lambda, lambdas_left: left } = progress;
  const parts = [
    STAGES[lambda == null ? stage : "path"],
    lambda != null && `λ is ${number(lambda)}, and up to ${left} more follow.`,
    fold && `Fold ${fold} of ${folds}.`,
    stage === "encode" && total && `${count(done)} of ${count(total)} are done.`,
    candidate && !["tried", "dropped"].includes(stage) && `Candidate: ${candidate}.`,
  ];
  return parts.filter(Boolean).join(" ");
}

function Bar({ job: { progress, events } }) {
  if (progress?.stage === "encode" && progress.total)
    return html`<progress aria-label="Rows encoded" value=${progress.done} max=${progress.total} />`;
  const { all, left } = tally(events);
  return all > 0 && html`<progress aria-label="Candidates tried or dropped" value=${all - left} max=${all} />`;
}

// The job is that of `useJob`. The children follow its status.
export function Activity({ job, children }) {
  const inTouch = useStore(contact);
  const isLive = isUnfinished(job);
  return html`
    <div class="row">
      <span role="status"><${Status} job=${job} /></span>
      ${isLive && html`<span class="activity">${inTouch ? doing(job) : "The job may have gone on or ended."}</span>`}
      ${children}
    </div>
    ${job.status === "running" && html`<${Bar} job=${job} />`}`;
}
