// The canvas: drawn anew only when something in it has changed.

import { canvas, set } from "./dom.js";
import { paintScreen } from "./paint.js";
import { shownCalipers, shownEnFace, shownFrame, state, status } from "./state.js";

export const screen = canvas("picture");
const pen = /** @type {Pen} */ (screen.getContext("2d", { alpha: false }));
/** @type {Layout} */
export let layout = { panes: [], enFace: null };
/** @type {unknown[]} */
let drawn = [];
let size = { w: 0, h: 0 };

/** @param {() => void} then */
export function followSize(then) {
  new ResizeObserver(([{ contentRect }]) => {
    size = { w: contentRect.width, h: contentRect.height };
    then();
  }).observe(screen);
}

export function drawScreen() {
  const frame = shownFrame();
  const { band, comparison, divider, zoom, grain, brightness, contrast, refraction } = state;
  const settings = [
    band,
    comparison,
    divider,
    zoom,
    grain,
    brightness,
    contrast,
    refraction,
    size,
    devicePixelRatio,
  ];
  const scene = [
    frame,
    shownEnFace(),
    JSON.stringify([settings, status(), frame?.acquisition, shownCalipers()]),
  ];
  if (!size.w || scene.every((part, index) => part === drawn[index])) return;
  drawn = scene;
  set(screen, {
    width: Math.round(size.w * devicePixelRatio),
    height: Math.round(size.h * devicePixelRatio),
  });
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  layout = paintScreen(pen, frame, size.w, size.h);
}
