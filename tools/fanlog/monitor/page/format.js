// Figures as `fanlog status` spells them.

export const UNKNOWN = "–";
// It keeps a number and its unit on one line.
const SPACE = "\u00a0";

function scaled(value, step, suffixes) {
  if (value === null) return UNKNOWN;
  let index = 0;
  for (; Math.round(value) >= step && index + 1 < suffixes.length; ++index) value /= step;
  return value.toFixed(index > 0 && value < 99.95 ? 1 : 0) + suffixes[index].replace(" ", SPACE);
}

export const size = (bytes) => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
export const count = (number) => scaled(number, 1000, ["", "k", "M", "G"]);
export const rate = (perSecond) => (perSecond === null ? UNKNOWN : `${count(perSecond)}/s`);
export const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

function twoUnits(large, largeUnit, small, smallUnit) {
  const rest = Math.floor(small) === 0 ? "" : String(Math.floor(small)).padStart(2, "0") + smallUnit;
  return Math.floor(large) + largeUnit + rest;
}

export function duration(seconds) {
  if (seconds === null) return UNKNOWN;
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}${SPACE}ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)}${SPACE}s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return twoUnits(whole / 60, "m", whole % 60, "s");
  if (whole < 86400) return twoUnits(whole / 3600, "h", (whole % 3600) / 60, "m");
  return twoUnits(whole / 86400, "d", (whole % 86400) / 3600, "h");
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

export const timeOfDay = (seconds) => CLOCK.format(seconds * 1000);
export const dateAndTime = (seconds) => CALENDAR.format(seconds * 1000);
