// The public routes. The key lasts as long as the tab.

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (value) => sessionStorage.setItem("key", value),
};

async function send(path, { json, headers = {}, ...options } = {}) {
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  if (json) {
    headers["Content-Type"] = "application/json";
    options = { method: "POST", body: JSON.stringify(json), ...options };
  }
  const reply = await fetch(path, { headers, ...options }).catch((error) => {
    throw options.signal?.aborted ? error : new Error("The server does not answer.");
  });
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({ detail: `The server answered ${reply.status}.` }));
  throw Object.assign(new Error(detail), { status: reply.status });
}

export const call = async (path, options) => (await send(path, options)).json();
export const download = async (path) => (await send(path)).blob();

// Calls `progress` with each event, through any loss of the connection, and returns the finished job.
// EventSource would do this, but cannot send a key.
export async function follow(id, progress, signal) {
  for (let seen = 0; ; await new Promise((resume) => setTimeout(resume, 1000))) {
    try {
      const reply = await send(`jobs/${id}/events`, { headers: { "Last-Event-ID": seen }, signal });
      const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", part; !(part = await reader.read()).done; ) {
        const events = (rest + part.value).split("\n\n");
        rest = events.pop();
        for (const event of events) {
          const data = JSON.parse(event.match(/^data: ?(.*)$/ms)?.[1].split("\n")[0] ?? "null");
          if (data?.status) return data;
          if (data) progress(data), (seen = data.seq);
        }
      }
    } catch (error) {
      if (signal.aborted || error.status < 500) throw error;
    }
  }
}
