import { call, query } from "../core/api.js";

// A reply with the items of all its pages, or of as many as make it `isEnough`. Then `next` is not null.
export async function joinedPages(path, isEnough = () => false) {
  let reply = await call(query(path, { limit: 1000 }));
  while (reply.next && !isEnough(reply)) {
    const page = await call(query(path, { limit: 1000, cursor: reply.next }));
    reply = { ...page, items: [...reply.items, ...page.items] };
  }
  return reply;
}
