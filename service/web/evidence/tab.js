// The evidence for a model, as pictures.

import { html } from "../core/view.js";
import { Effects } from "./effects.js";
import { ExaminedDataset, useExamined } from "./examined.js";
import { OddsRatios } from "./odds_ratios.js";
import { Report } from "./report.js";
import { Subgroups } from "./subgroups.js";
import { WrongLabels } from "./wrong_labels.js";

export function Evidence({ model, dataset, family, limits, again }) {
  const examined = useExamined(model, dataset);
  return html`
    <${Effects} model=${model} family=${family} examined=${examined} />
    <${OddsRatios} model=${model} limits=${limits} dataset=${dataset} again=${again} />
    <${WrongLabels} model=${model} dataset=${dataset} again=${again} />
    <${ExaminedDataset} model=${model} examined=${examined} />
    <${Subgroups} model=${model} examined=${examined} />
    <${Report} model=${model} examined=${examined} />`;
}
