// Uploads and imports, which go on in a corner while the user does something else.

import { authorisation, call, noAnswer, poll, refused } from "./api.js";
import { Failure } from "./parts.js";
import { html, store, useStore } from "./view.js";

const transfers = store([]);
const redraw = () => transfers.set([...transfers.get()]);
const dismiss = (transfer) => transfers.set(transfers.get().filter((each) => each !== transfer));
const cancelled = () => new Error("The upload was cancelled.");

addEventListener("beforeunload", (event) => {
  if (transfers.get().some(({ ended }) => !ended)) event.preventDefault();
});
// Even if the user comes back, the form that began the transfer is gone.
addEventListener("hashchange", () => {
  for (const transfer of transfers.get()) transfer.isLeft = true;
});

// A browser refuses to read a file that has changed since it was chosen.
async function checkUnchanged(body) {
  for (const [field, file] of [...body].filter(([, value]) => value instanceof File)) {
    try {
      await file.slice(0, 1).arrayBuffer();
    } catch {
      throw new Error(`${field}: ${file.name} has changed or moved since you chose it. Choose it again.`);
    }
  }
}

function advance(transfer, share) {
  transfer.share = share;
  redraw();
}

// fetch cannot tell how much has been sent.
async function post(path, body, transfer) {
  await checkUnchanged(body);
  const { signal } = transfer.stop;
  if (signal.aborted) throw cancelled();
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open("POST", path);
    for (const [name, value] of Object.entries(authorisation())) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => advance(transfer, loaded / total);
    request.onload = () => {
      if (request.status >= 300) reject(refused(request.status, request.response));
      else if (request.response?.id) resolve(request.response.id);
      else reject(noAnswer());
    };
    request.onerror = () => reject(noAnswer());
    request.onabort = () => reject(cancelled());
    signal.onabort = () => request.abort();
    request.send(body);
  });
}

async function importByAddress(body, transfer) {
  let state = await call("imports", { method: "POST", body });
  while (state.status === "running") {
    advance(transfer, state.bytes_done / (state.bytes_total || 1));
    await new Promise((resume) => setTimeout(resume, 500));
    const address = `imports/${state.id}`;
    try {
      state = await (transfer.stop.signal.aborted ? call(`${address}/cancel`, { method: "POST" }) : poll(address));
    } catch (error) {
      if (!error.mayPass) throw error;
    }
  }
  if (!state.dataset_id) throw state.error ? new Error(state.error.message) : cancelled();
  return state.dataset_id;
}

// Gives the id of the new dataset or model. Empty fields are left out. It gives null if `signal` has withdrawn the
// upload, or if the user has by then left the page; the tray then tells the outcome.
export async function upload(kind, fields, signal) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (value) body.append(name, value);
  }
  const transfer = {
    name: fields.file?.name ?? fields.uri ?? fields.name,
    kind,
    share: 0,
    stop: new AbortController(),
  };
  signal?.addEventListener("abort", () => transfer.stop.abort());
  transfers.set([...transfers.get(), transfer]);
  try {
    transfer.id = await (fields.uri ? importByAddress(body, transfer) : post(kind, body, transfer));
  } catch (error) {
    transfer.error = error;
  }
  transfer.ended = true;
  if (transfer.isLeft) {
    redraw();
    return null;
  }
  dismiss(transfer);
  if (signal?.aborted) return null;
  if (transfer.error) throw transfer.error;
  return transfer.id;
}

function Progress({ transfer: { name, share, stop } }) {
  return html`<div class="row">
    <progress aria-label="Upload of ${name}" value=${share} />
    ${share < 1 ? `${Math.floor(100 * share)}%` : "Reading it…"}
    ${share < 1 && html`<button onClick=${() => stop.abort()}>Cancel the upload</button>`}
  </div>`;
}

function Outcome({ transfer }) {
  const { kind, id, error } = transfer;
  function close() {
    dismiss(transfer);
    document.querySelector("main").focus({ preventScroll: true });
  }
  return html`
    ${error && html`<${Failure} message=${error.message} />`}
    <div class="row">
      ${id ? html`<a href="#/${kind}/${id}" onClick=${close}>It is stored. Open it</a>` : "It was not stored."}
      <button onClick=${close}>Close</button>
    </div>`;
}

export function Tray() {
  const card = (transfer) => html`<div class="card" key=${transfer}>
    <b>${transfer.name}</b><${transfer.ended ? Outcome : Progress} transfer=${transfer} />
  </div>`;
  return html`<aside class="tray" aria-label="Uploads">${useStore(transfers).map(card)}</aside>`;
}
