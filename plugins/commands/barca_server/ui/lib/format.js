// Numbers and times in words.

export const count = (number) => number.toLocaleString("en-US");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds <= 0) return "0 s";
  if (seconds < 0.9995) return `${Number((seconds * 1000).toFixed(seconds < 0.01 ? 2 : 0))} ms`;
  if (seconds < 59.95) return `${Number(seconds.toFixed(seconds < 10 ? 2 : 1))} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (whole % 3600 === 0) return whole % 86400 ? `${whole / 3600} h` : `${whole / 86400} d`;
  return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

export function bytes(size) {
  const step = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${Number((size / 1000 ** step).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][step]}`;
}

/** Epoch seconds, from those or from the API's "2027-01-02 10:37:44" in UTC. */
export const epoch = (time) => (typeof time === "string" ? Date.parse(`${time.replace(" ", "T")}Z`) / 1000 : time);

/** In the browser's time zone, which it names. */
export const dateTime = (seconds) =>
  new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

export const clock = (seconds) => new Date(seconds * 1000).toTimeString().slice(0, 8);

const UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];

export function relative(seconds) {
  const ahead = seconds - Date.now() / 1000;
  if (ahead > -10 && ahead < 1) return "just now";
  const [size, unit] = UNITS.find(([size]) => Math.abs(ahead) >= size);
  const amount = `${Math.floor(Math.abs(ahead) / size)} ${unit}`;
  return ahead > 0 ? `in ${amount}` : `${amount} ago`;
}

/** Round values from 0 up to `most`, about `wanted` of them, for an axis of seconds. */
export function ticks(most, wanted) {
  const unit = UNITS.find(([size]) => most / wanted >= size)?.[0] ?? 1;
  const power = unit * 10 ** Math.floor(Math.log10(most / wanted / unit));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => most / size <= wanted);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, place) => place * step);
}

export function shapeText(shape) {
  if (shape.rows == null) return shape.type;
  const columns = shape.columns?.length ?? shape.columns;
  const rows = plural(shape.rows, columns ? "row" : shape.type === "files" ? "file" : "item");
  return columns ? `${rows} × ${plural(columns, "column")}` : rows;
}
