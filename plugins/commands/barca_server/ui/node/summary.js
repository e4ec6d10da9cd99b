// What the project's overview says of one node. The graph's panel and the node's page both show it.
import { h } from "../lib/dom.js";
import { bytes, count, duration, plural, shapeText } from "../lib/format.js";
import { project } from "../lib/project.js";
import { failedChecks, hasFailed, isBlocked, stateOf } from "../lib/states.js";
import { facts, firstOf, nodeLink, runLink, when } from "../parts/bits.js";
import { prose } from "../parts/notes.js";

const MOST_LISTED = 12;

export function reasonOf(node) {
  const { last, cache, keys } = node;
  if (!hasFailed(node) && ["check_failed", "warned"].includes(stateOf(node))) {
    const [check] = failedChecks(node);
    return `${check.name}: ${reasonOf(check)}`;
  }
  if (!hasFailed(node) || isBlocked(node)) return cache.detail;
  const what = keys?.failed ? `${count(keys.failed)} of ${plural(keys.total, "key")} failed` : "";
  if (last.code_changed) return `Its code has changed since ${what || "it failed"}: ${last.error}`;
  const served = cache.state === "cached" && " (its earlier result is still served)";
  return [what && `${what}: `, last.error, served].filter(Boolean).join("");
}

export function verdict(node) {
  const run = project.running.get(node.id);
  return h("p", run ? ["in run ", runLink(run)] : prose(reasonOf(node)));
}

export const effectOf = (check) => (check.blocking ? "Stops consumers and sinks" : "Only warns");

export const nodeList = (ids) => ids.length > 0 && h(".node-list", firstOf(ids, MOST_LISTED, nodeLink));

export function nodeFacts(node) {
  const { last, keys, shape, schedule } = node;
  const hasValue = node.kind !== "check";
  const freshness = { always: "Always", manual: "Manual" }[node.freshness] ?? (schedule && h("code", schedule));
  return facts(
    [
      ["Defined in", h("span.mono", `${node.file}:${node.line}`)],
      ["Check of", node.checked && nodeLink(node.checked)],
      ["If it fails", node.checked && effectOf(node)],
      [schedule ? "Schedule" : "Freshness", hasValue && freshness],
      ["Max age", node.max_age && duration(node.max_age)],
      ["Partitions", node.dimensions.length && [node.dimensions.join(" × "), keys && `, ${plural(keys.total, "key")}`]],
      ["Last run", last?.created_at && when(last.created_at)],
      ["Result", hasValue && !keys && shape && shapeText(shape)],
      ["Stored as", hasValue && !keys && last?.format && `${last.format}, ${bytes(last.size_bytes)}`],
      ["Tags", node.tags.length && node.tags.map(([name, value]) => h("span.tag", value ? `${name}: ${value}` : name))],
      ["Services", node.services?.length && node.services.map((address) => h("code.pill", address))],
      ["Inputs", nodeList(node.inputs.filter((id) => id !== node.checked))],
      ["Checks", nodeList(node.checks)],
      ["Consumers", nodeList(node.consumers)],
    ].filter(([, value]) => value),
  );
}
