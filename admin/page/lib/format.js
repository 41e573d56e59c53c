// Numbers and times in words.

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const perSecond = (n) => (n > 0 && n < 10 ? n.toFixed(1) : count(n));

/** @param {number} n @param {string} one @param {string} [many] */
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** A share, for CSS. @param {number} part @param {number} total */
export const percent = (part, total) => `${total > 0 ? Math.min(100, Math.max(0, (100 * part) / total)) : 0}%`;

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** The seconds from one RFC 3339 time to another. @param {string} from @param {string} to */
export const between = (from, to) => (Date.parse(to) - Date.parse(from)) / 1000;

/** A length of time, which never breaks across lines. @param {number} seconds */
export function span(seconds) {
  const minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
  let text = `${Math.floor(hours / 24)} days`;
  if (hours < 48) text = `${hours} h ${minutes % 60} min`;
  if (hours < 1) text = minutes < 10 ? `${minutes} min ${Math.floor(seconds % 60)} s` : `${minutes} min`;
  if (seconds < 60) text = `${Number(seconds.toFixed(1))} s`;
  if (seconds < 1) text = `${Math.round(Math.max(0, seconds) * 1000)} ms`;
  return text.replaceAll(" ", "\u00a0");
}

/** A length of time in whole seconds, for a figure that ticks. @param {number} seconds */
export const roughSpan = (seconds) => span(Math.max(1, Math.floor(seconds)));

const calendar = new Intl.DateTimeFormat("en-GB", {
  year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short",
});

/** A date and time in the viewer's zone. @param {string} time */
export const date = (time) => calendar.format(new Date(time));

/** A name from the JSON, such as lame_duck, as words. @param {string} name */
export const words = (name) => name.replaceAll("_", " ");
