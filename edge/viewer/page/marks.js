// What is drawn on and around a B-frame: rulers, the wipe, the band and calipers.

import { clamp } from "./format.js";
import { frameSize, roundStep } from "./measure.js";
import { colourOf, fill, LINE, widthOf, within, write } from "./pen.js";
import { shownCalipers, state } from "./state.js";

export const RAW = { text: "RAW", bold: true };
export const DENOISED = { text: "DENOISED", bold: true, colour: "accent" };

/** @param {Pen} pen @param {Frame} frame @param {Pane} pane */
export function drawRulers(pen, frame, { picture, seen }) {
  const size = frameSize(frame);
  const unit = frame.pixel_um ? 1000 : 1;
  const base = seen.y + seen.h;
  const label = (/** @type {number} */ value) => ({ text: `${+value.toPrecision(4)}`, colour: "quiet" });
  for (const { value, at } of ticks(picture.y, seen.y, seen.h - 2, (unit * picture.h) / size.h, 30)) {
    fill(pen, "quiet", { x: seen.x - 5, y: at, w: 4, h: 1 });
    write(pen, label(value), seen.x - 8, at, "right");
  }
  for (const { value, at } of ticks(picture.x, seen.x, seen.w - 50, (unit * picture.w) / size.w, 60)) {
    fill(pen, "quiet", { x: at, y: base + 1, w: 1, h: 5 });
    write(pen, label(value), at + 3, base + 11);
  }
  write(pen, { text: frame.pixel_um ? "mm" : "px", colour: "quiet" }, seen.x + seen.w, base + 11, "right");
}

/** @param {number} zero @param {number} start @param {number} length @param {number} perUnit @param {number} apart */
function* ticks(zero, start, length, perUnit, apart) {
  const step = roundStep(apart / perUnit);
  for (let count = Math.ceil((start - zero) / perUnit / step); ; count++) {
    const at = Math.round(zero + count * step * perUnit);
    if (!(at <= start + length)) return;
    yield { value: count * step, at };
  }
}

/** @param {Pane} pane */
export const dividerAt = ({ seen }) => Math.round(seen.x + state.divider * seen.w);

/** Each side is named beside the divider, and only where there is enough of it. @param {Pen} pen @param {Pane} pane */
export function drawWipe(pen, pane) {
  const { seen } = pane;
  const x = dividerAt(pane);
  const y = seen.y - LINE / 2;
  const left = x - seen.x;
  const right = seen.w - left;
  if (left >= Math.min(widthOf(pen, RAW) + 8, right)) write(pen, RAW, x - 8, y, "right");
  if (right >= Math.min(widthOf(pen, DENOISED) + 8, left)) write(pen, DENOISED, x + 8, y);
  if (left && right) fill(pen, "accent", { x: x - 1, y: seen.y, w: 1, h: seen.h });
  fill(pen, "accent", { x: x - 4, y: seen.y - LINE + 3, w: 7, h: LINE - 4 });
}

/** The band's edges on the screen. @param {Pane} pane */
export const bandAt = ({ picture }) => ({
  top: picture.y + state.band.top * picture.h,
  bottom: picture.y + state.band.bottom * picture.h,
});

/** @param {Pen} pen @param {Pane} pane */
export function drawBand(pen, pane) {
  const { seen } = pane;
  const { top, bottom } = bandAt(pane);
  const inView = (/** @type {number} */ y) => clamp(y, seen.y, seen.y + seen.h);
  const x = seen.x + seen.w + 5;
  fill(pen, "control", { x: x + 8, y: seen.y, w: 4, h: seen.h });
  fill(pen, "band", { x: x + 3, y: inView(top), w: 14, h: inView(bottom) - inView(top) });
  for (const y of [top, bottom]) {
    fill(pen, "band", { x, y: inView(y) - 2, w: 20, h: 4 });
    if (y === inView(y)) fill(pen, "band-line", { x: seen.x, y: Math.round(y), w: seen.w, h: 1 });
  }
}

/** @param {Frame} frame @param {Pane} pane @param {Point} point in the frame's pixels */
export const onScreen = ({ shape }, { picture }, { x, y }) => ({
  x: picture.x + (x / shape[1]) * picture.w,
  y: picture.y + (y / shape[0]) * picture.h,
});

/** @param {Pen} pen @param {Frame} frame @param {Pane} pane */
export function drawCalipers(pen, frame, pane) {
  for (const [index, caliper] of shownCalipers().entries()) {
    const [from, to] = caliper.map((end) => onScreen(frame, pane, end));
    within(pen, pane.seen, () => {
      Object.assign(pen, {
        strokeStyle: colourOf("caliper"),
        lineWidth: 1.5,
        shadowColor: "#000",
        shadowBlur: 3,
      });
      pen.stroke(new Path2D([from, to].map(({ x, y }) => `M${x - 7} ${y}h14M${x} ${y - 7}v14`).join("")));
      pen.setLineDash([2, 4]);
      pen.stroke(new Path2D(`M${from.x} ${from.y}L${to.x} ${to.y}`));
      const x = from.x + (from.x < pane.seen.x + 20 ? 11 : -11);
      const y = from.y + (from.y < pane.seen.y + 20 ? 11 : -11);
      write(pen, { text: `${index + 1}`, colour: "caliper", bold: true }, x, y, "center");
    });
  }
}
