// All that the page knows. Whoever changes it calls `changed`, and the page is drawn anew from it.

const DELAYED_S = 0.5;

export const state = {
  /** Null while the server is out of reach. @type {News | null} */
  news: null,
  /** @type {"" | "lost" | "moved"} */
  link: "",
  restartedAt: Number.NEGATIVE_INFINITY,
  /** @type {Frame | null} */
  newest: null,
  liveUntil: 0,
  /** @type {Held | null} */
  held: null,
  playing: false,
  /** Why the held picture cannot be scrubbed, or an order failed. */
  problem: "",
  /** @type {EnFace | null} */
  enFace: null,
  showEnFace: true,
  band: { top: 0.3, bottom: 0.45 },
  /** @type {"denoised" | "wipe" | "both"} */
  comparison: "wipe",
  divider: 0.5,
  /** The magnification, and the place at the window's centre as shares of the frame's sides. */
  zoom: { by: 1, x: 0.5, y: 0.5 },
  measuring: false,
  /** Null is the frame's own. @type {number | null} */
  grain: null,
  brightness: 0,
  contrast: 0,
  refraction: 1.4,
};

/** @type {(() => void)[]} */
const watchers = [];
let due = false;

/** @param {() => void} watcher */
export function watch(watcher) {
  watchers.push(watcher);
}

export function changed() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    for (const watcher of watchers) watcher();
  });
}

export const shownFrame = () => state.held?.frame ?? state.newest;

export const shownEnFace = () => (state.showEnFace ? state.enFace : null);

export const shownCalipers = () => state.held?.calipers.get(state.held.frame.sequence) ?? [];

/** @param {Frame} frame */
export const idOf = (frame) => `${frame.scene}-${frame.serial}`;

/** @returns {Status} */
export function status() {
  const { held, newest, link } = state;
  if (held?.kind === "review") return { name: "review", label: "REVIEW" };
  if (held) return { name: "frozen", label: held.wasStale ? "FROZEN · was stale" : "FROZEN" };
  if (!newest) return { name: "waiting", label: link ? "No server" : "Waiting for frames" };
  if (link || document.hidden || performance.now() >= state.liveUntil) {
    return { name: "stale", label: `STALE · ${link ? "Server lost" : "No new frames"}` };
  }
  const age = newest.age_s ?? 0;
  return age > DELAYED_S
    ? { name: "delayed", label: `DELAYED ${age.toFixed(1)} s` }
    : { name: "live", label: "" };
}
