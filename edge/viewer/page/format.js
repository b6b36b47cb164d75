// Numbers, times and lists as people read them.

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const TIME = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" }); // year first

/** @param {number | null | undefined} value */
export const figure = (value) => (typeof value === "number" ? NUMBER.format(value) : "–");

/** @param {number} count */
export const frames = (count) => `${figure(count)} frame${count === 1 ? "" : "s"}`;

/** @param {number} ms */
export const when = (ms) => TIME.format(ms);

/** Leaves out what is empty or false. @param {unknown[]} parts */
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
