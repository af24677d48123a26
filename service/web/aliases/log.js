// An alias's log: what it keeps, its rows, and a dataset of them.

import { call } from "../core/api.js";
import { counted } from "../core/format.js";
import { Field, Form } from "../core/forms.js";
import { Badge, Card } from "../core/parts.js";
import { upload } from "../core/transfers.js";
import { go, html, useKept } from "../core/view.js";
import { nameFields } from "../core/wording.js";
import { LoggedRows } from "./logged_rows.js";
import { inPercent, logInBrief, logOf } from "./words.js";

const LABELS = { "log.key": "Column of ids", "log.days": "Days to keep a row", "log.share": "Share to keep, in %" };
const DEFAULTS = { key: null, days: 90, share: 1 };
nameFields(LABELS);

// Only what was typed is sent, so that the rest stays as the server has it.
function changesIn({ key, days, share }) {
  const changes = {};
  if (key !== undefined) changes.key = key.trim() ? key : null;
  if (days !== undefined) changes.days = Number(days);
  if (share !== undefined) changes.share = Number(share) / 100;
  if ("days" in changes && !(Number.isInteger(changes.days) && changes.days >= 1))
    throw new Error("log.days: give a whole number, from 1.");
  if ("share" in changes && !(changes.share > 0 && changes.share <= 1))
    throw new Error("log.share: give a number above 0, and up to 100.");
  return changes;
}

function status(alias) {
  if (alias.log) return `It keeps ${logInBrief(alias)}. Only calls to the alias are logged, not calls to a model's id.`;
  if (alias.stopped_log) return "No new rows are kept. Those so far stay until they expire, or you erase them.";
  return "A log keeps each row that is sent to the alias, with its answer. Health and Outcomes need one.";
}

function Settings({ name, alias, model, refresh }) {
  const [typed, setTyped] = useKept(`log settings of ${name}`, {});
  const { key, days, share } = logOf(alias) ?? DEFAULTS;
  const shown = { key: key ?? "", days, share: inPercent(share), ...typed };
  async function submit(_values, button) {
    const log = button !== "off" && changesIn(typed);
    if (logOf(alias) && log.days < days && button !== "shorten") {
      return html`<div class="warning">
        <p>Not saved yet. Rows older than ${counted(log.days, "day")} would be erased. This cannot be undone.</p>
        <div class="row"><button class="danger" value="shorten">Erase them and save</button></div>
      </div>`;
    }
    await call(`aliases/${name}`, { method: "PUT", json: { log } });
    await refresh();
    if (log) setTyped({});
    return html`<p>${log ? "Saved. The log is on." : "The log is off."}</p>`;
  }
  const field = (setting, more) => html`<${Field} name="log.${setting}" label=${LABELS[`log.${setting}`]}
    value=${shown[setting]} onInput=${({ target }) => setTyped({ ...typed, [setting]: target.value })} ...${more} />`;
  const keyHint = "Such as a customer number that is sent with each row. Outcomes are matched by it.";
  const offers = model.inputs.slice(0, 100).map((input) => input.name);
  return html`<${Card} title="What is kept">
    <p><${Badge} tone=${alias.log ? "good" : ""}>${alias.log ? "on" : "off"}<//> ${status(alias)}</p>
    <${Form} submit=${submit}>
      <div class="trio beside">
        ${field("key", { hint: keyHint, offers, placeholder: "none: each row gets a new id", maxlength: 500 })}
        ${field("days", { inputmode: "numeric" })}
        ${field("share", { inputmode: "decimal", hint: "Lower it to keep a busy alias's log small." })}
      </div>
      <div class="row">
        <button class="main">${alias.log ? "Save" : "Turn the log on"}</button>
        ${alias.log && html`<button value="off">Turn it off</button>`}
      </div>
    <//>
  <//>`;
}

function AsDataset({ name }) {
  async function submit(values) {
    try {
      const id = await upload("datasets", { alias: name, name: `log of ${name}`, ...Object.fromEntries(values) });
      if (id) go(`datasets/${id}`);
    } catch (error) {
      throw error.code === "no_rows" ? new Error("The log has no rows in that time.") : error;
    }
  }
  const note = "A copy of its rows, with their outcomes as labels. It stays even if you erase the log.";
  return html`<${Card} title="Make a dataset of the log" note=${note}>
    <${Form} submit=${submit}>
      <div class="row">
        <${Field} label="From this day, in UTC (optional)" name="since" type="date" />
        <${Field} label="Before this day (optional)" name="until" type="date" />
        <button>Make a dataset</button>
      </div>
    <//>
  <//>`;
}

export const Log = (props) => html`
  <${Settings} ...${props} />
  ${logOf(props.alias) && html`<${LoggedRows} ...${props} /><${AsDataset} ...${props} />`}`;
