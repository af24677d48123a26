// Uploads and imports, which go on in a corner while the user does something else.

import { authorisation, call, noAnswer, poll, refused } from "./api.js";
import { Failure } from "./parts.js";
import { html, store, useStore } from "./view.js";

const transfers = store([]);
let newest; // the last transfer that was begun
const redraw = () => transfers.set([...transfers.get()]);
const dismiss = (transfer) => transfers.set(transfers.get().filter((each) => each !== transfer));
const cancelled = () => new Error("The upload was cancelled.");
addEventListener("beforeunload", (event) => transfers.get().some(({ ended }) => !ended) && event.preventDefault());

// A browser refuses to read a file that has changed since it was chosen.
async function checkUnchanged(field, file) {
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${field}: ${file.name} has changed or moved since you chose it. Choose it again.`);
    });
}

// fetch cannot tell how much has been sent.
function post(path, body, transfer) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open("POST", path);
    Object.entries(authorisation()).forEach((header) => request.setRequestHeader(...header));
    request.upload.onprogress = ({ loaded, total }) => ((transfer.share = loaded / total), redraw());
    request.onload = () =>
      request.status < 300 ? resolve(request.response.id) : reject(refused(request.status, request.response));
    request.onerror = () => reject(noAnswer());
    request.onabort = () => reject(cancelled());
    transfer.cancel = () => request.abort();
    request.send(body);
  });
}

async function importByAddress(body, transfer) {
  let state = await call("imports", { method: "POST", body });
  transfer.cancel = () => call(`imports/${state.id}/cancel`, { method: "POST" });
  while (state.status === "running") {
    transfer.share = state.bytes_done / (state.bytes_total || 1);
    redraw();
    await new Promise((resume) => setTimeout(resume, 500));
    state = await poll(`imports/${state.id}`).catch((error) => (error.mayPass ? state : Promise.reject(error)));
  }
  if (!state.dataset_id) throw state.error ? new Error(state.error.message) : cancelled();
  return state.dataset_id;
}

// Gives the id of the new dataset or model. If the user has by then left the page or begun another, it gives null, and the tray tells the outcome.
export async function upload(kind, fields) {
  const [body, page] = [new FormData(), location.hash];
  for (const [name, value] of Object.entries(fields).filter(([, value]) => value)) {
    if (value instanceof File) await checkUnchanged(name, value);
    body.append(name, value);
  }
  const transfer = { name: fields.file?.name ?? fields.uri ?? fields.name, kind, share: 0 };
  transfers.set([...transfers.get(), (newest = transfer)]);
  try {
    transfer.id = await (fields.uri ? importByAddress(body, transfer) : post(kind, body, transfer));
  } catch (error) {
    transfer.error = error;
  }
  transfer.ended = true;
  if (location.hash !== page || transfer !== newest) return (redraw(), null);
  dismiss(transfer);
  if (transfer.error) throw transfer.error;
  return transfer.id;
}

function Transfer({ transfer }) {
  const { name, kind, share, ended, id, error } = transfer;
  const close = () => dismiss(transfer);
  return html`<div class="card">
    <b>${name}</b>
    ${error && html`<${Failure} message=${error.message} />`}
    <div class="row">
      ${!ended && html`<progress aria-label="Upload of ${name}" value=${share} />${share < 1 ? `${Math.floor(100 * share)}%` : "Reading it…"}`}
      ${!ended && share < 1 && html`<button onClick=${() => transfer.cancel?.()}>Cancel the upload</button>`}
      ${id && html`<a href="#/${kind}/${id}" onClick=${close}>It is stored. Open it</a>`}
      ${ended && html`<button onClick=${close}>Close</button>`}
    </div>
  </div>`;
}

export const Tray = () =>
  html`<aside class="tray" aria-label="Uploads">${useStore(transfers).map((each) => html`<${Transfer} transfer=${each} />`)}</aside>`;
