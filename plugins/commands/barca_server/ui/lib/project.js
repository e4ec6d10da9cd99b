// The project's nodes and their states, fetched once for all pages.
import { get } from "./api.js";
import { follow, nowAndThen, onPulse, pulse } from "./live.js";

export const project = {
  loaded: false,
  error: null,
  // Until the server says otherwise, nothing is offered that it might refuse.
  readOnly: true,
  // By id, inputs before consumers.
  nodes: new Map(),
  // The same without the checks, which are shown on their assets.
  drawn: new Map(),
  groups: [],
  problems: [],
  // The id of the run that is working on each node.
  running: new Map(),
};
const events = new EventTarget();

/** Calls the listener now, if there is something to show, and after each change. */
export function onProject(signal, listener) {
  events.addEventListener("change", listener, { signal });
  if (project.loaded || project.error) listener();
}

export function followProject() {
  const update = (changes) => {
    Object.assign(project, changes);
    events.dispatchEvent(new Event("change"));
  };
  follow(undefined, {
    load: async () => [await get("ui/api/project"), await get("health")],
    show([{ nodes, name, groups, problems }, { read_only: readOnly, scheduler, env, load_errors: unread }]) {
      problems.push(...unread.filter(({ file }) => file === "barca.toml"));
      update({ name, groups, problems, readOnly, scheduler, env, ...linked(nodes), loaded: true, error: null });
    },
    fail: (error) => update({ error }),
    again: nowAndThen,
  });
  const noteRunning = () => {
    const running = new Map(pulse.runs.flatMap((run) => run.active.map((id) => [id, run.run_id])));
    if (JSON.stringify([...running]) === JSON.stringify([...project.running])) return;
    if (project.loaded) update({ running });
    else project.running = running;
  };
  onPulse(undefined, noteRunning);
  noteRunning();
}

function linked(list) {
  const nodes = new Map(list.map((node) => [node.id, { ...node, consumers: [], checks: [] }]));
  for (const node of nodes.values()) {
    node.inputs = node.inputs.filter((id) => nodes.has(id));
    if (nodes.has(node.checked)) nodes.get(node.checked).checks.push(node.id);
    else node.checked = null;
    if (node.kind !== "check") for (const id of node.inputs) nodes.get(id).consumers.push(node.id);
  }
  return { nodes, drawn: new Map([...nodes].filter(([, node]) => node.kind !== "check")) };
}

/** By id or, as a link typed by hand or a run's target may have it, by a name that only one node has. */
export function findNode(name) {
  if (project.nodes.has(name)) return project.nodes.get(name);
  const named = [...project.nodes.values()].filter((node) => node.name === name);
  return named.length === 1 ? named[0] : undefined;
}

/** As `findNode`, but a check gives its asset. */
export function findDrawn(name) {
  const node = findNode(name);
  return project.drawn.get(node?.checked ?? node?.id);
}

export const checksOf = (node) => node.checks.map((id) => project.nodes.get(id));

/** These nodes, their inputs, their consumers and their checks. */
export const withKin = (nodes) =>
  nodes
    .flatMap((node) => [node.id, ...node.inputs, ...node.consumers, ...node.checks])
    .map((id) => project.nodes.get(id));
