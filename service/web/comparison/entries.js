// What is compared. An entry has a `job`, a `model` or both, and neither if its id leads nowhere.

import { found, useLoad } from "../core/api.js";
import { shortId } from "../core/format.js";
import { isUnfinished, PAUSE, withEvents } from "../jobs/following.js";

const withId = (items, id) => items.find((item) => item.id === id);
const isLive = ({ job }) => job && isUnfinished(job);

// An imported model names a job of another server, or that of the model that it is a copy of.
const jobIdOf = (model) => (model.imported_from ? null : model.job_id);

async function loadEntries(ids, last) {
  const named = await found("models", ids, { brief: true });
  const stored = await found("jobs", [...ids, ...named.map(jobIdOf)].filter(Boolean));
  const earlier = last?.map(({ job }) => job).filter(Boolean) ?? [];
  const jobs = await Promise.all(stored.map((job) => withEvents(job, withId(earlier, job.id))));
  const unseen = jobs.map((job) => job.model_id).filter((id) => id && !withId(named, id));
  const models = [...named, ...(await found("models", unseen, { brief: true }))];
  const entries = ids.map((id) => {
    const job = jobs.find((each) => each.id === id || each.model_id === id);
    return { id, job, model: withId(models, job?.model_id ?? id) };
  });
  // A job and its model are one entry.
  return entries.filter(({ job }, at) => !job || entries.findIndex((other) => other.job === job) === at);
}

// The spec that was used, as far as that is known yet.
export const usedSpec = ({ job, model }) => (model ?? job).spec;

async function datasetNames(entries) {
  const items = entries.map(({ job, model }) => model ?? job).filter(Boolean);
  const judges = [...new Set(items.map(({ spec }) => spec.validation?.dataset_id))].filter(Boolean);
  const names = new Map([
    ...items.map((item) => [item.spec.dataset_id, item.dataset_name]),
    ...(await found("datasets", judges, { brief: true })).map(({ id, name }) => [id, name]),
  ]);
  return (id) => {
    const name = names.get(id);
    if (!name) return `a dataset that is not stored here (${shortId(id)})`;
    return [...names.values()].filter((each) => each === name).length > 1 ? `${name} (${shortId(id)})` : name;
  };
}

// Its value has the `entries`, and `datasetName`, which names a dataset that one was trained or validated on.
export function useEntries(ids) {
  async function load(last) {
    const entries = await loadEntries(ids, last?.entries);
    return { entries, datasetName: await datasetNames(entries) };
  }
  return useLoad(load, [ids.join()], ({ entries }) => entries.some(isLive) && PAUSE);
}

// Each item joins the first group in which it is like some member.
export function groupsOf(items, areAlike) {
  const groups = [];
  for (const item of items) {
    const group = groups.find((members) => members.some((member) => areAlike(member, item)));
    if (group) group.push(item);
    else groups.push([item]);
  }
  return groups;
}
