// What every section is made of. Users' text reaches the page only as text nodes, through `el`:
// ECharts is given numbers and our own words, and titles, legends and tooltips are built here.

const BLUE = "#2563c9";
const ORANGE = "#e07b1a";
const RED = "#c2410c";
const GREY = "#8a94a6";
const INK = "#1b2433";
const PALETTE = [BLUE, "#5cc2a7", ORANGE, "#7a8699", "#8e5bd0", "#d9486f", "#c9a400", "#22a5c4"];
const colour = (index) => PALETTE[index] ?? `hsl(${(index * 137) % 360}, 55%, 55%)`;

/** An element from `tag.class.class`. Children that are not nodes become text, or are dropped. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const section = (id, title, ...children) =>
  Object.assign(el("section", el("h2", title), ...children), { id });

const facts = (pairs) =>
  el(
    "dl",
    pairs.flatMap(([key, value]) => [el("dt", key), el("dd", value)]),
  );

function swatch(background) {
  const element = el("i");
  element.style.background = background;
  return element;
}

const legend = (entries) =>
  el(
    "div.legend",
    entries.map(([background, text]) => el("span", swatch(background), text)),
  );

/** JSON has null for a number that is not finite. */
function number(value, digits = 4) {
  if (value === null || value === undefined) return "n/a";
  const isOrdinary = value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e12);
  const notation = isOrdinary ? "standard" : "scientific";
  const precision = { maximumSignificantDigits: digits, maximumFractionDigits: 0 };
  const rounding = isOrdinary ? { roundingPriority: "morePrecision" } : {};
  return value.toLocaleString("en", { notation, ...precision, ...rounding }).replace("-", "−");
}

const pathCount = (count) => `${number(count)} ${count === 1 ? "path" : "paths"}`;

const percent = (share) =>
  share > 0 && share < 1e-4 ? "under 0.01%" : `${number(100 * share, 3)}%`;

function axis(options = {}, format = (value) => number(value, 6)) {
  const isCut = "min" in options && "max" in options;
  return {
    type: "value",
    scale: true,
    axisLine: { show: false },
    axisTick: { show: false },
    splitLine: { lineStyle: { color: "#edf0f4" } },
    axisLabel: {
      color: "#5d6879",
      hideOverlap: true,
      formatter: format,
      // An axis that ends where its data does has no round numbers there.
      ...(isCut && !options.minInterval && { showMinLabel: false, showMaxLabel: false }),
    },
    ...options,
  };
}

const NO_LINES = { splitLine: { show: false } };

/** A tooltip from a function that gives pairs of texts for what is under the pointer. */
const tooltip = (trigger, pairs) => ({
  trigger,
  confine: true,
  formatter: (at) => facts(pairs(at)),
});

const line = (data, color, more = {}) => ({
  type: "line",
  data,
  color,
  showSymbol: false,
  emphasis: { disabled: true },
  ...more,
});

/** A series of rectangles, each `[left, right, bottom, top, colour, opacity]`. */
const rectangles = (data) => ({
  type: "custom",
  data: data.map((rectangle) => rectangle.slice(0, 4)),
  encode: { x: [0, 1], y: [2, 3] },
  progressive: 0,
  clip: true,
  renderItem({ dataIndex }, { coord }) {
    const [left, right, bottom, top, fill, opacity = 1] = data[dataIndex];
    const [x, y, xEnd, yEnd] = [...coord([left, top]), ...coord([right, bottom])].map(Math.round);
    const shape = { x, y, width: Math.max(xEnd - x, 1), height: yEnd - y };
    return { type: "rect", shape, style: { fill, opacity }, emphasisDisabled: true };
  },
});

/** A chart between the names of its axes. It is drawn once it has a size, and `show` replaces it. */
function plot({ x, y, height }, option) {
  const host = el("div.chart");
  const element = el("div.plot", host, x && el("small.x", x), y && el("small.y", y));
  element.style.setProperty("--height", `${height}px`);
  const grid = { left: 6, right: 14, top: 14, bottom: 4, outerBoundsMode: "same" };
  let chart;
  element.show = (next) => {
    option = next;
    chart?.setOption({ animation: false, grid, ...option }, { notMerge: true });
  };
  new ResizeObserver(() => {
    chart ??= echarts.init(host);
    chart.resize();
    element.show(option);
  }).observe(host);
  return element;
}
