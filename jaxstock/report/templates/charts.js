// Draws each figure that the page holds, and does what depends on the reader's screen.
(() => {
  const LETTER = 7, LINE = 15; // the size of a label's text, in pixels
  const MAX_LINES = 6, PAGE_HEIGHT = 880;

  const axisNames = (layout) => Object.keys(layout).filter((name) => /^[xy]axis\d*$/.test(name));
  const axesOverDates = (layout) =>
    axisNames(layout).filter((name) => {
      const { anchor = "x", type } = layout[name];
      return name[0] === "y" && type !== "category" && layout[anchor.replace("x", "xaxis")]?.type === "date";
    });
  const letters = (text) => text.match(/&#?\w+;|./gsu) ?? []; // an entity stays whole

  // Each relayout is a redraw, so it is skipped if nothing would change.
  function update(chart, changes) {
    const current = (path) => path.split(".").reduce((part, key) => part?.[key], chart.layout);
    if (Object.entries(changes).some(([path, value]) => current(path) !== value)) Plotly.relayout(chart, changes);
  }

  // Breaks after a space or a separator where it can. Names often differ at their end, so that stays.
  function wrap(text, width) {
    const most = Math.max(Math.floor(width / LETTER), 10), lines = [];
    let rest = letters(String(text));
    while (rest.length > most) {
      const cut = rest.slice(0, most + 1).findLastIndex((one) => " _-/,=".includes(one)) + 1 || most;
      lines.push(rest.splice(0, cut).join(""));
      if (lines.length === MAX_LINES - 1 && rest.length > most) rest = ["…", ...rest.slice(1 - most)];
    }
    return [...lines, rest.join("")];
  }

  // Long names do not fit beneath bars, so the bars are laid on their side.
  function turnBars({ data, layout }) {
    const isPlain = axisNames(layout).length === 2 && data.every((trace) => trace.type === "bar" && !trace.hovertemplate);
    if (!isPlain || layout.xaxis.type !== "category") return;
    const names = [...new Set(data.flatMap((trace) => trace.x))].map(String);
    if (names.length * Math.max(...names.map((name) => name.length)) * LETTER < 280) return;
    for (const trace of data) Object.assign(trace, { x: trace.y, y: trace.x, orientation: "h" });
    [layout.xaxis, layout.yaxis] = [layout.yaxis, { ...layout.xaxis, autorange: "reversed" }];
    layout.hovermode = "y unified";
  }

  // Plotly's own buttons stay in one row, however narrow the screen.
  function addButtons(chart, menu) {
    const row = Object.assign(document.createElement("div"), { className: "choices" });
    const press = (chosen) => [...row.children].forEach((one, at) => one.setAttribute("aria-pressed", at === chosen));
    menu.buttons.forEach(({ label, method = "restyle", args }, at) => {
      const onclick = () => Plotly[method](chart, ...args).then(() => press(at));
      row.append(Object.assign(document.createElement("button"), { textContent: label, onclick }));
    });
    press(menu.active ?? 0);
    chart.after(row);
  }

  // Wraps the labels to the chart's width, and makes it as tall as they need.
  function fit(chart, given) {
    const width = chart.parentElement.clientWidth, layout = { width, height: given.height };
    const names = axisNames(chart._fullLayout);
    const { type, _categories: rows, scaleanchor } = chart._fullLayout.yaxis ?? {};
    if (type === "category") {
      const labels = rows.map((row) => wrap(row, 0.36 * width));
      const aliases = Object.fromEntries(rows.map((row, at) => [row, labels[at].join("<br>")]));
      const rowHeight = LINE * Math.max(...labels.map((lines) => lines.length)) + 11;
      Object.assign(layout, { "yaxis.labelalias": aliases, "yaxis.dtick": 1, height: 100 + rows.length * rowHeight });
    }
    if (scaleanchor) layout.height = Math.min(given.height, width + 60);
    const needed = given.meta?.annotations_need_width;
    if (needed) layout.annotations = width < needed ? [] : structuredClone(given.annotations);
    update(chart, layout);
    chart.style.setProperty("--print-scale", Math.min(PAGE_HEIGHT / chart._fullLayout.height, 1));

    const titles = {}; // the axes' lengths are known only now
    for (const name of names.filter((name) => given[name]?.title?.text)) {
      titles[`${name}.title.text`] = wrap(given[name].title.text, chart._fullLayout[name]._length).join("<br>");
    }
    update(chart, titles);
  }

  // Plotly spaces its ticks without measuring their labels.
  function thinTicks(chart) {
    const kept = [], labels = [...chart.querySelectorAll(".xaxislayer-above text, .yaxislayer-above text")].reverse();
    const boxes = labels.map((label) => label.getBoundingClientRect());
    const apart = (a, b) => a.right + 4 <= b.left || b.right + 4 <= a.left || a.bottom <= b.top || b.bottom <= a.top;
    boxes.forEach((box, at) => {
      const fits = kept.every((other) => apart(box, other));
      labels[at].style.visibility = fits ? "" : "hidden";
      if (fits) kept.push(box);
    });
  }

  // The y range of the points within the dates that are shown, or null if those are not zoomed.
  function shownRange(chart, name) {
    const axis = chart._fullLayout[name], dates = axis._anchorAxis;
    if (dates.autorange) return null;
    const [first, last] = dates.range.map((date) => dates.r2l(date));
    let low = Infinity, high = -Infinity;
    for (const points of chart.calcdata) {
      const { visible, yaxis, type, fill } = points[0].trace;
      if (visible !== true || yaxis !== axis._id) continue;
      const values = points.filter(({ x }) => x >= first && x <= last).map(({ y }) => axis.c2l(y));
      if (type === "bar" || fill === "tozeroy") values.push(axis.c2l(0));
      for (const value of values.filter(Number.isFinite)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
    const margin = 0.05 * (high - low || Math.abs(high) || 1);
    return low <= high ? [low - margin, high + margin] : null;
  }

  function followZoom(chart, given) {
    const names = axesOverDates(given);
    if (!names.length) return;
    const rescale = () => {
      const ranges = names.map((name) => {
        const range = shownRange(chart, name) ?? given[name]?.range?.slice();
        return range ? [`${name}.range`, range] : [`${name}.autorange`, given[name]?.autorange ?? true];
      });
      Plotly.relayout(chart, Object.fromEntries(ranges));
    };
    chart.on("plotly_relayout", (changes) => Object.keys(changes).some((key) => /^xaxis\d*\.(auto)?range/.test(key)) && rescale());
    chart.on("plotly_restyle", rescale).on("plotly_update", rescale);
  }

  async function draw(box) {
    const chart = box.firstElementChild, figure = JSON.parse(box.lastElementChild.textContent);
    const { data, layout } = figure;
    turnBars(figure);
    for (const menu of layout.updatemenus?.splice(0) ?? []) addButtons(chart, menu);
    for (const name of axisNames(layout)) {
      const angle = layout[name].type === "category" ? { autotickangles: [0, 90] } : { tickangle: 0 };
      const title = { font: { size: 12 }, standoff: 8, ...layout[name].title };
      layout[name] = { ticklabelstandoff: 4, ...angle, ...layout[name], title };
    }
    for (const name of axesOverDates(layout)) layout[name].fixedrange = true; // a drag picks dates only
    layout.legend = { ...layout.legend, maxheight: 1 }; // one that scrolls would hold the page still
    const given = structuredClone(layout);
    // Plotly would take a swipe for a zoom. A tap still reaches it as a click, and shows the tooltip.
    box.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
    await Plotly.newPlot(chart, data, { ...layout, width: box.clientWidth }, { displayModeBar: false, showTips: false });
    chart.on("plotly_afterplot", () => thinTicks(chart));
    followZoom(chart, given);
    fit(chart, given);
    thinTicks(chart);
    const refit = () => box.clientWidth && box.clientWidth !== chart.layout.width && fit(chart, given);
    new ResizeObserver(() => requestAnimationFrame(refit)).observe(box);
    addEventListener("beforeprint", refit);
  }

  addEventListener("beforeprint", () => document.body.classList.add("printing"));
  addEventListener("afterprint", () => document.body.classList.remove("printing"));
  Promise.all([...document.querySelectorAll(".chart")].map(draw)).then(() => document.body.classList.add("drawn"));
})();
