// Keeps the en-face picture up with the sweep and the band, and finds the B-frame under a finger.

import { get, sleep } from "./api.js";
import { clamp } from "./format.js";
import { freeze, pauseAt } from "./hold.js";
import { changed, idOf, state } from "./state.js";

const LIVE_PAUSES = 4; // of the B-frame's, for each of its own
const HELD_PAUSE_MS = 100;
/** What the picture that is shown was made from. */
let made = "";

export async function followSweep() {
  for (;;) {
    if (state.showEnFace && state.news && !document.hidden) await refresh().catch(() => {}); // the news tells why
    await sleep(state.held ? HELD_PAUSE_MS : LIVE_PAUSES * (state.news?.pause_ms ?? HELD_PAUSE_MS));
  }
}

async function refresh() {
  const { held, newest, enFace, band } = state;
  if (held ? !held.clip : !newest) return;
  // A frame that was picked from the picture may be of the sweep before, and must not change the picture.
  const picked = held?.clip && made.startsWith(held.clip.name) && enFace?.indices.includes(held.index);
  const source = held?.clip
    ? `${held.clip.name} ${picked ? enFace?.sweep : held.frame.sweep}`
    : newest && idOf(newest);
  const wanted = `${source} ${band.top} ${band.bottom}`;
  if (wanted === made && (enFace || held)) return;
  /** @type {EnFace | null} */
  const fresh = await (held?.clip
    ? get(`clips/${held.clip.name}/en-face`, { ...band, index: held.index })
    : get("en-face", band));
  if (state.held !== held || (!held && fresh && fresh.scene !== state.newest?.scene)) return;
  made = wanted;
  state.enFace = fresh;
  changed();
}

/** @param {number} share of the way down the picture's box */
export async function showRow(share) {
  if (!state.enFace) return;
  const position = state.enFace.low + share * state.enFace.room;
  await freeze();
  const clip = state.held?.clip;
  if (clip && !made.startsWith(clip.name)) await refresh().catch(() => {});
  if (!clip || !state.enFace || !made.startsWith(clip.name)) return;
  const { indices, low, span } = state.enFace;
  pauseAt(indices[clamp(Math.floor(((position - low) / span) * indices.length), 0, indices.length - 1)]);
}
