// The tab "How good it is": the verdict first, and then its grounds.

import { html, useRef } from "../core/view.js";
import { Choice, Training } from "./choice.js";
import { Confusion } from "./confusion.js";
import { Curves } from "./curves.js";
import { Guaranteed, HeldOut } from "./trust.js";
import { heldOutLead, Verdict } from "./verdict.js";
import { WhatMatters } from "./what_matters.js";

export function Summary({ model, family, dataset, again }) {
  const place = useRef();
  const needsThreshold = heldOutLead(model)?.needsThreshold;
  const curves = html`<div ref=${place} tabindex="-1">
    <${Curves} model=${model} again=${again} suggests=${needsThreshold} />
  </div>`;
  function toThreshold() {
    place.current.scrollIntoView();
    (place.current.querySelector("input") ?? place.current).focus({ preventScroll: true });
  }
  const way = html`<div class="row"><button class="main" onClick=${toThreshold}>Choose a threshold</button></div>`;
  return html`
    <${Verdict} model=${model}>
      ${needsThreshold && way}
    <//>
    ${needsThreshold && curves}
    <div class="pair"><${HeldOut} model=${model} again=${again} /><${Guaranteed} model=${model} /></div>
    ${model.candidates > 0 && html`<${Choice} model=${model} again=${again} />`}
    <div class="pair">
      ${model.validation && html`<${Confusion} classes=${model.classes} evaluation=${model.validation} />`}
      <${WhatMatters} model=${model} family=${family} dataset=${dataset} />
    </div>
    ${model.validation && !needsThreshold && curves}
    ${model.solver !== "blend" && html`<${Training} model=${model} />`}`;
}
