// The reader's place, which stays put while charts above it are drawn or change their height.
// Browsers' own anchoring loses it when the anchoring element is replaced, and Safari has none.

const GAP = 12; // between the bar and what is scrolled to
const READING_DEPTH = 0.25; // of the window below the bar

class Place {
  /** `onMove` is called when the reader has scrolled, or moved on by keyboard. */
  constructor(bar, onMove) {
    this.bar = bar;
    this.places = [...document.querySelectorAll("[data-place]")];
    this.hold(this.underEye());
    const observer = new ResizeObserver(() => this.steady());
    for (const node of [bar, ...this.places]) observer.observe(node);
    window.addEventListener("scroll", () => {
      if (!this.steady()) return;
      this.hold(this.underEye());
      this.unreached = null;
      onMove();
    });
    const main = document.querySelector("main");
    main.addEventListener("pointerdown", ({ target }) => this.holdAround(target));
    main.addEventListener("focusin", ({ target }) => {
      this.uncover(target);
      if (target.tabIndex >= 0 && target.matches(":focus-visible")) onMove();
    });
    main.addEventListener("keydown", ({ key, target }) => {
      // In a search field that holds text, it clears that first.
      if (key === "Escape" && !target.value) bar.querySelector("select").focus();
    });
    bar.addEventListener("keydown", (event) => this.leaveBar(event));
  }

  /** The places that are neither hidden nor folded away. */
  get landmarks() {
    return this.places.filter((node) => node.checkVisibility());
  }

  get barBottom() {
    return this.bar.getBoundingClientRect().bottom;
  }

  /** What to give `go` to come back here. */
  get bookmark() {
    const named = this.node.closest("[id]");
    if (!window.scrollY) return { at: null };
    return { at: named.id, offset: named.getBoundingClientRect().top - this.barBottom };
  }

  underEye() {
    const depth = window.scrollY ? READING_DEPTH * (window.innerHeight - this.barBottom) : 0;
    const below = (node) => node.getBoundingClientRect().bottom > this.barBottom + depth;
    return this.landmarks.find(below) ?? this.landmarks.at(-1);
  }

  hold(node) {
    this.node = node;
    this.scrolled = window.scrollY;
    this.top = this.depthOf(node);
  }

  holdAround(target) {
    this.steady();
    this.hold(target.closest("[data-place]") ?? this.node);
  }

  /** The scroll position that would put the node right under the bar. */
  depthOf(node) {
    return node.getBoundingClientRect().top + window.scrollY - this.bar.offsetHeight;
  }

  /** Undo what the layout did to the held node. Says whether the reader has scrolled too. */
  steady() {
    const root = document.documentElement;
    root.style.setProperty("--bar", `${this.bar.offsetHeight + GAP}px`);
    if (!this.node.checkVisibility()) this.hold(this.underEye());
    const shift = this.depthOf(this.node) - this.top;
    // A page that gets shorter takes the window up with its end.
    const pushed = shift < 0 && window.scrollY >= root.scrollHeight - root.clientHeight - 1;
    const from = pushed ? Math.max(this.scrolled, window.scrollY) : window.scrollY;
    const moved = Math.abs(from - this.scrolled) >= 1;
    if (Math.abs(shift) >= 1) {
      window.scrollTo(window.scrollX, from + shift);
      this.top += shift;
      this.scrolled += shift;
    }
    return moved;
  }

  go({ at, offset = GAP }) {
    this.steady();
    const target = at && document.getElementById(at);
    const depth = target ? Math.max(0, this.depthOf(target) - offset) : 0;
    window.scrollTo(0, depth);
    const around = target?.closest("[data-place]") ?? target?.querySelector("[data-place]");
    this.hold(around || this.landmarks[0]);
    // Until the charts are drawn, the page may be too short to get there.
    this.unreached = depth - window.scrollY > 1 ? { at, offset } : null;
  }

  /** Finish a jump that fell short, unless the reader has scrolled since. */
  arrive() {
    if (!this.steady() && this.unreached) this.go(this.unreached);
    this.unreached = null;
  }

  /** Browsers take an element under the bar to be in view. */
  uncover(target) {
    const covered = this.barBottom + GAP - target.getBoundingClientRect().top;
    if (covered > 0 && target.tabIndex >= 0 && target.matches(":focus-visible")) {
      window.scrollBy(0, -covered);
    }
    this.holdAround(target);
  }

  /** Tab goes from the bar to what is on the screen, not back to the top of the page. */
  leaveBar(event) {
    if (event.key !== "Tab" || event.shiftKey || event.target.id !== "task") return;
    event.preventDefault();
    const stops = document.querySelectorAll("main :is(a, button, input, summary):not(:disabled)");
    const inView = (node) => {
      const { top, bottom } = node.getBoundingClientRect();
      return node.checkVisibility() && top >= this.barBottom + GAP && bottom <= window.innerHeight;
    };
    focusInPlace([...stops].find(inView) ?? this.node);
  }
}

function focusInPlace(node) {
  if (node.tabIndex < 0) node.tabIndex = -1;
  node.focus({ preventScroll: true });
}
