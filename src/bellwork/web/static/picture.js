// Draw the board on a canvas. Lengths are in cells; the detail depends on how large a cell is.

import { channels, css, shading } from "./colours.js";
import { isStart, kindOf, shapeOf } from "./drawing.js";
import { badge, fixed, signed } from "./words.js";

// The least side of a cell, in CSS pixels, for each kind of detail.
export const LEAST = { lines: 7, arrows: 9, wedges: 14, tiles: 26, numbers: 38, names: 64, qNumbers: 72 };
const GAP = 0.022;
const FONT = 'system-ui, "Segoe UI", sans-serif';

/** `scene` has the drawing, the frame or null, `show`, the colours, and any marks on cells. */
export function drawBoard(canvas, scene, side, density) {
  new Picture(canvas, scene, side, density).draw();
}

class Picture {
  constructor(canvas, scene, side, density) {
    Object.assign(this, scene, { side });
    [this.rows, this.columns] = shapeOf(scene.drawing);
    this.pixels = side * density;
    canvas.width = Math.max(1, Math.round(this.columns * this.pixels));
    canvas.height = Math.max(1, Math.round(this.rows * this.pixels));
    this.pen = canvas.getContext("2d");
    this.pen.scale(this.pixels, this.pixels);
    Object.assign(this.pen, { lineCap: "round", lineJoin: "round", textBaseline: "middle" });
    this.shade = shading(this.colours, this.frame?.range ?? [0, 0], this.drawing.minimize);
    this.hasWedges = this.show === "q" && Boolean(this.frame?.q) && side >= LEAST.wedges;
    this.radius = side >= LEAST.tiles ? 0.07 : 0;
    this.looks = new Map();
  }

  draw() {
    const { frame, side } = this;
    if (side >= LEAST.tiles) this.tiles();
    else this.mosaic();
    if (this.hasWedges) this.eachCell((...cell) => this.wedges(...cell));
    else if (frame && !this.walk) this.trail(frame.path);
    if (this.walk) this.trail(this.walk);
    if (side >= LEAST.arrows && frame && !this.hasWedges) this.arrows();
    this.eachCell((x, y, look, index) => this.label(x, y, look, index));
    this.marks();
  }

  eachCell(visit) {
    this.drawing.map.forEach((line, row) =>
      line.forEach((symbol, column) => visit(column, row, this.lookOf(symbol), row * this.columns + column)),
    );
  }

  /** A symbol's kind, with its own colour if it is not coloured by value. */
  lookOf(symbol) {
    if (symbol === this.latest?.symbol) return this.latest;
    if (!this.looks.has(symbol)) {
      const kind = kindOf(this.drawing, symbol);
      const worth = (this.drawing.minimize ? -kind.reward : kind.reward) || Number(symbol === "G");
      const solid = worth > 0 ? "goal" : worth < 0 ? "fire" : "plain";
      const colour = kind.wall ? "wall" : kind.terminal || kind.send ? solid : null;
      this.looks.set(symbol, { ...kind, symbol, colour, badge: badge(kind), rgb: colour && channels(this.colours[colour]) });
    }
    return (this.latest = this.looks.get(symbol));
  }

  fillOf(look, index) {
    return look.rgb ?? this.shade(this.frame?.values[index]);
  }

  tiles() {
    const { pen, colours } = this;
    pen.fillStyle = colours.page;
    pen.fillRect(0, 0, this.columns, this.rows);
    Object.assign(pen, { strokeStyle: colours.line, lineWidth: 1 / this.side });
    this.eachCell((x, y, look, index) => {
      const fill = this.fillOf(look, index);
      this.tile(x, y, GAP);
      pen.fillStyle = css(fill);
      pen.fill();
      if (!look.rgb) pen.stroke();
    });
  }

  tile(x, y, inset) {
    this.pen.beginPath();
    this.pen.roundRect(x + inset, y + inset, 1 - 2 * inset, 1 - 2 * inset, Math.max(this.radius + GAP - inset, 0));
  }

  /** One pixel a cell, stretched: far quicker than a shape for each. */
  mosaic() {
    const { pen, rows, columns } = this;
    const image = new ImageData(columns, rows);
    const { data } = image;
    data.fill(255);
    this.eachCell((x, y, look, index) => {
      const rgb = this.fillOf(look, index);
      for (let channel = 0; channel < 3; channel++) data[4 * index + channel] = rgb[channel];
    });
    const small = new OffscreenCanvas(columns, rows);
    small.getContext("2d").putImageData(image, 0, 0);
    pen.imageSmoothingEnabled = this.pixels < 1;
    pen.drawImage(small, 0, 0);
    if (this.side < LEAST.lines) return;
    pen.fillStyle = `${this.colours.faint}30`;
    for (let row = 0; row < rows; row++) pen.fillRect(0, row, columns, 1 / this.pixels);
    for (let column = 0; column < columns; column++) pen.fillRect(column, 0, 1 / this.pixels, rows);
  }

