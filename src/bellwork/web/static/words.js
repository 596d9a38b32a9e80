// Numbers, moves and cells as text.

const ARROWS = ["↖↑↗", "←·→", "↙↓↘"];

export const arrow = ([down, right]) => ARROWS[Math.sign(down) + 1][Math.sign(right) + 1];

export function fixed(value, decimals) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "" : value > 0 ? "∞" : "−∞";
  const text = Math.abs(value) < 1e7 ? value.toFixed(decimals) : value.toExponential(1);
  return text.replace(/^-(?=[0.]+$)/, "").replace("-", "−");
}

export const brief = (value, digits = 4) => `${Number(Number(value).toPrecision(digits))}`.replace("-", "−");

export const signed = (value) => (value > 0 ? "+" : "") + brief(value);

export function describe({ wall, terminal, reward, jump, send, wind }) {
  const pays = reward ? ` ${signed(reward)}` : "";
  if (wall) return "wall";
  if (terminal) return `terminal${pays}`;
  if (jump) return `jump to ${jump}${pays}`;
  if (send) return `send to ${send}${pays}`;
  if (wind) return `wind ${wind}${pays}`;
  return reward ? `reward${pays}` : "floor";
}

/** The few characters that mark a cell which is neither floor, wall nor terminal. */
export function badge({ reward, jump, send, wind }) {
  const marks = [jump && `⇢${jump}`, send && "↩", wind && `≋${windArrows(wind)}`, reward && signed(reward)];
  return marks.filter(Boolean).join(" ");
}

function windArrows(wind) {
  if (Array.isArray(wind)) return `${wind}`;
  const [way, strength = 1] = `${wind}`.split(" ");
  const step = [way.includes("down") - way.includes("up"), way.includes("right") - way.includes("left")];
  return arrow(step) + (strength > 1 ? strength : "");
}
