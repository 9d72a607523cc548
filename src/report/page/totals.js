// The estimate: its headline figures, the law of the total, and the comparison.

/** A number of a figure, to the decimal that the width of its interval makes worth reading. */
function rounded(value, { low, high }) {
  const decimals = Math.max(1 - Math.floor(Math.log10(high - low)), 0);
  if ([value, low, high].includes(null) || !(decimals <= 6)) return number(value, 6);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en", digits).replace("-", "−");
}

const valueOf = (figure) => rounded(figure.value, figure);


/** An end that the paths cannot place is null. */
function intervalOf(figure) {
  const [low, high] = [figure.low, figure.high].map((end) => rounded(end, figure));
  if (figure.low === null) return figure.high === null ? "no interval" : `${high} or less`;
  return figure.high === null ? `${low} or more` : `${low} to ${high}`;
}

/** The service puts a rule's name between backticks. */
const baselineOf = ({ baseline }) => baseline.replace(/`(.*)`/s, "“$1”");

const meanOf = ({ mean, low, high }) => ({ value: mean, low, high });

function headline({ estimate, sense }) {
  const { tail, comparison, level, risk } = estimate;
  const tile = (title, figure, mood = "plain") => {
    const interval = el("small", `${intervalOf(figure)} at ${percent(level)}`);
    return el(`div.tile.${mood}`, el("span", title), el("strong", valueOf(figure)), interval);
  };
  const tiles = el(
    "div.row.tiles",
    tile(`Expected total ${sense}`, meanOf(estimate)),
    risk && tile(`Risk trained for, ${risk.measure}`, risk.total),
    comparison &&
      tile(`Against ${baselineOf(comparison)}`, comparison.difference, comparison.verdict),
    tail && tile(`VaR at ${percent(tail.level)}`, tail.var),
    tail && tile(`CVaR: mean of the worst ${percent(1 - tail.level)}`, tail.cvar),
  );
  const terms = el(
    "p.note",
    `This is the value of this policy, not the optimum, from ${pathCount(estimate.paths)}. `,
    `Interval (${estimate.interval}): ${estimate.assumption.replace(/\.$/, "")}. `,
    `Steps outside what training covered: ${percent(estimate.outside_share)}.`,
  );
  return [tiles, terms, ...warnings(estimate).map((text) => el("p.warning", text))];
}

function warnings({ in_sample, breaches }) {
  const broken = breaches.filter(({ path_share }) => path_share > 0);
  return [
    ...(in_sample
      ? ["In-sample: training saw the data that was replayed, which flatters the result."]
      : []),
    ...broken.map(
      ({ constraint, path_share, worst }) =>
        `“${constraint}” is broken on ${percent(path_share)} of paths, by ${number(worst, 3)} at worst.`,
    ),
  ];
}

function distribution({ estimate: { histogram, tail, mean }, sense }) {
  const title = `Distribution of the total ${sense}`;
  const { edges } = histogram;
  if (!(edges[0] < edges.at(-1))) {
    return section(
      "distribution",
      title,
      el("p", `All paths, or nearly, total ${number(edges[0], 6)}.`),
    );
  }
  const isBad = (total) =>
    tail && (sense === "cost" ? total > tail.var.value : total < tail.var.value);
  const bars = histogram.shares.map((share, bin) => {
    const [left, right] = edges.slice(bin);
    return [left, right, 0, share, isBad((left + right) / 2) ? ORANGE : BLUE, 0.6];
  });
  const marks = [
    [INK, "mean", mean],
    ...(tail
      ? [
          [ORANGE, "VaR", tail.var.value],
          [RED, "CVaR", tail.cvar.value],
        ]
      : []),
  ];
  const span = [edges[0], edges.at(-1), ...marks.map((mark) => mark[2])];
  const chart = plot(
    { x: `total ${sense}`, y: "share of paths", height: 300 },
    {
      xAxis: axis({ min: Math.min(...span), max: Math.max(...span), ...NO_LINES }),
      yAxis: axis({ min: 0 }, percent),
      tooltip: tooltip("item", ({ value: [left, right, , share] }) => [
        [`${number(left)} to ${number(right)}`, percent(share)],
      ]),
      series: [rectangles(bars), ...marks.map(([color, , total]) => upright(total, color))],
    },
  );
  const key = legend(marks.map(([color, name, total]) => [color, `${name} ${number(total)}`]));
  return section("distribution", title, key, chart);
}

const upright = (xAxis, color) =>
  line([], color, {
    markLine: {
      silent: true,
      symbol: "none",
      label: { show: false },
      lineStyle: { width: 2 },
      data: [{ xAxis }],
    },
  });

function comparison({ estimate, sense }) {
  if (!estimate.comparison) return null;
  const { measure, own, total, difference, verdict, win_share } = estimate.comparison;
  const baseline = baselineOf(estimate.comparison);
  const verdicts = {
    better: `The policy does better than ${baseline}.`,
    worse: `The policy does worse than ${baseline}.`,
    undecided: `These paths cannot tell the policy from ${baseline}.`,
  };
  const { value, low, high } = difference;
  const color = { better: "#13795b", worse: RED, undecided: GREY }[verdict];
  const reach = 1.15 * Math.max(...[value, low, high].map((x) => Math.abs(x ?? 0))) || 1;
  // An open end runs off the chart, with no mark.
  const whisker = (end, edge) => (end === null ? { value: [edge, 0], symbol: "none" } : [end, 0]);
  const direction = sense === "cost" ? "lower is better" : "higher is better";
  const chart = plot(
    { x: `difference in ${sense} (${direction})`, height: 90 },
    {
      xAxis: axis({ min: -reach, max: reach }),
      yAxis: { show: false, min: -1, max: 1 },
      series: [
        rectangles([[0, value, -0.4, 0.4, color, 0.25]]),
        line([whisker(low, -reach), whisker(high, reach)], color, {
          showSymbol: true,
          symbol: "rect",
          symbolSize: [2, 30],
        }),
        upright(0, INK),
      ],
    },
  );
  const shown = (figure) => `${valueOf(figure)} (${intervalOf(figure)})`;
  const figures = facts([
    ["judged by", measure],
    ["policy", shown(own)],
    [baseline, shown(total)],
    ["difference", shown(difference)],
    ["paths won", percent(win_share)],
  ]);
  return section(
    "comparison",
    "Comparison on common paths",
    el("p", verdicts[verdict]),
    figures,
    chart,
  );
}