  wedges(x, y, look, index) {
    if (look.rgb) return;
    const { pen, frame, colours } = this;
    const count = frame.directions.length;
    const [half, spread] = [0.5 - GAP, count === 4 ? 1 : 0.4];
    pen.save();
    if (this.side >= LEAST.names) {
      this.tile(x, y, GAP);
      pen.clip();
    }
    frame.directions.forEach(([down, right], action) => {
      const q = frame.q[index * count + action];
      const edge =
        down && right
          ? [[right * spread, down], [right, down], [right, down * spread]]
          : [[right + down * spread, down + right * spread], [right - down * spread, down - right * spread]];
      pen.beginPath();
      pen.moveTo(x + 0.5, y + 0.5);
      for (const [across, along] of edge) pen.lineTo(x + 0.5 + across * half, y + 0.5 + along * half);
      pen.closePath();
      Object.assign(pen, { fillStyle: css(this.shade(q)), strokeStyle: `${colours.faint}38`, lineWidth: 1 / this.side });
      pen.fill();
      pen.stroke();
    });
    pen.restore();
    frame.directions.forEach(([down, right], action) => {
      const isBest = frame.best[index] & (1 << action);
      const hasNumbers = this.side >= LEAST.qNumbers * (count === 4 ? 1 : 1.6);
      const [across, along] = count === 4 ? [0.28, 0.33] : [0.32, 0.36];
      if (hasNumbers) {
        const style = { size: count === 4 ? 0.125 : 0.085, width: count === 4 ? 0.36 : 0.27, weight: isBest ? 700 : 400 };
        const text = fixed(frame.q[index * count + action], frame.decimals);
        this.text(text, x + 0.5 + right * across, y + 0.5 + down * along, colours.ink, style);
      }
      if (!isBest) return;
      pen.beginPath();
      this.arrowhead(x, y, [down, right], ...(hasNumbers ? [0.085, 0.05] : [0.36, 0.15]));
      pen.fillStyle = colours.ink;
      pen.fill();
    });
  }

  /** A line through the cells, dotted where it jumps, with a stop around each number. */
  trail(indices) {
    const { pen, colours, side } = this;
    const hasStops = side >= LEAST.numbers;
    const [line, jumps, stops] = [new Path2D(), new Path2D(), new Path2D()];
    const centres = indices.map((index) => this.placeOf(index).map((at) => at + 0.5));
    centres.forEach(([x, y], step) => {
      const isSolid = this.lookOf(this.drawing.map[y - 0.5][x - 0.5]).rgb;
      if (hasStops && !isSolid && !this.hasWedges) stops.roundRect(x - 0.315, y - 0.17, 0.63, 0.34, 0.17);
      const [fromX, fromY] = centres[step - 1] ?? [x, y];
      const length = Math.hypot(x - fromX, y - fromY);
      if (!length) return;
      const share = hasStops && isSolid ? 1 - 0.38 / length : 1; // keep clear of a terminal's label
      const path = length > 1.5 ? jumps : line;
      path.moveTo(fromX, fromY);
      path.lineTo(fromX + (x - fromX) * share, fromY + (y - fromY) * share);
    });
    pen.save();
    Object.assign(pen, { strokeStyle: colours.path, fillStyle: colours.floor });
    pen.lineWidth = hasStops ? 0.06 : Math.max(0.22, 2.5 / side);
    pen.stroke(line);
    pen.stroke(stops);
    pen.setLineDash([0, 2 * pen.lineWidth]);
    pen.stroke(jumps);
    pen.fill(stops);
    pen.restore();
  }

  arrows() {
    const { pen, frame } = this;
    const all = (1 << frame.directions.length) - 1;
    pen.fillStyle = this.colours.ink;
    this.eachCell((x, y, look, index) => {
      const best = frame.best[index];
      if (look.rgb || best === all) return; // where every move is as good, arrows say nothing
      const isAlone = !(best & (best - 1));
      const shape = this.side >= LEAST.numbers ? [0.455, 0.085] : isAlone ? [0.14, 0.24] : [0.36, 0.17];
      pen.beginPath();
      frame.directions.forEach((way, action) => best & (1 << action) && this.arrowhead(x, y, way, ...shape));
      pen.fill();
    });
  }

  arrowhead(x, y, [down, right], reach, size) {
    const length = Math.hypot(down, right);
    const [dx, dy] = [(right / length) * size, (down / length) * size];
    const [tipX, tipY] = [x + 0.5 + (right * reach) / length ** 0.5, y + 0.5 + (down * reach) / length ** 0.5];
    this.pen.moveTo(tipX, tipY);
    this.pen.lineTo(tipX - dx - 0.85 * dy, tipY - dy + 0.85 * dx);
    this.pen.lineTo(tipX - dx + 0.85 * dy, tipY - dy - 0.85 * dx);
  }

