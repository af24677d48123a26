// All the aliases.

import { List, readWithModels } from "../core/list.js";
import { Card, Title } from "../core/parts.js";
import { html } from "../core/view.js";
import { logInBrief, NamedModel } from "./words.js";

const cells = (alias) => [
  html`<a href="#/aliases/${alias.name}">${alias.name}</a>`,
  html`<${NamedModel} id=${alias.model_id} model=${alias.model} />`,
  logInBrief(alias),
];

export const AliasesPage = () => html`
  <${Title} about="An alias is a name that programs call, and that you can move from one model to another.">Aliases<//>
  <${Card}>
    <${List} path="aliases" header=${["Alias", "Points to", "Log"]} cells=${cells} read=${readWithModels}
      empty="No alias yet. Make one under Deploy, on a model's page." />
  <//>`;
