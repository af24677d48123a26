// The tab "How good it is": the verdict first, and then its grounds.

import { html } from "../core/view.js";
import { Choice, Training } from "./choice.js";
import { Confusion } from "./confusion.js";
import { Curves } from "./curves.js";
import { Guaranteed, HeldOut } from "./trust.js";
import { heldOutLead, Verdict } from "./verdict.js";
import { WhatMatters } from "./what_matters.js";

export function Summary({ model, family, dataset, again }) {
  const needsThreshold = heldOutLead(model)?.needsThreshold;
  const curves = model.validation && html`<${Curves} model=${model} again=${again} suggests=${needsThreshold} />`;
  return html`
    <${Verdict} model=${model} again=${again} />
    ${needsThreshold && curves}
    <div class="pair"><${HeldOut} model=${model} again=${again} /><${Guaranteed} model=${model} /></div>
    ${model.candidates > 0 && html`<${Choice} model=${model} again=${again} />`}
    <div class="pair">
      ${model.validation && html`<${Confusion} classes=${model.classes} evaluation=${model.validation} />`}
      <${WhatMatters} model=${model} family=${family} dataset=${dataset} />
    </div>
    ${!needsThreshold && curves}
    ${model.solver !== "blend" && html`<${Training} model=${model} />`}`;
}
