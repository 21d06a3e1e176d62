// Draws what trace/pictures.py describes.

function drawPicture(picture, linkTo, harms = []) {
  const draw = { timeline: drawTimeline, grid: drawGrid, scatter: drawScatter }[picture.type];
  return html("figure", { "data-picture": picture.type },
    html("h3", {}, picture.title),
    html("div", { class: "card scroll" }, draw(picture, linkTo, harms)),
    picture.note && html("p", { class: "note" }, picture.note));
}

function canvas(picture, width, height, ...children) {
  return svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": picture.title }, children);
}

const widthOf = (labels) => 16 + 6.8 * labels.reduce((most, label) => Math.max(most, label.length), 0);

function drawTimeline(picture, linkTo, harms) {
  const parts = Object.entries(picture.parts), spans = parts.flatMap(([, each]) => each);
  const ticks = Math.max(1, ...spans.map((span) => span.last));
  const left = widthOf(spans.map((span) => span.label)), unit = Math.max(9, Math.min(56, (540 - left) / ticks));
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
      shapes.push(svg(isLinked ? "a" : "g", { href: isLinked && linkTo(span.event), class: harms.some((each) => each.event === span.event) ? "bad" : span.tone },
        svg("text", { x: 0, y: y + 13, class: "faint" }, span.label),
        svg("rect", { ...bar, width: unit * (span.last - span.first + 1), class: "wait" }),
        svg("rect", { ...bar, width: unit })));
      y += 18;
    }
  }
  return canvas(picture, xOf(ticks + 1) + 4, height, shapes);
}

function drawGrid(picture, linkTo, harms) {
  const cellOf = ({ text = "", tone = "faint", hint = "", about }) => {
    const harm = about && harms.find(({ details = {} }) => Object.entries(about).every(([name, value]) => details[name] === value));
    return html("td", { class: harm ? `${tone} marked` : tone, title: printable(hint) },
      harm ? html("a", { href: linkTo(harm.event), "aria-label": printable(harm.message) }, text) : text);
  };
  const parts = Object.entries(picture.parts).map(([name, rows]) => [name, Object.entries(rows)]);
  const columns = parts[0][1][0][1].map((_, n) => html("th", { scope: "col" }, n));
  return html("table", { class: "grid" },
    html("thead", {}, html("tr", {}, html("th", {}), columns)),
    parts.map(([name, rows]) => html("tbody", {}, rows.map(([row, cells], n) => html("tr", {},
      html("th", { scope: "row" }, n === 0 && html("b", {}, name, " "), row),
      cells.map(cellOf))))));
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
