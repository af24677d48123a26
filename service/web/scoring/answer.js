// One prediction.

import { capitalised, number, percent } from "../core/format.js";
import { Bars, Warnings } from "../core/parts.js";
import { html, useLayoutEffect, useRef } from "../core/view.js";
import { Reasons, scoresPairs } from "./reasons.js";
import { Rule } from "./rule.js";

function headline(model, { predictions: [label], probabilities }) {
  if (model.tags) return label.join(", ") || "no tags";
  if (label === null) return "none, as the model is unsure";
  if (!probabilities) return String(label);
  return `${label}, with probability ${percent(probabilities[0][model.classes.indexOf(label)])}`;
}

export function Answer({ model, family, request, prediction }) {
  const { predictions, probabilities, sets, top, warnings } = prediction;
  const element = useRef();
  useLayoutEffect(() => {
    element.current.scrollIntoView({ block: "nearest" });
  }, []);
  const [noun, show] = probabilities ? ["probability", percent] : ["score", number];
  const title = !probabilities && scoresPairs(model) ? "Pairs won" : capitalised(noun);
  const ranked = top[0].map((each) => ({ label: each.class, figure: each[noun] }));
  const entries = ranked.map(({ label, figure }) => [String(label), figure]);
  const unshown = model.classes.length - ranked.length;
  return html`<div class="answer" ref=${element}>
    <h2>Prediction: ${headline(model, prediction)}</h2>
    <${Rule} model=${model} label=${predictions[0]} set=${sets?.[0]} ranked=${ranked} noun=${noun} show=${show} />
    <${Warnings} list=${warnings} />
    <div class="pair">
      <div>
        <h3>${unshown > 0 ? `The top ${ranked.length} of ${model.classes.length}` : "All answers"}</h3>
        <${Bars} header=${[model.tags ? "Tag" : "Class", title]} entries=${entries} show=${show} />
      </div>
      <div><h3>Why</h3><${Reasons} model=${model} family=${family} request=${request} /></div>
    </div>
  </div>`;
}
