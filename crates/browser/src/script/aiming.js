/* global roost */
// Where to point at an element, once it can take the pointer.

const SPOTS = [0.5, 0.1, 0.9].flatMap((x) => [0.5, 0.1, 0.9].map((y) => [x, y]));

function elementAt({ x, y }) {
  let element = document.elementFromPoint(x, y);
  for (let inner; (inner = element?.shadowRoot?.elementFromPoint(x, y)) && inner !== element;)
    element = inner;
  return element;
}

/** Another control inside it does not count: the step was judged by this one. */
function reaches(element, hit) {
  const control = roost.controlOf(element);
  return roost.controlOf(hit) === control && !!(control || roost.closest(hit, (other) => other === element));
}

function* spots(surface) {
  for (const box of surface.getClientRects()) {
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const [width, height] = [Math.min(box.right, innerWidth) - left, Math.min(box.bottom, innerHeight) - top];
    if (width >= 1 && height >= 1)
      yield* SPOTS.map(([x, y]) => ({ x: left + width * x, y: top + height * y }));
  }
}

/** Scripts move things through `style`, and style sheets through animations. */
function mayMove(element) {
  const animated = new Set(document.getAnimations().map(({ effect }) => effect?.target));
  return !!roost.closest(element, (other) => animated.has(other) || other.hasAttribute('style'));
}

function covered(hit) {
  if (!hit) return roost.fail('busy', 'is out of view');
  const name = roost.name(hit);
  const called = name && name.length <= 80 ? ` ${JSON.stringify(name)}` : '';
  return roost.fail('busy', `is covered by ${roost.role(hit) ?? `<${hit.localName}>`}${called}`);
}

function scroller(start, isSideways) {
  const scrolls = (element) => {
    const style = getComputedStyle(element);
    const spare = isSideways
      ? element.scrollWidth - element.clientWidth
      : element.scrollHeight - element.clientHeight;
    return spare > 1 && /auto|scroll/.test(isSideways ? style.overflowX : style.overflowY);
  };
  const found = roost.closest(start, scrolls);
  return found && found !== document.body && found !== document.documentElement ? found : null;
}

let guarded = null;
let hasMissed = false;
let drag = null;

Object.assign(roost, {
  aim(number, { presses, mustScroll }) {
    roost.actAs('agent');
    const element = roost.element(number);
    const surfaces = [element, ...(roost.isField(element) ? roost.labelsOf(element) : [])];
    const shown = surfaces.filter(roost.isVisible);
    if (!shown.length) roost.fail('busy', 'is not visible');
    if (presses && roost.isDisabled(element)) roost.fail('busy', 'is disabled');
    for (const block of mustScroll ? ['center', 'end', 'start'] : [null, 'center', 'end', 'start']) {
      for (const surface of shown) {
        if (block) surface.scrollIntoView({ block, inline: 'nearest', behavior: 'instant' });
        const spot = spots(surface).find((spot) => reaches(element, elementAt(spot)));
        if (!spot) continue;
        if (presses) [guarded, hasMissed, drag] = [element, false, null];
        return {
          ...spot,
          isStill: !block && !mayMove(surface),
          control: presses ? roost.describe(element) : null,
        };
      }
    }
    const [middle] = spots(shown[0]);
    return covered(middle && elementAt(middle));
  },

  /** From a point in a child frame to the same one in this document. */
  through(frame, point) {
    const owner = roost.ownerOf(frame) ?? roost.fail('busy', 'is in a frame that is not ready');
    const [box, style] = [owner.getBoundingClientRect(), getComputedStyle(owner)];
    const x =
      box.left +
      (owner.clientLeft + parseFloat(style.paddingLeft) + point.x) * (box.width / owner.offsetWidth);
    const y =
      box.top +
      (owner.clientTop + parseFloat(style.paddingTop) + point.y) * (box.height / owner.offsetHeight);
    const hit = Number.isFinite(x + y) ? elementAt({ x, y }) : null;
    return hit === owner ? { x, y, isStill: point.isStill && !mayMove(owner) } : covered(hit);
  },

  // Alone, `:hover` matches only links in a page that has no doctype.
  isHovered: (number) =>
    (roost.controlOf(roost.element(number)) ?? roost.element(number)).matches(':hover:not(:root)'),

  /** Whether the press was held back, since something else had come under the pointer. */
  hasMissed() {
    const answer = hasMissed;
    [guarded, hasMissed] = [null, false];
    return answer;
  },

  isDragging: () => !!drag && !drag.defaultPrevented,

  /** By screens. With no distance, it brings the element into view. */
  scroll(number, across, down) {
    const element = number ? roost.element(number) : null;
    if (element && !across && !down) element.scrollIntoView({ block: 'center', behavior: 'instant' });
    const page = document.scrollingElement ?? document.documentElement;
    const pageScrolls = across ? page.scrollWidth > innerWidth : page.scrollHeight > innerHeight;
    const start = element ?? (pageScrolls ? null : elementAt({ x: innerWidth / 2, y: innerHeight / 2 }));
    const box = scroller(start, !!across) ?? page;
    box.scrollBy({ left: across * box.clientWidth, top: down * box.clientHeight, behavior: 'instant' });
    return [box.scrollTop, Math.max(box.scrollHeight - box.clientHeight, 0)].map(Math.round);
  },
});

roost.listen(
  ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click', 'dblclick', 'contextmenu'],
  (event, hit) => {
    if (!roost.byAgent) return;
    if (guarded && event.type === 'pointerdown') [hasMissed, guarded] = [!reaches(guarded, hit), null];
    if (!hasMissed) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
);
roost.listen(['dragstart'], (event) => (drag = event));
