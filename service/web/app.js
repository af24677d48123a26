// Which page the address shows.

import { key } from "./api.js";
import { datasetPage, datasetsPage } from "./datasets.js";
import { faint, failure, field, fill, form, h, link, row, section } from "./dom.js";
import { jobPage, jobsPage } from "./jobs.js";
import { modelPage, modelsPage } from "./models.js";

const PAGES = { datasets: [datasetsPage, datasetPage], jobs: [jobsPage, jobPage], models: [modelsPage, modelPage] };
const main = document.querySelector("main");
let leaving;

async function show() {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const [, name, id] = location.hash.match(/^#\/(datasets|jobs|models)(?:\/(\w[\w.,-]*))?$/) ?? [, "datasets"];
  for (const each of document.querySelectorAll("nav a")) {
    each.ariaCurrent = each.hash === `#/${name}` ? "page" : null;
  }
  fill(main, faint("Loading…"));
  let content;
  try {
    content = await PAGES[name][id ? 1 : 0](signal, id);
  } catch (error) {
    const needsKey = error.status === 401 || (error.status === 403 && key.get());
    content = needsKey ? keyPrompt(error) : section(null, failure(error.message), ways(name, id));
  }
  if (signal.aborted) return;
  fill(main, content);
  document.title = `${main.querySelector("h1")?.textContent ?? name} · riskmin`;
  (main.querySelector("[type=password]") ?? main).focus({ preventScroll: true });
}

const ways = (name, id) => row(h("button", { onclick: show }, "Try again"), id && link(name, `Back to the ${name}`));

function keyPrompt(error) {
  const input = h("input", { name: "key", type: "password", required: true, pattern: "[ -~]+" });
  const submit = (values) => void (key.set(values.get("key").trim()), show());
  const controls = row(field("API key", input), h("button", { className: "main" }, "Continue"));
  return section("This server needs a key", key.get() && failure(error.message), form(submit, controls));
}

addEventListener("hashchange", show);
show();
