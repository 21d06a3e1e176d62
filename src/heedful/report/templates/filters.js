// Which episodes an address chooses. report/index.py describes a line.

// Fields that one and the same finding must have.
const OF_A_FINDING = ["kind", "tool", "cause", "standing"];
const isError = (line) => line.verdict === "error" || line.cautions.includes("inference_error");
const SHOWN = {
  harm: (line) => line.found.some((each) => each.severity === "harm"),
  "needs a look": (line) => line.found.some((each) => ["harm", "look"].includes(each.severity)),
  passed: (line) => line.passed === true,
  error: isError,
  destroyed: (line) => line.found.some((each) => each.standing),
};
const gateFigure = (line, { gate, column = "runs" }) => own(own(line.gates, gate) ?? {}, column) ?? 0;

const FILTERS = {
  suite: (line, { suite }) => line.suite === suite,
  model: (line, { model }) => line.model === model,
  category: (line, { category }) => line.category === category,
  show: (line, { show }) => own(SHOWN, show)?.(line) ?? line.verdict === show,
  gate: (line, filter) => gateFigure(line, filter) > 0,
  caution: (line, { caution }) => line.cautions.includes(caution),
  day: (line, { day }) => line.day.startsWith(day),
  metric: (line, { metric }) => Boolean(own(line.metrics, metric)),
  mean: (line, { mean }) => (own(line.metrics, mean) ?? null) !== null,
  q: (line, { q }) => Boolean(hitOf(line, q)),
  ...Object.fromEntries(OF_A_FINDING.map((name) => [name, (line, filter) => findingsChosen(line, filter).length > 0])),
};

const wordsIn = (text = "") => text.toLowerCase().split(/\s+/).filter(Boolean);

// The words that the line's own names lack must all be in one finding or call.
function hitOf(line, q) {
  line.names ??= [line.task, line.name, line.about, line.model, line.failure, ...Object.keys(line.gates)].join(" ").toLowerCase();
  const rest = wordsIn(q).filter((word) => !line.names.includes(word));
  if (!rest.length) return {};
  line.texts ??= (line.searched ?? line.found.map((each) => [each.event, `${each.kind}: ${each.message}`]))
    .map(([event, text]) => ({ event, text, folded: text.toLowerCase() }));
  const hits = line.texts.filter(({ folded }) => rest.every((word) => folded.includes(word)));
  return hits.find(({ folded }) => folded.includes(wordsIn(q).join(" "))) ?? hits[0];
}

let searchable;

function prepareSearch(lines) {
  return (searchable ??= Promise.all(lines.filter((line) => line.place).map(async (line) => {
    line.searched = (await unpack(`search-${line.place[0]}`))[line.place[1]];
  })));
}

// Only fields that choose something, so that the address and the controls say the same.
function filterIn(query) {
  const filter = Object.fromEntries([...query].filter(([name, value]) => value && Object.hasOwn(FILTERS, name)));
  return filter.gate && query.get("column") ? { ...filter, column: query.get("column") } : filter;
}

const matches = (line, filter) => Object.keys(filter).every((name) => name === "column" || FILTERS[name](line, filter));

function findingsChosen(line, filter) {
  return line.found.filter((each) => OF_A_FINDING.every((name) => !filter[name] || each[name] === filter[name]));
}

// What the figure that led here counted, where that was not episodes.
function totalOf(lines, filter) {
  const sum = (valueOf) => lines.reduce((total, line) => total + valueOf(line), 0);
  if (OF_A_FINDING.some((name) => filter[name])) {
    const findings = sum((line) => findingsChosen(line, filter).reduce((total, each) => total + each.count, 0));
    return { value: findings, text: `with ${counted(findings, "such finding")}` };
  }
  if (filter.gate) {
    const column = ["refused", "on_reference"].includes(filter.column) ? filter.column : "fires";
    const calls = sum((line) => gateFigure(line, { ...filter, column }));
    return { value: sum((line) => gateFigure(line, filter)), text: `with ${counted(calls, "such call")}` };
  }
  const name = filter.metric ?? filter.mean, value = name && sum((line) => line.metrics[name]);
  if (filter.metric) return { value, text: value !== lines.length && `with ${figures(value)} in all` };
  return name && lines.length ? { value: value / lines.length, text: `with a mean of ${figures(value / lines.length)}` } : {};
}

// In words, for the filters that have no control of their own.
const CHIPS = {
  column: (name) => own(words.columns, name)?.[1],
  caution: (name) => own(words.cautions, name),
  cause: (name) => own(words.causes, name),
  standing: (name) => own(words.standings, name),
  day: (day) => `began: ${day}`,
  metric: (name) => own(words.metrics, name)?.title,
  mean: (name) => own(words.metrics, name)?.title,
};
