/* exported byId, element, swatch, themeColour, prepareCanvas, showTooltip, hideTooltip, clamp,
   press */

/** @param {string} id */
function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * Strings become text, never markup.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const name in attributes) made.setAttribute(name, attributes[name]);
  made.append(...children);
  return made;
}

/**
 * @param {string} fill
 * @param {string} text
 */
function swatch(fill, text) {
  return element("span", {}, element("i", { class: "swatch", style: `background:${fill}` }), text);
}

/**
 * @param {Element} button
 * @param {boolean} isPressed
 */
function press(button, isPressed) {
  button.setAttribute("aria-pressed", `${isPressed}`);
}

/** @param {string} name */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Clears a canvas, and scales it so that a unit is a CSS pixel.
 * @param {HTMLElement} canvas
 * @param {number} height
 */
function prepareCanvas(canvas, height) {
  if (!(canvas instanceof HTMLCanvasElement)) throw new Error("not a canvas");
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/**
 * @param {MouseEvent} event
 * @param {(Node | string)[]} lines
 */
function showTooltip(event, lines) {
  const card = byId("tooltip");
  card.replaceChildren(...lines.map((line) => element("div", {}, line)));
  card.style.left = "0";
  card.hidden = !lines.length;
  const below = event.clientY + 16;
  const top = below + card.offsetHeight < innerHeight ? below : below - 28 - card.offsetHeight;
  card.style.top = `${Math.max(0, top)}px`;
  card.style.left = `${clamp(event.clientX + 14, 0, innerWidth - card.offsetWidth - 20)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}
