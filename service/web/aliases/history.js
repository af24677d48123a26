// Moving an alias on or back, and where it has pointed.

import { Difference } from "../comparison/paired.js";
import { call, found, poll, query, useLoad } from "../core/api.js";
import { metricName, recipe, shortId, title, when } from "../core/format.js";
import { Field, Form } from "../core/forms.js";
import { Named, readWithModels, usePages } from "../core/list.js";
import { Badge, Card, Loaded, Table } from "../core/parts.js";
import { html, useKept } from "../core/view.js";
import { Moved, moveAlias } from "./move.js";
import { NamedModel } from "./words.js";

function Move({ name, model, refresh }) {
  const [kept, keep] = useKept(`model for ${name}`, "");
  const state = useLoad(() => poll("models?brief=true&limit=100"), [model.id]);
  const others = state.value?.items.filter(({ id }) => id !== model.id) ?? [];
  const chosen = others.some(({ id }) => id === kept) ? kept : "";
  async function submit(_values, button) {
    if (!chosen) throw new Error("model_id: choose a model first.");
    const outcome = await moveAlias(name, chosen, button);
    await refresh();
    return outcome;
  }
  const choices = others.map((each) => [each.id, `${title(each)} · ${recipe(each)} · ${shortId(each.id)}`]);
  const form = ({ next }) => html`<${Form} submit=${submit}>
    <${Field} label="Model" name="model_id" choices=${[["", "choose one"], ...choices]} value=${chosen}
      hint=${next && "These are the latest models. For an older one, use Deploy on its page."}
      onInput=${({ target }) => keep(target.value)} />
    <div class="row"><button class="main">Move the alias</button></div>
  <//>`;
  return html`<${Card} title="Move it to another model" note="Calls keep working during the move, and the log goes on.">
    <${Loaded} state=${state}>${form}<//>
  <//>`;
}

function Destination({ id }) {
  const state = useLoad(() => found("models", [id], { brief: true }), []);
  function destination([model]) {
    if (!model) return html`<p>The model before, ${shortId(id)}, has been deleted. Move the alias to another.</p>`;
    return html`<p>The model before is <${Named} kind="models" item=${model} /></p>
      <div class="row"><button>Roll back to ${shortId(id)}</button></div>`;
  }
  return html`<${Loaded} state=${state}>${destination}<//>`;
}

function Rollback({ name, move: { model_id: undo, rolls_back_to: id }, refresh }) {
  async function submit() {
    try {
      const alias = await call(query(`aliases/${name}/rollback`, { undo }), { method: "POST" });
      await refresh();
      return html`<${Moved} alias=${alias} />`;
    } catch (error) {
      if (error.code !== "alias_moved") throw error;
      await refresh();
      throw new Error(
        `Nothing was rolled back: the alias had already been moved away from model ${shortId(undo)}, ` +
          "perhaps by somebody else or by a retraining. The page now shows where it points.",
      );
    }
  }
  return html`<${Card} title="Roll back" note="This undoes the last move. Each further rollback undoes one more.">
    <${Form} submit=${submit}>
      ${id ? html`<${Destination} key=${id} id=${id} />` : html`<p>There is no earlier model to go back to.</p>`}
    <//>
  <//>`;
}

function reasonFor({ reason, rolls_back_to: earlier, job_id: job, difference }) {
  if (reason === "rollback") return "Rolled back";
  if (reason === "request") return earlier ? "Moved" : "The alias was made";
  return html`Promoted by <a href="#/jobs/${job}">a retraining</a>
    <small>Change in ${metricName(difference.metric)}: <${Difference} difference=${difference} /></small>`;
}

function Moves({ name, move }) {
  const { state, pager, isFirst } = usePages(`aliases/${name}/history`, { limit: 20 }, readWithModels, move.at);
  const cells = (each, at) => [
    html`<${NamedModel} id=${each.model_id} model=${each.model} />`,
    html`${when(each.at)} ${isFirst && at === 0 && html`<${Badge} tone="good">now<//>`}`,
    reasonFor(each),
  ];
  const table = ({ items }) =>
    html`<${Table} stacked label="History" header=${["Model", "Since", "Why"]} rows=${items.map(cells)} />`;
  return html`<${Card} title="Where it has pointed"><${Loaded} state=${state}>${table}<//>${pager}<//>`;
}

export const History = (props) => html`
  <div class="pair"><${Move} ...${props} /><${Rollback} ...${props} /></div>
  <${Moves} ...${props} />`;
