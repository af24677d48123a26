// Jobs, and their curves as they run.

import { call, follow } from "./api.js";
import { chart, COLOURS } from "./charts.js";
import { faint, failure, figures, fill, form, go, h, link, number, pair, percent, row, section, status, when } from "./dom.js";
import { describe, list } from "./lists.js";

const STAGES = {
  compile: "Compiling the solvers. This happens once.",
  path: "Choosing λ on held-out rows.",
  validation: "Validating.",
  search: "Searching for the λ that meets the constraint.",
  support: "Finding the support vectors.",
  fit: "Fitting.",
};

export async function jobsPage() {
  const cells = (job) => [
    h("input", { type: "checkbox", name: "id", value: job.id, "aria-label": `Compare ${describe(job.spec)}` }),
    link(`jobs/${job.id}`, describe(job.spec)),
    status(job.status),
    number(job.progress?.epsilon_reached),
    when(job.created_at),
  ];
  const jobs = await list("jobs", ["", "Job", "Status", "ε", "Started"], cells, ["No job yet. ", link("datasets", "Train one")]);
  const compare = () => {
    const ids = [...jobs.querySelectorAll(":checked")].map((box) => box.value);
    if (!ids.length || ids.length > COLOURS.length) throw new Error(`Tick from 1 to ${COLOURS.length} jobs.`);
    go(`jobs/${ids}`);
  };
  const button = jobs.querySelector("table") && form(compare, row(h("button", {}, "Compare on one plot")));
  return [h("h1", {}, "Jobs"), section(null, jobs, button)];
}

export async function jobPage(signal, ids) {
  const jobs = await Promise.all(ids.split(",").slice(0, COLOURS.length).map((id) => call(`jobs/${id}`)));
  const histories = jobs.map(() => []);
  const curves = plots(jobs, signal);
  const cards = jobs.map((job, index) => {
    const [history, state, latest] = [histories[index], h("div", { "aria-live": "polite" }), h("div")];
    const cancel = form(async () => void (await call(`jobs/${job.id}/cancel`, { method: "POST" })), h("button", {}, "Cancel"));
    const stage = faint("Waiting for a worker.");
    fill(state, row(stage, cancel));

    function progress(event) {
      stage.textContent = STAGES[event.stage] ?? event.stage;
      if (event.objective == null) return;
      // The plots show the fit in hand. A new one, or a new attempt, starts them again.
      const last = history.at(-1);
      if (last && (last.stage !== event.stage || event.iteration < last.iteration)) history.length = 0;
      history.push(event);
      const { objective, duality_gap: gap, epsilon_reached: reached, error_rate: wrong, seconds } = event;
      const proof = gap != null && { "duality gap": number(gap), "ε": number(reached) };
      fill(latest, figures({ objective: number(objective, 6), ...proof, "training error": percent(wrong), seconds: number(seconds) }));
      curves.draw(histories);
    }
    function end({ status: name, model_id: model, error }) {
      fill(state, h("p", {}, status(name), " ", model && link(`models/${model}`, "Open the model")), error && failure(error.message));
    }
    follow(job.id, progress, signal).then(end, (error) => fill(state, failure(error.message)));
    return section(jobs.length > 1 && `${index + 1}. ${describe(job.spec)}`, state, latest);
  });
  return [h("h1", {}, jobs.length > 1 ? "Comparison" : describe(jobs[0].spec)), pair(cards), curves.element];
}

function plots(jobs, signal) {
  const alone = jobs.length === 1;
  const certified = jobs.some(({ spec }) => ["linear", "kernel"].includes(spec.model));
  const named = (name, index) => (alone ? name : `${index + 1}. ${name}`);
  const bounds = jobs.flatMap((_, index) => [
    { label: named("objective", index), colour: COLOURS[index] },
    ...(certified ? [{ label: named("dual bound", index), colour: COLOURS[alone ? 1 : index], dashed: !alone }] : []),
  ]);
  const x = "seconds of this fit";
  const second = certified ? "ε" : "error rate";
  const target = certified && typeof jobs[0].spec.epsilon === "number" ? [jobs[0].spec.epsilon] : [];
  const targets = target.map(() => ({ label: "target", colour: "#5a6675", dashed: true }));
  const left = chart({ x, y: "objective", labels: bounds, signal });
  const labels = [...jobs.map((_, index) => ({ label: named(second, index) })), ...targets];
  const right = chart({ x, y: second, logY: certified, labels, signal });

  const line = (history, figure) => history.map((event) => [event.seconds - history[0].seconds, figure(event)]);
  const bound = (event) => (event.duality_gap == null ? null : event.objective - event.duality_gap);
  let frame;
  function draw(histories) {
    const measures = certified ? [(event) => event.objective, bound] : [(event) => event.objective];
    left.draw(histories.flatMap((history) => measures.map((figure) => line(history, figure))));
    const lines = histories.map((history) => line(history, (event) => (certified ? event.epsilon_reached : event.error_rate)));
    const end = Math.max(0, ...lines.flat().map(([seconds]) => seconds));
    right.draw([...lines, ...target.map((level) => [[0, level], [end, level]])]);
  }
  return {
    element: pair(
      section(certified ? "The optimum lies between these lines" : "Objective", left),
      section(certified ? "Relative gap, against its target" : "Error rate", right),
    ),
    draw: (histories) => (cancelAnimationFrame(frame), (frame = requestAnimationFrame(() => draw(histories)))),
  };
}
