// The common schedules in words.

const DAYS = ["Sundays", "Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays"];

const time = (hour, minute) => `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`;
// A step that does not divide the hour or the day leaves a shorter gap at its end, so it is not "every".
const every = (step, whole, unit) => whole % step === 0 && `Every ${Number(step) === 1 ? unit : `${step} ${unit}s`}`;

// Over six fields, seconds first.
const FORMS = [
  [/^\*(?:\/(\d+))? \* \* \* \* \*$/, (step = 1) => every(step, 60, "second")],
  [/^0 \*(?:\/(\d+))? \* \* \* \*$/, (step = 1) => every(step, 60, "minute")],
  [/^0 0 \*(?:\/(\d+))? \* \* \*$/, (step = 1) => every(step, 24, "hour")],
  [/^0 (\d+) \* \* \* \*$/, (minute) => `Hourly at :${minute.padStart(2, "0")}`],
  [/^0 (\d+) (\d+) \* \* \*$/, (minute, hour) => `Daily at ${time(hour, minute)}`],
  [/^0 (\d+) (\d+) \* \* (?:1-5|mon-fri)$/i, (minute, hour) => `Weekdays at ${time(hour, minute)}`],
  [/^0 (\d+) (\d+) \* \* ([0-7])$/, (minute, hour, day) => `${DAYS[day]} at ${time(hour, minute)}`],
  [/^0 (\d+) (\d+) (\d+) \* \*$/, (minute, hour, day) => `Monthly, day ${day} at ${time(hour, minute)}`],
];

/** Any other expression is returned as it is. */
export function cronText(expression) {
  const fields = ["0", ...expression.trim().split(/\s+/)].slice(-6).join(" ");
  const [form, words] = FORMS.find(([form]) => form.test(fields)) ?? [];
  return words?.(...fields.match(form).slice(1)) || expression;
}
