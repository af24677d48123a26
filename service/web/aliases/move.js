// Pointing an alias to a model.

import { call } from "../core/api.js";
import { shortId } from "../core/format.js";
import { Prose, Warnings } from "../core/parts.js";
import { html } from "../core/view.js";

export const Moved = ({ alias: { model_id: id, warnings } }) => html`
  <p>The alias was moved to model ${shortId(id)}.</p>
  <${Warnings} list=${warnings} />`;

// For a Form's `submit`, which passes on the value of its `button`, and returns what this gives. If the model would
// misread the callers, that is the reasons, with a second button that moves the alias all the same.
export async function moveAlias(name, modelId, button) {
  const json = { model_id: modelId, require_compatible: button !== "anyway" };
  try {
    return html`<${Moved} alias=${await call(`aliases/${encodeURIComponent(name)}`, { method: "PUT", json })} />`;
  } catch (error) {
    if (error.code !== "incompatible_model") throw error;
    return html`<div class="warning">
      <p><b>Not moved: programs that call ${name} could fail, or get answers that they misread.</b></p>
      <p><${Prose} text=${error.message} /></p>
      <div class="row"><button value="anyway">Move it all the same</button></div>
    </div>`;
  }
}
