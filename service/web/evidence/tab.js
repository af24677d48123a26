// The evidence for a model, as pictures.

import { html } from "../core/view.js";

export const Evidence = ({ model }) => html`<a href="models/${model.id}/report">Its report</a>`;
