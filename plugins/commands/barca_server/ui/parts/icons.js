// Line icons on a 16 × 16 grid.
import { svg } from "../lib/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";
const SHIELD = "M8 1.75l5.25 2v4.5c0 2.8-2.2 4.9-5.25 6c-3.05-1.1-5.25-3.2-5.25-6v-4.5Z";
const PATHS = {
  tick: `${RING}M5.3 8.2l1.9 1.9l3.5-4`,
  cross: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  clock: `${RING}M8 4.8V8l2.2 1.4`,
  half: `${RING}M8 4.5v7a3.5 3.5 0 0 0 0-7M9.4 5.5v5`,
  dashed: RING,
  question: `${RING}M6.3 6.4a1.75 1.75 0 1 1 2.5 1.5C8.3 8.2 8 8.5 8 9M8 11.2v.1`,
  stop: `${RING}M5.5 8h5`,
  spinner: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  repeat: "M2.5 7V6.5A2.5 2.5 0 0 1 5 4h8.5L11.5 2M13.5 9v.5A2.5 2.5 0 0 1 11 12H2.5l2 2",
  alert: "M8 2L14.5 13.5h-13ZM8 6.5v3M8 11.5v.1",
  asset: "M8 1.75l5.5 3v6.5l-5.5 3l-5.5-3v-6.5ZM2.5 4.75L8 7.75l5.5-3M8 7.75v6.5",
  sensor:
    "M8 7.2a.8.8 0 1 0 0 1.6a.8.8 0 0 0 0-1.6M5.2 5.2a4 4 0 0 0 0 5.6M10.8 5.2a4 4 0 0 1 0 5.6M3.1 3.1a7 7 0 0 0 0 9.8M12.9 3.1a7 7 0 0 1 0 9.8",
  task: "M9 1.5L3 9h4.5L7 14.5L13 7H8.5Z",
  check: `${SHIELD}M5.7 7.9l1.7 1.7l3-3.4`,
  check_failed: `${SHIELD}M6.2 6l3.6 3.6M9.8 6L6.2 9.6`,
  file: "M9 1.75H3.5v12.5h9v-9ZM9 1.75v3.5h3.5",
  group: "M8 2l6 3L8 8L2 5ZM2 8l6 3l6-3M2 11l6 3l6-3",
  graph: "M1.5 6h4v4h-4ZM10.5 2h4v4h-4ZM10.5 10h4v4h-4ZM5.5 8H8M10.5 4H8v8h2.5",
  list: "M5.5 4h8M5.5 8h8M5.5 12h8M2.5 4v.1M2.5 8v.1M2.5 12v.1",
  play: "M4.5 2.75v10.5L13 8Z",
  calendar: "M2.5 3.5h11v10h-11ZM2.5 6.75h11M5.5 2v2.5M10.5 2v2.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.4 10.4l3.4 3.4",
  refresh: "M13.5 8A5.5 5.5 0 1 1 11.9 4.1L13.5 5.7M13.5 2.3v3.4h-3.4",
  focus: "M8 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8M8 1.5v3.5M8 11v3.5M1.5 8H5M11 8h3.5",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  theme: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7Z",
  pin: "M5.5 2h5M6.5 2v4.5L4 10h8L9.5 6.5V2M8 10v4",
  lock: "M3.5 7.5h9v6h-9ZM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  copy: "M5.5 5.5h8v8h-8ZM10.5 3.5v-1h-8v8h1",
};

export const icon = (name) =>
  svg(`svg.icon.icon-${name}`, { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
