// Giving, changing and forgetting the API key.

import { key, refusal } from "./core/api.js";
import { Field, Form } from "./core/forms.js";
import { Card, Failure, Title } from "./core/parts.js";
import { html, useEffect, useStore } from "./core/view.js";

export function KeyPage() {
  const [refused, ownKey] = [useStore(refusal), useStore(key)];
  useEffect(() => document.querySelector("[name=key]").focus(), []);
  function use(value) {
    key.set(value);
    refusal.set(null);
  }
  return html`
    <${Title}>${refused ? "This server needs a key" : "API key"}<//>
    <${Card}>
      ${refused && ownKey && html`<${Failure} message=${refused} />`}
      <p>${ownKey ? "This tab has a key." : "This tab has no key."} A key is forgotten when its tab closes.</p>
      <${Form} submit=${(values) => use(values.get("key").trim())}>
        <div class="row">
          <${Field} label="API key" name="key" type="password" required pattern="[ -~]+" autocomplete="off" />
          <button class="main">Use this key</button>
          ${ownKey && html`<button type="button" onClick=${() => use("")}>Forget the key</button>`}
        </div>
      <//>
    <//>`;
}
