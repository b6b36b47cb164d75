// Asks for the newest frame, one request at a time, at the pace that the server can spare.

import { get, NO_ANSWER, Refusal, sleep } from "./api.js";
import { forgetPatient, loseClip } from "./hold.js";
import { changed, idOf, state } from "./state.js";

const STALE_MS = 400;
const IDLE_PAUSE_MS = 200;
let run = "";
let exam = "";
let alarm = 0;

export async function followServer() {
  for (;;) {
    const askedAt = performance.now();
    const query = { shown: state.newest ? idOf(state.newest) : "", clip: state.held?.clip?.name ?? "" };
    await get("news", query).then((news) => take(news, askedAt), lose);
    changed();
    const idle = !state.news || state.held || document.hidden;
    await sleep(askedAt + (idle ? IDLE_PAUSE_MS : (state.news?.pause_ms ?? 0)) - performance.now());
  }
}

/** @param {unknown} error */
function lose(error) {
  state.news = null;
  state.link = error instanceof Refusal && error.status === 403 ? "moved" : "lost";
}

/** @param {News} news @param {number} askedAt */
function take(news, askedAt) {
  if (run && news.run !== run) state.restartedAt = askedAt;
  if (news.exam && news.exam !== exam) {
    if (run) forgetPatient();
    exam = news.exam;
  }
  if (news.lost_clip && news.lost_clip === state.held?.clip?.name) loseClip();
  run = news.run;
  state.news = news;
  if (state.link && state.problem === NO_ANSWER) state.problem = "";
  state.link = "";
  if (!state.held && news.frame?.scene !== state.enFace?.scene) state.enFace = null;
  if (!news.frame || news.frame.pixels) state.newest = news.frame ?? null;
  // Counted from the request, so time lost on the way can only make a frame stale sooner.
  state.liveUntil = askedAt + STALE_MS - 1000 * (news.waited_s ?? 0);
  clearTimeout(alarm);
  alarm = setTimeout(changed, state.liveUntil - performance.now() + 2);
}

/** The recorder numbers an acquisition with its first frame, so a frame may learn its own a moment late. */
export function numberFrames() {
  const recorder = state.news?.recorder;
  for (const frame of [state.newest, state.held?.frame]) {
    if (frame?.kind && frame.exam === recorder?.exam?.id)
      frame.acquisition ??= recorder?.acquisitions[frame.kind];
  }
}
