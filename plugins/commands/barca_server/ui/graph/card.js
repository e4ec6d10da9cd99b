// What one box of the graph says.
import { cronText } from "../lib/cron.js";
import { h } from "../lib/dom.js";
import { count, plural, shapeText } from "../lib/format.js";
import { checksOf } from "../lib/project.js";
import { STATES, failedChecks, stateOf, tally } from "../lib/states.js";
import { mark, meter, when } from "../parts/bits.js";
import { icon } from "../parts/icons.js";
import { isFold } from "./folding.js";

const [NARROWEST, WIDEST] = [172, 340];
// As graph.css sets a name, and the room that its icons and the padding take.
const [NAME_SIZE, ICONS, PADDING] = [14.5, 44, 26];
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `600 ${NAME_SIZE}px ${getComputedStyle(document.body).fontFamily}`;

export const cardWidth = ({ name }) =>
  Math.min(WIDEST, Math.max(NARROWEST, Math.ceil(ruler.measureText(name).width) + ICONS + PADDING));

/** The largest type in which the name alone fits this width. */
export const fittingSize = ({ name }, width) =>
  Math.max(NAME_SIZE, Math.floor((NAME_SIZE * (width - PADDING)) / ruler.measureText(name).width));

export function cardContent(box) {
  const title = h(".title", icon(box.kind), h("b", box.name), mark(box.state));
  if (isFold(box)) return [title, h(".detail", plural(box.nodes.length, "node"), meter(tally(box.nodes)))];
  const picture = box.schedule ? "calendar" : box.kind === "asset" && box.freshness === "manual" && "pin";
  return [title, h(".detail", picture && icon(picture), detail(box), box.checks.length > 0 && checksMark(box))];
}

function checksMark(box) {
  const [all, failed] = [checksOf(box), failedChecks(box)];
  const passed = all.filter((check) => stateOf(check) === "passed").length;
  const calm = passed === all.length ? "passed" : "never_run";
  const state = failed.length ? (failed[0].blocking ? "check_failed" : "warned") : calm;
  const title = `${count(passed)} of ${plural(all.length, "check")} passed`;
  return h(".checks-mark", { "data-state": state, title }, [
    icon(failed.length ? "check_failed" : "check"),
    `${passed}/${all.length}`,
  ]);
}

function detail(box) {
  const { state, kind, keys, shape, last, cache, schedule } = box;
  if (state === "check_failed") return h("span", `Failed ${failedChecks(box)[0].name}`);
  if (keys && kind === "asset") {
    const { total, cached, failed, behind } = keys;
    const flagged = (failed && `${count(failed)} failed`) || (behind && `${count(behind)} behind`);
    const text = flagged || (cached === total ? plural(total, "key") : `${count(cached)} of ${plural(total, "key")}`);
    // A key whose refresh failed is cached too.
    const missing = Math.max(0, total - cached - failed);
    const late = Math.min(behind, total - missing - failed);
    return [
      text,
      meter([
        ["cached", total - missing - failed - late],
        ["behind", late],
        ["failed", failed],
        [["partial", "failed"].includes(state) ? "never_run" : state, missing],
      ]),
    ];
  }
  if (state === "always_runs")
    return h(
      "span",
      schedule ? cronText(schedule) : last?.created_at ? ["Ran ", when(last.created_at)] : "Not run yet",
    );
  if (state === "cached" || state === "warned") return h("span", shape ? shapeText(shape) : "Cached");
  const own = {
    failed: last?.code_changed ? "Edited since it failed" : last?.error,
    stale: cache.reason === "upstream_stale" ? "An input is stale" : cache.detail,
    behind: "Pinned, and behind",
    blocked: "Blocked by a mistake",
    unknown: cache.reason === "partitions_pending" ? "Finding its keys" : undefined,
  };
  // "lib/helpers.py:clean changed" would be cut off before it said what.
  return h("span", own[state]?.replaceAll(/\S+\.[a-z]+:/g, "") ?? STATES[state][0]);
}
