/* global addressOf, selectionKey */
/* exported ViewHistory */

/** Keeps the view in the address, and makes each zoom or selection a step that Back undoes. */
class ViewHistory {
  /**
   * @param {Data} data
   * @param {View} view The viewer's own, which it changes in place.
   */
  constructor(data, view) {
    this.data = data;
    this.view = view;
    this.keptStep = this.step();
    this.mayAddStep = true;
    this.timer = 0;
    // A drag or a held key is one step, however many changes it makes.
    for (const type of ["pointerdown", "keydown"]) {
      addEventListener(type, (event) => Reflect.get(event, "repeat") || this.beginGesture(), true);
    }
  }

  step() {
    const { view } = this;
    const chosen = [view.zoom, view.side, view.hideIdle, view.window, view.reverse, view.subject];
    return JSON.stringify([selectionKey(view), chosen]);
  }

  beginGesture() {
    if (this.timer) this.keep();
    this.mayAddStep = true;
  }

  /** Browsers refuse more than a few changes a second. */
  keepSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.keep(), 100);
  }

  keep() {
    const addsStep = this.mayAddStep && this.step() !== this.keptStep;
    history[addsStep ? "pushState" : "replaceState"](null, "", addressOf(this.data, this.view));
    this.mayAddStep &&= !addsStep;
    this.takeAsKept();
  }

  /** After the address has changed the view. */
  takeAsKept() {
    clearTimeout(this.timer);
    this.timer = 0;
    this.keptStep = this.step();
  }
}
