// What the parts of an alias's page call things.

import { counted, number, shortId } from "../core/format.js";
import { Named } from "../core/list.js";
import { Card } from "../core/parts.js";
import { html } from "../core/view.js";

export const NamedModel = ({ id, model }) =>
  model ? html`<${Named} kind="models" item=${model} />` : html`Model ${shortId(id)}<small>deleted</small>`;

// A log that is off still has its rows, until they expire.
export const logOf = (alias) => alias.log ?? alias.stopped_log;
export const inPercent = (share) => number(100 * share, 12);

export function logInBrief({ log }) {
  if (!log) return "off";
  return `${log.share < 1 ? `${inPercent(log.share)}% of rows` : "every row"}, for ${counted(log.days, "day")}`;
}

export const NeedsLog = ({ name, title, children }) => html`<${Card} title=${title}>
  <p>${children}</p>
  <div class="row"><a class="button main" href="#/aliases/${name}/log">Set up the log</a></div>
<//>`;
