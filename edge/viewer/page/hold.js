// Holding a picture: Freeze, or an acquisition under review, and moving through its frames.

import { get, post, reasonOf, sleep, tell } from "./api.js";
import { clamp } from "./format.js";
import { changed, idOf, state, status } from "./state.js";

const PLAY_PAUSE_MS = 33;
/** @type {Held | null} */
let fetching = null;
let plays = 0;

/** The picture stops at once, and the seconds before it follow. */
export async function freeze() {
  if (state.held || !state.newest) return;
  const held = hold("frozen", state.newest);
  try {
    /** @type {Clip} */
    const clip = await post("freeze", { shown: idOf(held.frame) });
    if (state.held !== held) return void tell(`clips/${clip.name}/release`);
    Object.assign(held, { clip, index: clip.index, wanted: clip.index });
  } catch (error) {
    if (state.held === held) state.problem = `Only this frame is held. ${reasonOf(error)}`;
  }
  changed();
}

/** @param {string} number @param {() => boolean} stillWanted */
export async function review(number, stillWanted) {
  /** @type {Clip} */
  const clip = await post("open", { number });
  const frame = await get(`clips/${clip.name}/frame`);
  if (!stillWanted()) return;
  goLive();
  hold("review", frame).clip = clip;
  play();
}

/** @param {Held["kind"]} kind @param {Frame} frame */
function hold(kind, frame) {
  const wasStale = status().name === "stale";
  state.held = { kind, frame, wasStale, clip: null, index: 0, wanted: 0, calipers: new Map() };
  state.problem = "";
  changed();
  return state.held;
}

export function goLive() {
  if (state.held?.clip) tell(`clips/${state.held.clip.name}/release`);
  Object.assign(state, { held: null, enFace: null, playing: false, measuring: false, problem: "" });
  changed();
}

/** Nothing of one patient stays for the next. */
export function forgetPatient() {
  goLive();
  state.newest = null;
  state.zoom = { by: 1, x: 0.5, y: 0.5 };
  dispatchEvent(new Event("newpatient"));
}

export function loseClip() {
  if (state.held) state.held.clip = null;
  state.playing = false;
  state.problem =
    "The frames around this one are no longer held. Take a snapshot if you need it, then press Live.";
}

/** Only the last wish counts, however fast a finger moves. @param {number} index */
export async function show(index) {
  const held = state.held;
  if (!held?.clip) return;
  held.wanted = clamp(index, 0, held.clip.count - 1);
  if (fetching === held) return;
  fetching = held;
  try {
    while (state.held === held && held.clip && held.index !== held.wanted) {
      const next = held.wanted;
      held.frame = await get(`clips/${held.clip.name}/frame`, { index: next });
      held.index = next;
      if (state.held === held) state.problem = "";
      changed();
    }
  } catch (error) {
    held.wanted = held.index;
    if (state.held === held) Object.assign(state, { problem: reasonOf(error), playing: false });
    changed();
  }
  fetching = null;
}

/** @param {number} index */
export function pauseAt(index) {
  state.playing = false;
  changed();
  show(index);
}

/** Round and round, at the rate that the frames came. */
export async function play() {
  const held = state.held;
  if (!held?.clip) return;
  const { first, count, fps } = held.clip;
  const start = Math.max(0, held.index - first);
  const startedAt = performance.now();
  const turn = ++plays;
  Object.assign(state, { playing: true, measuring: false });
  changed();
  while (state.playing && state.held === held && turn === plays) {
    show(first + ((start + Math.floor(((performance.now() - startedAt) * fps) / 1000)) % (count - first)));
    await sleep(state.news?.pause_ms ?? PLAY_PAUSE_MS);
  }
}
