// One job, as it runs and when it has ended.

import { call, contact, remove, serverNow, useLoad } from "../core/api.js";
import { duration, number, percent, recipe, shortId, title } from "../core/format.js";
import { Action, Delete } from "../core/forms.js";
import { Card, Failure, Figures, Loaded, Title, withInterval } from "../core/parts.js";
import { go, html, useStore } from "../core/view.js";
import { StoppedShort } from "../models/verdict.js";
import { familyOf, trainAgain } from "../training/spec.js";
import { Activity } from "./activity.js";
import { Candidates } from "./candidates.js";
import { isUnfinished, useJob } from "./following.js";
import { historyOf, Plots } from "./plots.js";
import { RetrainingOutcome } from "./retraining.js";

// The solver's figures. It knows nothing of a threshold, costs or a guarantee, so then its error is not the model's.
function fitFigures(job, family) {
  const { threshold, costs, guarantee } = job.spec;
  const hasRule = (threshold ?? costs ?? guarantee ?? job.model?.threshold) != null;
  const latest = isUnfinished(job) ? job.events.findLast(({ objective }) => objective != null) : historyOf(job).at(-1);
  if (!latest || family.compares) return {};
  return {
    "training error": !family.out_of_bag && !hasRule && percent(latest.error_rate),
    [family.out_of_bag ? "out-of-bag risk" : "training risk"]: number(latest.risk, 4),
    objective: latest.objective !== latest.risk && number(latest.objective, 6),
    "duality gap": number(latest.duality_gap),
    [latest.duality_gap == null ? "ε (not proved)" : "ε"]: number(latest.epsilon_reached),
  };
}

function figures(job, family, inTouch) {
  const end = job.finished_at ? Date.parse(job.finished_at) : serverNow();
  const isTimed = job.started_at && (inTouch || job.finished_at);
  return {
    time: isTimed && duration(Math.max(end - Date.parse(job.started_at), 0) / 1000),
    "held-out error": withInterval(job.model?.validation, "error_rate"),
    ...fitFigures(job, family),
  };
}

function Now({ job, family }) {
  const inTouch = useStore(contact);
  return html`<${Card}>
    <${Activity} job=${job}>
      ${job.model && html`<a class="button main" href="#/models/${job.model_id}">Open the model</a>`}
      ${job.model_id && !job.model && "Its model has been deleted."}
    <//>
    ${job.error && html`<${Failure} message=${job.error.message} />`}
    ${job.model && html`<${StoppedShort} model=${job.model} />`}
    ${
      job.wasRestarted &&
      html`<p class="warning"><b>This job was interrupted, and started again.</b> Its worker was stopped or lost.
        The time and the curves count from the new start.</p>`
    }
    <${Figures} values=${figures(job, family, inTouch)} />
  <//>`;
}

const Retraining = ({ job }) => html`<${Card} title="Retraining">
  ${
    job.status === "succeeded"
      ? html`<${RetrainingOutcome} job=${job} />`
      : html`<p>This job is for the alias ${job.alias}, and has not moved it.</p>`
  }
  <p><a href="#/aliases/${job.alias}/retraining">Go to the alias's retraining</a></p>
<//>`;

function Actions({ job, capabilities }) {
  const inTouch = useStore(contact); // as a key, it clears "no answer" when the server is back
  const cancel = () => call(`jobs/${job.id}/cancel`, { method: "POST" });
  async function discard() {
    await remove(`jobs/${job.id}`);
    go("jobs");
  }
  return html`
    <button onClick=${() => trainAgain(job.spec, capabilities)}>Train again with changes</button>
    ${
      isUnfinished(job)
        ? html`<${Action} key=${inTouch} act=${cancel}>Cancel<//>`
        : html`<${Delete} noun="job" consequence=${job.model ? "Its model stays." : ""} act=${discard} />`
    }`;
}

function Job({ job, capabilities }) {
  const family = familyOf(capabilities, job.spec.model);
  const actions = html`<${Actions} job=${job} capabilities=${capabilities} />`;
  return html`
    <${Title} about="Job ${shortId(job.id)} · ${recipe(job)}" actions=${actions}>${title(job)}<//>
    <${Now} job=${job} family=${family} />
    ${job.alias && html`<${Retraining} job=${job} />`}
    <${Candidates} job=${job} />
    ${!family.compares && html`<${Plots} jobs=${[job]} family=${family} />`}`;
}

export function JobPage({ id }) {
  const [known, state] = [useLoad(() => call("capabilities"), []), useJob(id)];
  const page = (capabilities) =>
    html`<${Loaded} state=${state}>${(job) => html`<${Job} job=${job} capabilities=${capabilities} />`}<//>`;
  return html`<${Loaded} state=${known}>${page}<//>`;
}
