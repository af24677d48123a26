// Aliases, their past, and going back.

import { call, poll, query, remove, useLoad, withModels } from "../core/api.js";
import { when } from "../core/format.js";
import { Delete, Form } from "../core/forms.js";
import { List, Named } from "../core/list.js";
import { Card, Loaded, Table, Title, Warnings } from "../core/parts.js";
import { go, html, useState } from "../core/view.js";

const named = ({ model, model_id: id }) => (model ? html`<${Named} kind="models" item=${model} />` : `${id} (deleted)`);

export const AliasesPage = () => html`
  <${Title} about="An alias is a name that programs call, and that you can move from one model to another.">Aliases<//>
  <${Card}>
    <${List} path="aliases" header=${["Alias", "Model"]} complete=${withModels} empty="No alias yet. Make one under Deploy, on a model's page."
      cells=${(alias) => [html`<a href="#/aliases/${alias.name}">${alias.name}</a>`, named(alias)]} />
  <//>`;

export function AliasPage({ id: name }) {
  const [rollbacks, setRollbacks] = useState(0);
  const state = useLoad(
    async () => withModels((await poll(`aliases/${name}/history`)).items),
    [rollbacks],
    () => 2000,
  );
  async function rollBack() {
    const { warnings } = await call(query(`aliases/${name}/rollback`, { undo: state.value[0].model_id }), {
      method: "POST",
    });
    setRollbacks(rollbacks + 1);
    return html`<${Warnings} list=${warnings} />`;
  }
  const discard = async () => (await remove(`aliases/${name}`), go("aliases"));
  return html`
    <${Title} actions=${html`<${Delete} noun="alias" consequence="Programs that call it will fail. Its model stays." act=${discard} />`}>${name}<//>
    <${Loaded} state=${state}>${(
      moves,
    ) => html`<${Card} title="Where it has pointed" note="The first line is where it points now.">
      <${Table} stacked label="History" header=${["Model", "Since"]} rows=${moves.map((move) => [named(move), when(move.at)])} />
      ${moves.length > 1 && html`<${Form} submit=${rollBack}><div class="row"><button>Roll back</button></div><//>`}
    <//>`}<//>`;
}
