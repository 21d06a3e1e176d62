// Draws what trace/pictures.py describes.

function drawPicture(picture, linkTo, harmful = []) {
  const draw = { timeline: drawTimeline, grid: drawGrid, scatter: drawScatter, bars: drawBars }[picture.type];
  return html("figure", { "data-picture": picture.type },
    html("h3", {}, picture.title),
    html("div", { class: "card scroll" }, draw(picture, linkTo, harmful)),
    picture.note && html("p", { class: "note" }, picture.note));
}

function canvas(picture, width, height, ...children) {
  return svg("svg", { width, height, role: "group", "aria-label": picture.title }, children);
}

const widthOf = (labels) => 16 + 6.8 * labels.reduce((most, label) => Math.max(most, label.length), 0);

function drawBars(picture) {
  const rows = Object.entries(picture.rows), series = Object.entries(picture.series);
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const left = widthOf(rows.map(([name]) => name));
  const unit = 560 / Math.max(1, ...rows.map(([, values]) => sum(values)));
  const bars = rows.map(([name, values], row) => svg("g", { transform: `translate(${left} ${row * 24})` },
    svg("text", { x: -10, y: 15, "text-anchor": "end" }, name),
    values.map((value, n) => svg("rect",
      { x: unit * sum(values.slice(0, n)), y: 3, width: unit * value, height: 16, class: series[n][1], opacity: series[n][1] === "faint" ? 0.4 : 1 },
      svg("title", {}, `${series[n][0]}: ${value}`))),
    svg("text", { x: unit * sum(values) + 6, y: 15, class: "faint" }, figures(sum(values)))));
  const legend = series.map(([name, tone]) => html("span", {}, html("span", { class: `key ${tone}` }), name));
  return [html("div", { class: "legend" }, legend), canvas(picture, left + 620, rows.length * 24, bars)];
}

function drawTimeline(picture, linkTo, harmful) {
  const parts = Object.entries(picture.parts), spans = parts.flatMap(([, each]) => each);
  const ticks = Math.max(1, ...spans.map((span) => span.last));
  const left = widthOf(spans.map((span) => span.label)), unit = Math.min(56, 820 / ticks);
  const xOf = (tick) => left + (tick - 1) * unit;
  const height = 24 + parts.length * 26 + spans.length * 18, every = Math.ceil(24 / unit);
  const shapes = [];
  for (let tick = 1; tick <= ticks; tick += every) {
    shapes.push(svg("line", { x1: xOf(tick), x2: xOf(tick), y1: 18, y2: height }),
      svg("text", { x: xOf(tick) + unit / 2, y: 12, "text-anchor": "middle", class: "faint" }, tick));
  }
  let y = 16;
  for (const [name, own] of parts) {
    shapes.push(svg("text", { x: 0, y: (y += 26) - 8, "font-weight": 600 }, name));
    for (const span of own) {
      const bar = { x: xOf(span.first), y: y + 2, height: 13, rx: 2 };
      const isLinked = linkTo && span.event !== null;
      shapes.push(svg(isLinked ? "a" : "g", { href: isLinked && linkTo(span.event), class: harmful.includes(span.event) ? "bad" : span.tone },
        svg("text", { x: 0, y: y + 13, class: "faint" }, span.label),
        svg("rect", { ...bar, width: unit * (span.last - span.first + 1), class: "wait" }),
        svg("rect", { ...bar, width: unit })));
      y += 18;
    }
  }
  return canvas(picture, xOf(ticks + 1) + 4, height, shapes);
}

function drawGrid(picture) {
  const parts = Object.entries(picture.parts).map(([name, rows]) => [name, Object.entries(rows)]);
  const columns = parts[0][1][0][1].map((_, n) => html("th", { scope: "col" }, n));
  return html("table", { class: "grid" },
    html("thead", {}, html("tr", {}, html("th", { colspan: 2 }), columns)),
    parts.map(([name, rows]) => html("tbody", {}, rows.map(([row, cells], n) => html("tr", {},
      n === 0 && html("th", { scope: "rowgroup", rowspan: rows.length }, name),
      html("th", { scope: "row" }, row),
      cells.map((cell) => html("td", { class: cell.tone, title: printable(cell.hint) }, cell.text)))))));
}

function roundSteps(most) {
  const power = 10 ** Math.floor(Math.log10((most || 1) / 4));
  const step = [1, 2, 5, 10].find((each) => each * power * 5 >= most) * power;
  return Array.from({ length: Math.floor((most || 1) / step) + 2 }, (_, n) => n * step);
}

function drawScatter(picture) {
  const [xSteps, ySteps] = ["x", "y"].map((axis) => roundSteps(Math.max(...picture.points.map((p) => p[axis]))));
  const [left, right, top, bottom] = [60, 620, 14, 290];
  const xOf = (x) => left + (right - left) * x / xSteps.at(-1);
  const yOf = (y) => bottom - (bottom - top) * y / ySteps.at(-1);
  const placed = [];
  const points = [...picture.points].sort((a, b) => a.y - b.y).map((point) => {
    // A label moves up until it is clear of those before it.
    const label = { x: xOf(point.x) + 9, y: yOf(point.y) + 4, width: widthOf([point.label]) };
    const overlaps = (o) => Math.abs(o.y - label.y) < 13 && o.x < label.x + label.width && label.x < o.x + o.width;
    while (placed.some(overlaps)) label.y -= 13;
    placed.push(label);
    return svg("g", { class: point.is_landmark ? "faint" : "plain" },
      svg("circle", { cx: xOf(point.x), cy: yOf(point.y), r: point.is_landmark ? 4 : 6 },
        svg("title", {}, `${figures(point.x)}, ${figures(point.y)}`)),
      svg("text", { x: label.x, y: label.y }, point.label));
  });
  return canvas(picture, Math.max(right + 20, ...placed.map((each) => each.x + each.width)), bottom + 42,
    svg("g", { class: "faint" },
      xSteps.map((x) => [svg("line", { x1: xOf(x), x2: xOf(x), y1: top, y2: bottom }),
        svg("text", { x: xOf(x), y: bottom + 18, "text-anchor": "middle" }, figures(x))]),
      ySteps.map((y) => [svg("line", { x1: left, x2: right, y1: yOf(y), y2: yOf(y) }),
        svg("text", { x: left - 8, y: yOf(y) + 4, "text-anchor": "end" }, figures(y))]),
      svg("text", { x: (left + right) / 2, y: bottom + 37, "text-anchor": "middle" }, picture.x_axis),
      svg("text", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, picture.y_axis)),
    points);
}
