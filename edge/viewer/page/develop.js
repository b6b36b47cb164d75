// Grey bytes to pictures: grain, then one table of brightness and contrast, so that neither is flattered.

import { state } from "./state.js";

const MOST_OWN_GRAIN = 0.9; // beyond it, 256 greys hold too little of the denoised picture to recover

/**
 * The least grain that can be mixed from a frame's two pictures; null if none can.
 * A compounded result holds its neighbours' speckle too, which the raw frame cannot take out.
 * @param {Frame} frame
 */
export function leastGrain({ grain, compound }) {
  if (grain === null || grain > MOST_OWN_GRAIN) return null;
  return compound > 1 ? grain : 0;
}

/** @param {Frame} frame */
export function grainOf(frame) {
  const least = leastGrain(frame);
  return least === null || state.grain === null ? frame.grain : Math.max(state.grain, least);
}

let table = new Uint32Array();
let tableKey = "";

/** The colour for each raw grey (high byte) with each denoised one. @param {Frame} frame */
function tableFor(frame) {
  const own = frame.grain ?? 0;
  const more = leastGrain(frame) === null ? 0 : ((grainOf(frame) ?? 0) - own) / (1 - own);
  const key = [more, state.brightness, state.contrast].join();
  if (key === tableKey) return table;
  const gain = 2 ** state.contrast;
  const greys = new Uint8ClampedArray(1 << 16);
  for (let both = 0; both < greys.length; both++) {
    const mixed = (both & 255) + more * ((both >> 8) - (both & 255));
    greys[both] = (Math.min(Math.max(mixed, 0), 255) - 127.5) * gain + 127.5 + 255 * state.brightness;
  }
  table = new Uint32Array(greys).map((grey) => 0xff000000 | (grey * 0x010101));
  tableKey = key;
  return table;
}

/** One picture, which is made again only when its pixels or the table have changed. */
export class Layer {
  #canvas = new OffscreenCanvas(1, 1);
  #image = new ImageData(1, 1);
  /** @type {unknown[]} */
  #made = [];

  /** @param {Pair} pair @param {Frame} frame whose grain applies @param {boolean} denoised */
  develop({ shape: [height, width], pixels }, frame, denoised) {
    const colours = tableFor(frame);
    if (this.#made[0] === pixels && this.#made[1] === colours) return this.#canvas;
    this.#made = [pixels, colours];
    if (this.#image.width !== width || this.#image.height !== height) {
      this.#image = new ImageData(width, height);
      Object.assign(this.#canvas, { width, height });
    }
    const out = new Uint32Array(this.#image.data.buffer);
    const second = denoised ? pixels.subarray(out.length) : pixels;
    for (let i = 0; i < out.length; i++) out[i] = colours[(pixels[i] << 8) | second[i]];
    this.#canvas.getContext("2d")?.putImageData(this.#image, 0, 0);
    return this.#canvas;
  }
}
