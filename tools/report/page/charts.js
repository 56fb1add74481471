const palette = ["#1f77d0", "#e07b1a", "#2a9d62", "#c8453c", "#8a63c9", "#98704f", "#d261ab", "#7a8088", "#a8a323", "#1aa7b8"];
const colourAt = (index) => palette[index % palette.length];
const legend = (names) => html("div", { class: "controls" },
  names.map((name, i) => html("span", {}, html("span", { style: `color: ${colourAt(i)}` }, "\u25cf "), name)));

// A logarithmic axis over `values`, drawn between two coordinates.
function logScale(values, from, to) {
  const low = Math.log10(least(values)) - 0.03;
  const high = Math.log10(most(values)) + 0.03;
  const scale = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  const steps = high - low > 3 ? [1] : high - low > 0.9 ? [1, 2, 5] : [1, 1.2, 1.5, 2, 3, 4, 6, 8];
  scale.ticks = [];
  for (let power = Math.floor(low); power <= high; ++power) scale.ticks.push(...steps.map((step) => step * 10 ** power));
  scale.ticks = scale.ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high);
  if (scale.ticks.length === 0) scale.ticks = [Number(figure(least(values)))];
  return scale;
}

// An axis with a place for each label. Of many, only some are named.
function placeScale(labels, from, to, named) {
  const places = new Map(labels.map((label, i) => [label, i]));
  const scale = (label) => from + ((places.get(label) + 0.5) / labels.length) * (to - from);
  scale.ticks = labels.filter((_, i) => i % Math.ceil(labels.length / named) === 0);
  return scale;
}

