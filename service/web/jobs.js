// The list of jobs, and one or several as they run.

import { call, follow } from "./api.js";
import { curves } from "./curves.js";
import { faint, failure, figures, fill, form, go, h, link, number, pair, percent, row, section, status, table, when } from "./dom.js";
import { capabilities, errorName } from "./families.js";
import { describe, list } from "./lists.js";

const STAGES = {
  compile: "Compiling the solvers. This happens once.",
  prepare: "Preparing the features.",
  path: "Choosing λ on held-out rows.",
  validation: "Validating.",
  search: "Searching for the λ that meets the constraint.",
  support: "Finding the support vectors.",
  tried: "Comparing.",
  fit: "Fitting.",
};

const MOST_COMPARED = 5; // each holds a connection; a browser allows six, and Cancel needs one

export async function jobsPage(signal) {
  const unfinished = new Map();
  function cells(job) {
    const [state, reached] = [h("span"), h("span")];
    function show({ status: name, progress, finished_at: finished }) {
      fill(state, status(name));
      fill(reached, number(progress?.epsilon_reached));
      finished ? unfinished.delete(job.id) : unfinished.set(job.id, show);
    }
    show(job);
    const box = h("input", { type: "checkbox", value: job.id, "aria-label": `Compare ${describe(job.spec)}` });
    return [box, link(`jobs/${job.id}`, describe(job.spec)), state, reached, when(job.created_at)];
  }
  async function refresh() {
    // If the server is away, the next look makes up for it.
    const page = unfinished.size && (await call("jobs", { signal }).catch(() => null));
    for (const job of page?.items ?? []) unfinished.get(job.id)?.(job);
    if (!signal.aborted) setTimeout(refresh, 1000);
  }
  refresh();
  const jobs = await list("jobs", ["", "Job", "Status", "ε", "Started"], cells, ["No job yet. ", link("datasets", "Train one")]);
  const compare = () => {
    const ids = [...jobs.querySelectorAll(":checked")].map((box) => box.value);
    if (!ids.length || ids.length > MOST_COMPARED) throw new Error(`Tick from 1 to ${MOST_COMPARED} jobs.`);
    go(`jobs/${ids}`);
  };
  const button = jobs.querySelector("table") && form(compare, row(h("button", {}, "Compare on one plot")));
  return [h("h1", {}, "Jobs"), section(null, button, jobs)];
}

export async function jobPage(signal, ids) {
  const jobs = await Promise.all(ids.split(",").slice(0, MOST_COMPARED).map((id) => call(`jobs/${id}`)));
  const { familyOf } = await capabilities();
  const plots = curves(jobs, jobs.some(({ spec }) => familyOf(spec).certified), signal);
  const cards = jobs.map((job, index) => {
    const family = familyOf(job.spec);
    const [state, latest, results] = [h("div", { "aria-live": "polite" }), h("div"), h("div")];
    const tried = new Map();
    const cancel = form(async () => void (await call(`jobs/${job.id}/cancel`, { method: "POST" })), h("button", {}, "Cancel"));
    const stage = faint("Waiting for a worker.");
    fill(state, row(stage, cancel));

    function progress(event) {
      stage.textContent = STAGES[event.stage] ?? event.stage;
      if (event.candidate) stage.append(` ${event.candidate}; ${event.done} of ${event.total} fits are done.`);
      if (event.stage === "tried") {
        tried.set(event.candidate, [event.candidate, number(event.risk, 4), percent(event.error_rate)]);
        fill(results, table(["Tried", "Held-out log loss", "Error"], [...tried.values()]));
      }
      if (event.objective == null) return;
      if (!family.compares) plots.add(index, event);
      const { objective, duality_gap: gap, epsilon_reached: reached, error_rate: wrong, seconds } = event;
      const proof = gap != null && { "duality gap": number(gap), "ε": number(reached) };
      fill(latest, figures({ objective: number(objective, 6), ...proof, [errorName(family)]: percent(wrong), seconds: number(seconds) }));
    }
    function end({ status: name, model_id: model, error }) {
      fill(state, h("p", {}, status(name), " ", model && link(`models/${model}`, "Open the model")), error && failure(error.message));
      if (model && family.progress_note) state.append(faint(family.progress_note));
    }
    follow(job.id, progress, signal).then(end, (error) => fill(state, failure(error.message)));
    return section(jobs.length > 1 && `${index + 1}. ${describe(job.spec)}`, state, latest, results);
  });
  return [h("h1", {}, jobs.length > 1 ? "Comparison" : describe(jobs[0].spec)), pair(cards), plots.elements];
}
