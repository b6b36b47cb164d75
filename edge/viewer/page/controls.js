// The buttons, sliders and keys that act on the picture.

import { grainOf, leastGrain } from "./develop.js";
import { button, element, form, input, press, say, set, showBadge } from "./dom.js";
import { figure } from "./format.js";
import { freeze, goLive, pauseAt, play } from "./hold.js";
import { saveSnapshot } from "./snapshot.js";
import { changed, shownCalipers, shownFrame, state, status } from "./state.js";
import { zoomBy } from "./zoom.js";

const COMPARISONS = /** @type {const} */ (["denoised", "wipe", "both"]);
/** @type {Record<string, string>} */
const KEYS = { f: "freeze", s: "snapshot", m: "measure", arrowleft: "back", arrowright: "forward" };

/** @param {number} by */
const step = (by) => pauseAt((state.held?.wanted ?? 0) + by);

function measure() {
  state.measuring = !state.measuring;
  if (state.held) step(0);
  else freeze();
}

const ACTIONS = {
  freeze: () => (state.held ? goLive() : freeze()),
  back: () => step(-1),
  forward: () => step(1),
  play: () => (state.playing ? step(0) : play()),
  measure,
  erase: () => state.held?.calipers.delete(state.held.frame.sequence),
  "en-face": () => Object.assign(state, { showEnFace: !state.showEnFace }),
  "zoom-in": () => zoomBy(Math.SQRT2),
  "zoom-out": () => zoomBy(state.zoom.by < 1.5 ? 0 : Math.SQRT1_2),
  snapshot: saveSnapshot,
  "full-screen": () =>
    document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen(),
  ...Object.fromEntries(
    COMPARISONS.map((comparison) => [comparison, () => Object.assign(state, { comparison })]),
  ),
};

export function followControls() {
  if (innerHeight > innerWidth) state.comparison = "both";
  for (const [id, act] of Object.entries(ACTIONS)) {
    button(id).onclick = () => {
      act();
      changed();
    };
  }
  for (const name of /** @type {const} */ (["grain", "brightness", "contrast", "refraction"])) {
    input(name).oninput = () => {
      state[name] = input(name).valueAsNumber;
      changed();
    };
  }
  input("scrub").oninput = () => pauseAt(input("scrub").valueAsNumber);
  form("levels").onreset = () => {
    Object.assign(state, {
      grain: null,
      brightness: 0,
      contrast: 0,
      refraction: +input("refraction").defaultValue,
    });
    changed();
  };
  window.onkeydown = (event) => {
    const id = KEYS[event.key.toLowerCase()];
    const arrow = event.key.startsWith("Arrow");
    const taken =
      document.querySelector("dialog[open]") || (arrow && event.target instanceof HTMLInputElement);
    if (id && !taken && !event.ctrlKey && !event.metaKey && !event.altKey && (arrow || !event.repeat))
      button(id).click();
  };
  button("full-screen").hidden = !document.fullscreenEnabled;
}

export function showControls() {
  const frame = shownFrame();
  showBadge("state", status().name);
  say("freeze", state.held ? "Live" : "Freeze");
  press("freeze", Boolean(state.held));
  press("measure", state.measuring);
  press("en-face", state.showEnFace);
  for (const name of COMPARISONS) press(name, state.comparison === name);
  for (const id of ["freeze", "measure", "snapshot", "zoom-in"]) set(button(id), { disabled: !frame });
  set(button("zoom-out"), { disabled: state.zoom.by === 1 });
  set(input("grain"), { disabled: !frame || leastGrain(frame) === null });
  if (frame) set(input("grain"), { value: `${+(grainOf(frame) ?? 0).toFixed(2)}` });
  say("index", state.refraction.toFixed(2));
  showLoop();
  showFigures();
}

function showLoop() {
  const { held } = state;
  set(element("loop"), { hidden: !held });
  if (!held) return;
  const { first, count } = held.clip ?? { first: 0, count: 1 };
  set(input("scrub"), { min: `${first}`, max: `${count - 1}`, value: `${held.wanted}`, disabled: count < 2 });
  for (const id of ["back", "play", "forward"]) set(button(id), { disabled: count < 2 });
  say("play", state.playing ? "Pause" : "Play");
  const place =
    held.index < first ? "earlier" : `${figure(held.index - first + 1)} / ${figure(count - first)}`;
  say("place", held.clip ? place : "");
  set(button("erase"), { disabled: !shownCalipers().length });
}

function showFigures() {
  const { stream, server } = state.news ?? {};
  say("fps", stream ? `${Math.round(stream.fps)} frames/s` : "");
  if (!element("settings").matches(":popover-open")) return;
  for (const name of /** @type {const} */ (["dropped", "p50_ms", "p99_ms"]))
    say(name, figure(stream?.[name]));
  const unstated = server && !Object.keys(server.signal_range).length;
  say("engine", `${server?.engine ?? ""}${unstated ? ". The model states no training range." : ""}`);
}