  label(x, y, look, index) {
    const { colours, frame, side } = this;
    if (isStart(this.drawing, y, x)) this.start(x, y);
    if (side < LEAST.numbers) {
      if (side < LEAST.lines && look.colour === "goal") this.beacon(x, y, colours.goal);
      if (!look.rgb && look.badge) this.dot(x + 0.8, y + 0.2, 0.13, look.reward < 0 ? colours.fire : colours.goal);
      return;
    }
    if (look.wall) return;
    const value = frame ? fixed(frame.values[index], frame.decimals) : "";
    if (side >= LEAST.names && !(this.hasWedges && !look.rgb)) {
      const style = { size: Math.max(0.085, 10 / side), align: "left" };
      this.text(`${y},${x}`, x + 0.08, y + 0.13, look.rgb ? "#ffffffcc" : `${colours.ink}a0`, style);
    }
    if (look.rgb) {
      const title = look.send ? look.badge : look.reward ? signed(look.reward) : look.symbol;
      this.text(title, x + 0.5, y + 0.5, "#fff", { size: 0.3, width: 0.68, weight: 700 });
      if (side >= LEAST.names && value && look.terminal) this.text(`V = ${value}`, x + 0.5, y + 0.8, "#fff", { size: Math.max(0.1, 10 / side) });
      return;
    }
    if (!this.hasWedges) this.text(value, x + 0.5, y + 0.51, colours.ink, { size: side < 90 ? 0.25 : 0.19, width: side < 90 ? 0.64 : 0.56, weight: 600 });
    const style = { size: Math.max(0.12, 11 / side), width: 0.8, weight: 700, align: "right" };
    if (look.badge) this.text(look.badge, x + 0.93, y + (this.hasWedges ? 0.68 : 0.78), colours.ink, style);
  }

  start(x, y) {
    const { colours, side } = this;
    if (side < LEAST.numbers) return this.beacon(x, y, colours.accent);
    const isCrowded = this.hasWedges && this.frame.directions.length > 4; // its corners hold numbers
    const radius = Math.max(isCrowded ? 0.06 : 0.085, 7 / side);
    const inset = isCrowded ? 0.34 : 0.07 + radius;
    const [centreX, centreY] = [x + inset, y + 1 - inset];
    this.dot(centreX, centreY, radius, colours.accent);
    this.text("S", centreX, centreY + radius / 12, colours["on-accent"], { size: 1.3 * radius, weight: 700 });
  }

  /** The cells that the Bellman sum draws on, its own cell, the cursor and the walker. */
  marks() {
    const { colours, frame } = this;
    const actions = frame?.sum?.actions ?? [];
    const leading = actions.filter((action, place) => (this.lit === null ? action.best : place === this.lit));
    const [all, main] = [actions, leading].map((some) => new Set(some.flatMap((action) => action.sources)));
    const own = this.cell?.toReversed();
    for (const index of all) {
      const [place, isMain] = [this.placeOf(index), main.has(index)];
      this.outline(place, colours.accent, isMain ? 3 : 2, !isMain, `${place}` === `${own}` ? 4 : 0);
    }
    if (own) this.outline(own, colours.ink, 4);
    if (this.cursor) this.outline(this.cursor.toReversed(), colours.ink, 2, true, 8);
    if (this.walk) {
      const [x, y] = this.placeOf(this.walk.at(-1));
      if (this.side < LEAST.numbers) return this.beacon(x, y, colours.ink);
      this.dot(x + 0.5, y + 0.2, 0.14, colours.floor);
      this.dot(x + 0.5, y + 0.2, 0.11, colours.accent);
    }
  }

  outline([x, y], colour, thickness, isDashed = false, inset = 0) {
    const { pen } = this;
    const unit = Math.min(Math.max(this.side / 110, 0.6), 1.6) / this.side;
    const width = thickness * unit;
    pen.save();
    Object.assign(pen, { strokeStyle: colour, lineWidth: width });
    if (isDashed) pen.setLineDash([1.5 * width, 2.5 * width]);
    this.tile(x, y, this.side < LEAST.tiles ? -width / 2 : inset * unit + width / 2);
    pen.stroke();
    pen.restore();
  }

  /** A dot that can be found however small the cells are. */
  beacon(x, y, colour) {
    const radius = Math.max(0.3, 5 / this.side);
    this.dot(x + 0.5, y + 0.5, 1.3 * radius, this.colours.floor);
    this.dot(x + 0.5, y + 0.5, radius, colour);
  }

  dot(x, y, radius, colour) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    this.pen.fillStyle = colour;
    this.pen.fill();
  }

  /** Text is set in pixels, since browsers round tiny fonts. It shrinks to fit `width`. */
  text(text, x, y, colour, { size, width = 0.84, weight = 400, align = "center" }) {
    const { pen, pixels } = this;
    const font = `${weight} ${Math.round(Math.min(size, width / (0.62 * text.length)) * pixels)}px ${FONT}`;
    if (font !== this.font) pen.font = this.font = font;
    Object.assign(pen, { fillStyle: colour, textAlign: align });
    pen.resetTransform();
    pen.fillText(text, x * pixels, y * pixels);
    pen.scale(pixels, pixels);
  }

  placeOf(index) {
    return [index % this.columns, Math.floor(index / this.columns)];
  }
}
