// What is wrong and what to do about it. Each warning is worked out anew, so it goes when its cause has.

import { element, make } from "./dom.js";
import { state, status } from "./state.js";

const NOTICE_MS = 6000;
const LOW_SPACE_MINUTES = 5;
/** @type {Record<string, string>} */
const LEVELS = { floor: "noise floor", peak: "peak signal", grain: "speckle" };
const LINKS = {
  "": "",
  lost: "The server is not answering. Start edge-run again if this lasts. This page reconnects by itself.",
  moved: "The server was restarted with a new address. Open the one that edge-run printed.",
};
const INTERRUPTIONS = { restart: "the server was restarted", sender: "another sender took over" };
let said = "";
let missing = Number.POSITIVE_INFINITY;
let missedAt = Number.NEGATIVE_INFINITY;

/** @param {Recorder | null | undefined} recorder */
function isLosing(recorder) {
  if (recorder && recorder.missing > missing) missedAt = performance.now();
  missing = recorder?.missing ?? missing;
  return recorder?.state === "recording" && performance.now() - missedAt < NOTICE_MS;
}

/** @param {Recorder} recorder */
function recorderAlarm({ state, error, folder }) {
  if (state === "dead") return "The recorder has died, and nothing is being recorded. Restart edge-run.";
  if (state === "stalled")
    return `The disk under ${folder} is not keeping up. Pause the probe, or use a faster disk.`;
  if (state !== "failed") return "";
  if (error.includes(folder))
    return `${error}, so nothing can be recorded. Put it back, or connect its disk.`;
  return `Nothing can be recorded in ${folder}: ${error}. Make room on that disk, or check it.`;
}

function alarms() {
  const { stream, recorder, hangs } = state.news ?? {};
  return [
    LINKS[state.link],
    hangs && "The server has stopped working through frames. If this lasts, restart edge-run.",
    stream?.refusal && `The server is refusing frames. ${stream.refusal}`,
    recorder && recorderAlarm(recorder),
    recorder?.interruption &&
      `Recording was interrupted: ${INTERRUPTIONS[recorder.interruption]}. ` +
        `If the probe is still on ${recorder.exam?.subject}, press Resume. If not, press Stop.`,
  ];
}

function cautions() {
  const { stream, recorder, server } = state.news ?? {};
  const { name } = status();
  const outside = Object.entries((name === "live" && state.newest?.outside) || {});
  const levels = outside.map(([level, side]) => `${LEVELS[level]} ${side}`).join(", ");
  const restarted = state.news && performance.now() - state.restartedAt < NOTICE_MS;
  return [
    !state.link && state.problem,
    restarted &&
      !recorder?.interruption &&
      "The server was restarted, and is back. Check that the probe is sending.",
    name === "stale" &&
      state.news &&
      !stream?.refusal &&
      "No new frames. Check that the probe is on and sending.",
    name === "delayed" && "The picture is late. Send frames live, or more slowly.",
    stream?.second_sender && "A second sender's frames are neither shown nor recorded. Stop one of the two.",
    !state.held &&
      stream?.dropping &&
      `The engine is skipping frames. ${server?.advice || "Close other programs on this machine."}`,
    levels &&
      `The signal is outside the model's range (${levels}). Check the dB window, and trust the raw picture.`,
    isLosing(recorder) && "Frames are going missing from the recording. Check the probe's link and the disk.",
    recorder?.running &&
      (recorder.minutes_left ?? LOW_SPACE_MINUTES) < LOW_SPACE_MINUTES &&
      `The disk is nearly full. Make room in ${recorder.folder}.`,
  ];
}

export function showTroubles() {
  const troubles = Object.entries({ alarm: alarms(), caution: cautions() }).flatMap(([className, texts]) =>
    texts.filter(Boolean).map((text) => ({ className, text: `${text}` })),
  );
  const key = JSON.stringify(troubles);
  if (key === said) return;
  said = key;
  const lines = troubles.map(({ className, text }) => Object.assign(make("p", text), { className }));
  element("troubles").replaceChildren(...lines);
}
