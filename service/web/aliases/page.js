// One alias: where it points, and the tabs that look after it.

import { poll, remove, useLoad } from "../core/api.js";
import { recipe, shortId, title } from "../core/format.js";
import { Delete } from "../core/forms.js";
import { Loaded, Tabs, Title } from "../core/parts.js";
import { go, html, useState } from "../core/view.js";
import { Health } from "./health.js";
import { History } from "./history.js";
import { Log } from "./log.js";
import { Outcomes } from "./outcomes.js";
import { Retraining } from "./retraining.js";

const TABS = {
  health: ["Health", Health],
  log: ["Log", Log],
  outcomes: ["Outcomes", Outcomes],
  retraining: ["Retraining", Retraining],
  history: ["Move or roll back", History],
};

async function read(name, last) {
  const [alias, moves] = await Promise.all([poll(`aliases/${name}`), poll(`aliases/${name}/history?limit=1`)]);
  // The model is taken from the move, so that a rollback always undoes the one that is shown.
  const [move] = moves.items;
  const model = last?.model.id === move.model_id ? last.model : await poll(`models/${move.model_id}`);
  return { alias, move, model };
}

// A form awaits `refresh` after a change, so that it stays busy until the page shows that change.
function useAlias(name) {
  const [waiting, setWaiting] = useState([]);
  async function load(last) {
    const loaded = await read(name, last);
    for (const resume of waiting) resume();
    return loaded;
  }
  const refresh = () => new Promise((resume) => setWaiting((others) => [...others, resume]));
  return [useLoad(load, [waiting], () => 2000), refresh];
}

export function AliasPage({ id: name, tab }) {
  const [state, refresh] = useAlias(name);
  const shown = Object.hasOwn(TABS, tab) ? tab : "health";
  const tabs = Object.entries(TABS).map(([each, [text]]) => [each, text]);
  async function discard() {
    await remove(`aliases/${name}`);
    go("aliases");
  }
  function page({ alias, move, model }) {
    const link = html`<a href="#/models/${model.id}">${title(model)}</a>`;
    const about = html`Alias for ${link} · ${recipe(model)} · ${shortId(model.id)}`;
    const actions = html`<${Delete} noun="alias" act=${discard}
      consequence="Programs that call it will fail. Its log and its history are erased. Its models stay." />`;
    return html`
      <${Title} about=${about} actions=${actions}>${name}<//>
      <${Tabs} label="Parts of the alias's page" base="aliases/${name}" tabs=${tabs} shown=${shown} />
      <${TABS[shown][1]} name=${name} alias=${alias} move=${move} model=${model} refresh=${refresh} />`;
  }
  return html`<${Loaded} state=${state}>${page}<//>`;
}
