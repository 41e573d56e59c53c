// Lets whatever changes the state ask for a drawing, without knowing the views.

let render = () => {};
let due = false;

/** @param {() => void} renderer */
export function onRedraw(renderer) {
  render = renderer;
}

/** Draws the page once the running code has ended, and once however often it asked. */
export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    render();
  });
}
