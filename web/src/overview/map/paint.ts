import type { GlobalToken } from "antd";
import type { CellState, MapServer } from "../queries";
import type { Layout } from "./layout";

type Pen = CanvasRenderingContext2D;
/** Draws in whole device pixels, within a square of `size` at the origin. */
type Shape = (pen: Pen, size: number, line: number) => void;

const LEAST_WARNING_SIZE = 12;
const LEAST_SIZE_WITH_BAR = 18;

function square(pen: Pen, size: number, inset: number) {
  pen.roundRect(inset, inset, size - 2 * inset, size - 2 * inset, size < 10 ? 0 : Math.max(0, size / 6 - inset));
}

const solid: Shape = (pen, size) => {
  pen.beginPath();
  square(pen, size, 0);
  pen.fill();
};

const tint: Shape = (pen, size, line) => {
  pen.globalAlpha = 0.16;
  solid(pen, size, line);
  pen.globalAlpha = 1;
};

const hollow: Shape = (pen, size, line) => {
  tint(pen, size, line);
  square(pen, size, line);
  pen.fill("evenodd");
};

/** Each state has a shape of its own, so that the map reads the same without colour. */
const SHAPES: Record<CellState, Shape> = {
  free: hollow,
  held(pen, size, line) {
    hollow(pen, size, line);
    const margin = Math.max(line + 1, Math.round(size / 3));
    pen.fillRect(margin, margin, Math.max(1, size - 2 * margin), Math.max(1, size - 2 * margin));
  },
  allocated: solid,
  idle(pen, size, line) {
    hollow(pen, size, line);
    pen.fillRect(line, Math.ceil(size / 2), size - 2 * line, Math.floor(size / 2) - line);
  },
  shared(pen, size, line) {
    hollow(pen, size, line);
    pen.fill(new Path2D(`M${line} ${line}V${size - line}H${size - line}z`));
  },
  mig(pen, size, line) {
    solid(pen, size, line);
    for (const third of [1, 2]) pen.clearRect(Math.round((third * (size + line)) / 3) - line, 0, line, size);
  },
  outside(pen, size) {
    pen.globalAlpha = 0.7;
    pen.arc(size / 2, size / 2, size * 0.44, 0, 2 * Math.PI);
    pen.fill();
  },
  cordoned(pen, size, line) {
    tint(pen, size, line);
    pen.stroke(
      new Path2D(
        `M${size * 0.2} ${size * 0.2}L${size * 0.8} ${size * 0.8}m0 ${size * -0.6}L${size * 0.2} ${size * 0.8}`,
      ),
    );
  },
  unavailable(pen, size, line) {
    tint(pen, size, line);
    const margin = Math.floor(size / 5);
    pen.fillRect(margin, Math.round((size - line) / 2), size - 2 * margin, line);
  },
  broken(pen, size, line) {
    const triangle = new Path2D(`M${size / 2} ${line}L${size - line / 2} ${size - line}H${line / 2}z`);
    pen.lineJoin = "round";
    pen.fill(triangle);
    pen.stroke(triangle);
    const width = Math.max(2, Math.round(size / 9));
    pen.clearRect((size - width) / 2, size * 0.36, width, size * 0.28);
    pen.clearRect((size - width) / 2, size * 0.72, width, width);
  },
  asleep(pen, size, line) {
    tint(pen, size, line);
    pen.stroke(new Path2D(`M${size * 0.25} ${size * 0.28}h${size / 2}L${size * 0.25} ${size * 0.72}h${size / 2}`));
  },
  offline(pen, size, line) {
    if (size >= 10) tint(pen, size, line);
    const corner = Math.round((size - line) / 2 - line / 2);
    pen.fillRect(corner, corner, size - 2 * corner || line, size - 2 * corner || line);
  },
};

export const STATES = Object.keys(SHAPES) as CellState[];

function colourOf(state: CellState, token: GlobalToken) {
  const colours: Partial<Record<CellState, string>> = {
    free: token.colorSuccessText,
    asleep: token.colorSuccessText,
    allocated: token.colorPrimary,
    held: token.colorPrimary,
    shared: token.colorPrimary,
    idle: token.colorWarningText,
    mig: token.purple7,
    broken: token.colorErrorText,
  };
  return colours[state] ?? token.colorTextSecondary;
}

/** Clears a canvas and gives it one pixel for each of the screen's. */
function penOf(canvas: HTMLCanvasElement, width: number, height: number) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  return canvas.getContext("2d") as Pen;
}

export function paintState(canvas: HTMLCanvasElement, state: CellState, size: number, token: GlobalToken) {
  const pen = penOf(canvas, size, size);
  pen.fillStyle = pen.strokeStyle = colourOf(state, token);
  pen.lineWidth = Math.round((size < LEAST_SIZE_WITH_BAR ? 1 : 1.6) * devicePixelRatio) || 1;
  SHAPES[state](pen, canvas.width, pen.lineWidth);
  return canvas;
}

type Picture = { layout: Layout; width: number; servers: MapServer[]; singledOut?: CellState; token: GlobalToken };

const pixelsOf = (image: ImageData) => new Uint32Array(image.data.buffer);

function stampOf(state: CellState, size: number, dimmed: boolean, token: GlobalToken) {
  const canvas = document.createElement("canvas");
  const pen = canvas.getContext("2d", { willReadFrequently: true }) as Pen;
  paintState(canvas, state, size, token);
  const image = pen.getImageData(0, 0, canvas.width, canvas.height);
  if (dimmed) image.data.set(image.data.map((value, index) => (index % 4 === 3 ? value / 8 : value)));
  return { side: image.width, pixels: pixelsOf(image) };
}

export function paintMap(canvas: HTMLCanvasElement, { layout, width, servers, singledOut, token }: Picture) {
  const { cells, size, height } = layout;
  const pen = penOf(canvas, width, height);
  const ratio = devicePixelRatio;
  const device = (length: number) => Math.round(length * ratio);
  // Pixels are copied by hand, since thousands of drawImage calls would stall the page each second.
  const image = pen.createImageData(canvas.width, canvas.height);
  const [whole, across, down] = [pixelsOf(image), image.width, image.height];
  // Faults come last and are never tiny, so that one among thousands is seen.
  for (const state of [...STATES.filter((state) => state !== "broken"), "broken" as const]) {
    const drawn = state === "broken" ? Math.max(size, LEAST_WARNING_SIZE) : size;
    const { side, pixels } = stampOf(state, drawn, !!singledOut && singledOut !== state, token);
    const shift = (drawn - size) / 2;
    for (const { server, gpu, x, y } of cells) {
      if (servers[server]?.states[gpu] !== state) continue;
      const left = Math.min(device(Math.max(0, x - shift)), across - side);
      const top = Math.min(device(Math.max(0, y - shift)), down - side);
      for (let row = 0; row < side; row++) {
        for (let column = 0; column < side; column++) {
          whole[(top + row) * across + left + column] = pixels[row * side + column] as number;
        }
      }
    }
  }
  pen.putImageData(image, 0, 0);

  if (size < LEAST_SIZE_WITH_BAR || singledOut) return;
  pen.fillStyle = token.colorTextSecondary;
  for (const { server, gpu, x, y } of cells) {
    const percent = servers[server]?.gpu_percents[gpu];
    if (percent) pen.fillRect(device(x), device(y + size + 2), device((size * percent) / 100), device(2));
  }
}
