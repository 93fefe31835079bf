// The window onto a picture: pan, zoom, and keeping one node still while the picture changes around it.

const canvas = byId("canvas");
const scene = byId("scene");
const camera = { x: 0, y: 0, scale: 1 };
/** The smallest scale at which text can be read. */
const LEGIBLE = 0.75;
let picture = { boxes: new Map() };

function look(changes) {
  Object.assign(camera, changes);
  scene.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
}

const pan = (x, y) => look({ x: camera.x + x, y: camera.y + y });
const onScreen = box => [camera.x + camera.scale * (box.left + box.width / 2), camera.y + camera.scale * box.top];

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(3, Math.max(0.01, camera.scale * factor));
  look({ scale, x: x - (x - camera.x) * scale / camera.scale, y: y - (y - camera.y) * scale / camera.scale });
}

/** Shows the whole picture, or its start if that would take a scale below `least`. */
function fit(least = 0) {
  const whole = scene.getBBox();
  const [width, height] = [canvas.clientWidth - 24, canvas.clientHeight - 24];
  const scale = Math.max(least, 0.01, Math.min(1, width / whole.width, height / whole.height));
  const [first] = picture.boxes.values();
  const middle = first && whole.width * scale > width + 1 ? first.left + first.width / 2 : whole.x + whole.width / 2;
  look({ scale, x: 12 + width / 2 - scale * middle, y: 12 - scale * whole.y + Math.max(0, height - whole.height * scale) / 2 });
}

/** Brings one of these nodes into view, unless one is there. */
function reveal(ids) {
  const boxes = [...ids].map(id => picture.boxes.get(id)).filter(Boolean);
  const isVisible = ([x, y]) => x > 40 && x < canvas.clientWidth - 40 && y > 0 && y < canvas.clientHeight - 24;
  if (!boxes.length || camera.scale >= LEGIBLE / 2 && boxes.map(onScreen).some(isVisible)) return;
  look({ scale: Math.max(camera.scale, LEGIBLE) });
  const [x, y] = onScreen(boxes[0]);
  pan(canvas.clientWidth / 2 - x, canvas.clientHeight / 2 - y);
}

/** Replaces the picture. The `pinned` node stays where it is on the screen, or else the one nearest the middle does. */
function display(next, pinned) {
  const distance = id => {
    const [x, y] = onScreen(picture.boxes.get(id));
    return id === pinned ? -1 : Math.hypot(x - canvas.clientWidth / 2, y - canvas.clientHeight / 2);
  };
  const shared = [...picture.boxes.keys()].filter(id => next.boxes.has(id));
  const anchor = shared.reduce((best, id) => distance(id) < distance(best) ? id : best, shared[0]);
  if (anchor !== undefined) {
    const [from, to] = [onScreen(picture.boxes.get(anchor)), onScreen(next.boxes.get(anchor))];
    pan(from[0] - to[0], from[1] - to[1]);
  }
  picture = next;
  scene.replaceChildren(make("svg:g", {}, next.elements));
  if (anchor === undefined) fit(LEGIBLE);
}

canvas.addEventListener("wheel", event => {
  event.preventDefault();
  const { left, top } = canvas.getBoundingClientRect();
  zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 500)), event.clientX - left, event.clientY - top);
}, { passive: false });

/** How far the pointer has moved since it was pressed. A drag is no click. */
let dragged = 0;
canvas.addEventListener("pointerdown", () => dragged = 0);
canvas.addEventListener("pointermove", event => {
  if (event.buttons !== 1) return;
  dragged += Math.hypot(event.movementX, event.movementY);
  if (dragged > 4) canvas.setPointerCapture(event.pointerId);
  pan(event.movementX, event.movementY);
});
