// The paths over time: a fan for each quantity, or the shares of a choice's options.

const OUTER = "#d3e1f7";
const INNER = "#9dbcee";

function fans({ fans: { dates, paths, charts, omitted } }) {
  const captions = { cost: "of each date", total: "so far, discounted" };
  const figures = charts.map((chart) => {
    const title = el("h3", chart.name, el("small", captions[chart.kind] ?? chart.kind));
    return el("figure", title, ...(chart.options ? shares(chart, dates) : [fan(chart, dates)]));
  });
  const key = legend([
    [BLUE, "median"],
    [ORANGE, "mean"],
    [INNER, "middle 50%"],
    [OUTER, "middle 90%"],
  ]);
  const note = el(
    "p.note",
    `From ${pathCount(paths)}, each for as long as its episode lasts. `,
    omitted > 0 &&
      `There is no room for ${number(omitted)} more quantities: --show chooses among them.`,
  );
  return section("fans", "Paths over time", key, el("div.row.fans", figures), note);
}

/** The dates at which a quantity exists, as `[x, index of the date]`. A lone one gets a width. */
function places(dates, values) {
  const given = dates
    .map((date, index) => [date, index])
    .filter(([, index]) => values[index] !== null);
  return given.length === 1
    ? [-0.5, 0, 0.5].map((shift) => [given[0][0] + shift, given[0][1]])
    : given;
}

/** A chart by date, whose tooltip lists what `pairs` gives for the index of a date. */
function timeChart(dates, at, yAxis, series, pairs) {
  const wholeOnly = (date) => (Number.isInteger(date) ? number(date) : "");
  return plot(
    { x: "date", height: 170 },
    {
      xAxis: axis({ min: at[0]?.[0], max: at.at(-1)?.[0], minInterval: 1, ...NO_LINES }, wholeOnly),
      yAxis,
      series,
      tooltip: tooltip("axis", ([{ dataIndex }]) => {
        const [, index] = at[dataIndex];
        return [["date", number(dates[index])], ...pairs(index)];
      }),
    },
  );
}

const area = (data, color, stack) =>
  line(data, color, {
    stack,
    stackStrategy: "all",
    lineStyle: { width: 0 },
    areaStyle: { opacity: 1 },
  });

function fan({ fan: [lowest, low, median, high, highest], means }, dates) {
  const at = places(dates, median);
  const points = (value) => at.map(([x, index]) => [x, value(index)]);
  const band = (bottom, top, color) => [
    {
      ...area(
        points((index) => bottom[index]),
        color,
        color,
      ),
      areaStyle: undefined,
    },
    area(
      points((index) => top[index] - bottom[index]),
      color,
      color,
    ),
  ];
  const series = [
    ...band(lowest, highest, OUTER),
    ...band(low, high, INNER),
    line(
      points((index) => means[index]),
      ORANGE,
      { lineStyle: { width: 1.5 } },
    ),
    line(
      points((index) => median[index]),
      BLUE,
    ),
  ];
  const rows = { "95%": highest, "75%": high, median, mean: means, "25%": low, "5%": lowest };
  const pairs = (index) =>
    Object.entries(rows).map(([name, values]) => [name, number(values[index])]);
  return timeChart(dates, at, axis({ splitNumber: 4 }), series, pairs);
}

function shares({ options }, dates) {
  const at = places(dates, options[0]?.[2] ?? []);
  const series = options.map(([option, , shares]) =>
    area(
      at.map(([x, index]) => [x, shares[index]]),
      colour(option),
      "all",
    ),
  );
  const pairs = (index) =>
    options.map(([, name, shares]) => [name, `${Math.round(100 * shares[index])}%`]);
  const yAxis = axis({ min: 0, max: 1, minInterval: 0.25, interval: 0.25 }, percent);
  const key = legend(options.map(([option, name]) => [colour(option), name]));
  return [timeChart(dates, at, yAxis, series, pairs), key];
}
