// Where a link leads to nothing.

import { Card, Title } from "./core/parts.js";
import { html } from "./core/view.js";

export const UnknownPage = () => html`
  <${Title}>There is no such page<//>
  <${Card}>
    <p>The address may be mistyped, or cut short.</p>
    <div class="row"><a class="button main" href="#/datasets">See the datasets</a></div>
  <//>`;

export const MissingPage = ({ list, noun, id }) => html`
  <${Title}>There is no such ${noun}<//>
  <${Card}>
    <p>The ${noun} “${id}” has been deleted, or the address is wrong.</p>
    <div class="row"><a class="button main" href="#/${list}">See the ${list}</a></div>
  <//>`;