function plot(width, height, x, y, xTitle, yTitle, ...marks) {
  const text = (value) => (String(typeof value === "number" ? Number(value.toPrecision(8)) : value));
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${yTitle} by ${xTitle}` },
    y.ticks.map((tick) => [
      svg("line", { class: "grid", x1: 40, x2: width, y1: y(tick), y2: y(tick) }),
      svg("text", { x: 36, y: y(tick) + 4, "text-anchor": "end" }, text(tick))]),
    x.ticks.map((tick) => svg("text", { x: x(tick), y: height - 19, "text-anchor": "middle" }, text(tick))),
    svg("text", { x: (width + 40) / 2, y: height - 4, "text-anchor": "middle" }, xTitle),
    svg("text", { x: 0, y: 10 }, yTitle), ...marks);
}

const dot = (cx, cy, r, colour, title, opacity = 1) => svg("circle", { cx, cy, r, fill: colour, opacity }, svg("title", {}, title));
const trace = (points, colour) => svg("polyline", { class: "trace", stroke: colour, points: points.join(" ") });

// A time and its interval, on an axis from the best to a quarter over it.
function intervalBar(result, bestTime) {
  const x = (time) => Math.max(2, Math.min(148, 16 + (time / bestTime - 1) * 528));
  const { low, high } = result.interval_us ?? {};
  return svg("svg", { class: "interval", viewBox: "0 0 150 14" },
    svg("line", { class: "grid", x1: 16, x2: 16, y1: 0, y2: 14 }),
    low && svg("line", { x1: x(low), x2: x(high ?? Infinity), y1: 7, y2: 7, stroke: "var(--accent)", "stroke-width": 2 }),
    dot(x(result.time_us), 7, 3, low ? "var(--accent)" : "var(--faint)", "from the best to 25% over it", low ? 1 : 0.5));
}

// Each cell is the best that any setting of the other parameters reaches. Lighter is faster.
function heatMap(timed, across, down) {
  const best = timed[0].time_us;
  const valuesOf = (name) => distinct(timed.map((result) => result.params[name])).sort(order).slice(0, 64);
  const columns = valuesOf(across);
  const cells = groupBy(timed, (result) => JSON.stringify([result.params[across], result.params[down]]));
  const worst = Math.max(Math.min(most([...cells.values()].map((group) => group[0].time_us)) / best, 4), 1.05);
  const cell = (x, y) => {
    const result = cells.get(JSON.stringify([x, y]))?.[0];
    if (!result) return html("td", { class: "faint" }, "\u00b7");
    const shade = Math.min(Math.log(result.time_us / best) / Math.log(worst), 1);
    const style = `background: hsl(212 62% ${96 - 66 * shade}%); color: ${shade > 0.6 ? "#fff" : "#111"}`;
    return html("td", { style, title: nameOf(result), class: result === timed[0] ? "best" : false }, figure(result.time_us));
  };
  return html("div", { class: "scroll" }, html("table", { class: "heat" },
    html("tr", {}, html("th", {}, `${down} \\ ${across}`), columns.map((x) => html("th", {}, String(x)))),
    valuesOf(down).map((y) => html("tr", {}, html("th", {}, String(y)), columns.map((x) => cell(x, y))))));
}

function errorMap({ buffer, shape, rows }) {
  const [across, down] = [rows[0].length, rows.length];
  const cell = (level, x, y) => level !== "0" && svg("rect", { x, y, width: 1, height: 1, fill: "#c0392b", opacity: 0.28 + 0.08 * Number(level) });
  const layout = shape.length > 1 ? "Columns run across, and rows down." : "Its elements run across.";
  return html("figure", { class: "error-map" },
    svg("svg", { viewBox: `0 0 ${across} ${down}`, preserveAspectRatio: "none", "shape-rendering": "crispEdges", width: 384, height: down > 1 ? 256 : 24 },
      rows.map((row, y) => [...row].map((level, x) => cell(level, x, y)))),
    remark(`Where ${buffer} [${shape.join(", ")}] is wrong. ${layout} Darker has more errors.`));
}

// All the parameters share one axis, so that their effects can be compared.
function effectCharts(timed, names) {
  const best = timed[0].time_us;
  const levelsOf = (name) => [...groupBy(timed, (result) => result.params[name])]
    .map(([value, group]) => ({ value, best: group[0].time_us / best, median: group[group.length >> 1].time_us / best }))
    .sort((a, b) => order(a.value, b.value));
  const all = names.map(levelsOf);
  const y = logScale([1, ...all.flat().map((level) => level.median)], 118, 18);
  return all.map((levels, i) => {
    const x = placeScale(levels.map((level) => level.value), 40, 190, 5);
    return plot(190, 150, x, y, names[i], "", ["best", "median"].map((kind, k) => [
      trace(levels.map((level) => [x(level.value), y(level[kind])]), colourAt(k)),
      ...levels.map((level) => dot(x(level.value), y(level[kind]), 3, colourAt(k), `${level.value}: ${kind} ${figure(level[kind])}`))]));
  });
}

// `winners` are each kernel's best on each problem, with the problem's place.
function sizesChart(winners, count, kernels, unit) {
  const x = placeScale(Array.from({ length: count }, (_, i) => i + 1), 40, 580, 20);
  const y = logScale(winners.map(({ result }) => result.time_us), 198, 18);
  return plot(580, 230, x, y, "problem", unit, kernels.map((kernel, k) => {
    const own = winners.filter(({ result }) => result.kernel === kernel);
    const point = ({ place, result }) => [x(place + 1), y(result.time_us)];
    return [trace(own.map(point), colourAt(k)),
      ...own.map((winner) => dot(...point(winner), 3, colourAt(k), `${winner.title}: ${nameOf(winner.result)}`))];
  }));
}

function energyChart(finalists, kernels) {
  const x = logScale(finalists.map((result) => result.time_us), 40, 580);
  const y = logScale(finalists.flatMap(({ joules }) => [1e3 * joules.low, 1e3 * joules.high]), 198, 18);
  return plot(580, 230, x, y, "\u00b5s", "mJ a launch", finalists.map((result) => {
    const [across, colour] = [x(result.time_us), colourAt(kernels.indexOf(result.kernel))];
    return [svg("line", { x1: across, x2: across, y1: y(1e3 * result.joules.low), y2: y(1e3 * result.joules.high), stroke: colour }),
      dot(across, y(1e3 * result.joules.value), result.tied_with_best ? 5 : 3, colour, nameOf(result))];
  }));
}

// The sloped roof is the measured bandwidth. No flat one is drawn, since the peak rate is not known.
function roofline(winners, others, kernels, bandwidth) {
  const intensity = (result) => (1e3 * result.tflop_per_s) / result.gb_per_s;
  const all = [...winners.map(({ result }) => result), ...others];
  const [left, right] = [least(all.map(intensity)) / 2, most(all.map(intensity)) * 2];
  const roof = (flopPerByte) => (flopPerByte * bandwidth) / 1e3;
  const top = most(all.map((result) => result.tflop_per_s)) * 3;
  const end = Math.max(left, Math.min(right, (1e3 * top) / bandwidth));
  const x = logScale([left, right], 40, 580);
  const y = logScale([...all.map((result) => result.tflop_per_s), ...(bandwidth ? [roof(left), roof(end)] : [])], 198, 18);
  const mark = (result, r, title, opacity) =>
    dot(x(intensity(result)), y(result.tflop_per_s), r, colourAt(kernels.indexOf(result.kernel)), title, opacity);
  return plot(580, 230, x, y, "FLOP a byte", "TFLOP/s",
    bandwidth > 0 && svg("line", { class: "roof", x1: x(left), y1: y(roof(left)), x2: x(end), y2: y(roof(end)) }),
    others.map((result) => mark(result, 2, nameOf(result), 0.25)),
    winners.map(({ result, title }) => mark(result, 4, `${title}: ${nameOf(result)}`, 1)));
}
