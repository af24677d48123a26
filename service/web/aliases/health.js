// How an alias is doing, now and over time.

import { call, found } from "../core/api.js";
import { Field } from "../core/forms.js";
import { usePages } from "../core/list.js";
import { Card, Loaded, Warnings } from "../core/parts.js";
import { html, useKept, useState } from "../core/view.js";
import { LENGTHS, PeriodTable } from "./periods.js";
import { Plots } from "./plots.js";
import { Verdict } from "./verdict.js";
import { logOf, NeedsLog } from "./words.js";

const IDS_AT_ONCE = 100; // the most that a list takes
const NO_HELD_OUT = "A model here has no held-out error to compare with, so its errors cannot raise an alarm.";

// `own` are the periods with only the live model's rows, which must not be blamed for the alarms of another.
async function read(address, liveId) {
  const page = await call(address);
  const ids = [...new Set(page.items.flatMap((period) => period.model_ids))];
  const own = ids.some((id) => id !== liveId) ? await call(`${address}&model_id=${liveId}`) : page;
  const models = new Map();
  while (ids.length) {
    for (const model of await found("models", ids.splice(0, IDS_AT_ONCE), { brief: true })) models.set(model.id, model);
  }
  return { ...page, own: own.items, models };
}

function warningsIn(periods) {
  const all = periods.flatMap(({ evaluation }) => evaluation?.warnings ?? []);
  const messages = all.map(({ code, message }) => (code === "no_held_out_error" ? NO_HELD_OUT : message));
  return [...new Set(messages)].map((message) => ({ message }));
}

function Monitor({ name, model }) {
  const [span, setSpan] = useKept(`period of ${name}`, "day");
  const [version, setVersion] = useState(0);
  const load = (address) => read(address, model.id);
  // The route computes, so it is asked again only on Refresh, or when the alias moves.
  const { state, pager, isBehind, isFirst } = usePages(`aliases/${name}/monitor`, { period: span }, load, version);
  function figures({ items: periods, own, models }) {
    if (!periods.length) {
      return html`<${Card} title="No rows yet">
        <p>Figures appear once a program calls <b>${name}</b>.
          ${" "}<a href="#/models/${model.id}/deploy">See how to call it</a></p>
      <//>`;
    }
    const shown = { periods, span, models };
    const note = "For all models that answered. Errors count only rows with an outcome. Ranges are 95% intervals.";
    return html`
      ${isFirst && html`<${Verdict} name=${name} model=${model} periods=${own} span=${span} />`}
      <${Card} title="Over time" note=${note}>
        <${Warnings} list=${warningsIn(periods)} /><${Plots} ...${shown} /><${PeriodTable} ...${shown} />
      <//>`;
  }
  return html`
    <div class="row monitor-tools">
      <${Field} label="Figures by" name="period" choices=${Object.keys(LENGTHS)} value=${span}
        onInput=${({ target }) => setSpan(target.value)} />
      <button onClick=${() => !isBehind && setVersion(version + 1)}>Refresh</button>
      ${pager}
    </div>
    <${Loaded} state=${isBehind ? {} : state}>${figures}<//>`;
}

export function Health({ name, alias, model }) {
  if (!logOf(alias)) {
    return html`<${NeedsLog} name=${name} title="Its health is not known">
      This alias keeps no log. With one, you can see when new rows drift from the training rows, or errors rise.
    <//>`;
  }
  const link = html`<a href="#/aliases/${name}/log">The log is off</a>`;
  return html`
    ${!alias.log && html`<p class="warning">${link}, so these figures end where it was stopped.</p>`}
    <${Monitor} key=${model.id} name=${name} model=${model} />`;
}
