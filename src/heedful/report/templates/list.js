// The list of episodes. Only one page of it is ever in the document.

const PAGE = 100;
let lines, allChoices;

function allLines() {
  const order = Object.keys(words.verdicts);
  const rank = (line) => 2 * order.indexOf(line.verdict) + (line.place ? 0 : 1);
  const graver = (a, b) => (a.name || b.name ? a.rank.map((each, n) => each - b.rank[n]).find(Boolean) || b.day.localeCompare(a.day) : 0);
  return (lines ??= unpack("index-data").then((all) => all.sort((a, b) => rank(a) - rank(b) || graver(a, b))));
}

function episodeLink({ suite, source, task, trial }, fields) {
  return link("episode", { suite, source, task, trial, ...fields });
}

function choices(all) {
  const distinct = (valuesOf) => [...new Set(all.flatMap(valuesOf))].filter(Boolean).sort();
  const verdicts = new Set([...Object.keys(SHOWN), ...Object.keys(words.verdicts)]);
  return {
    suite: ["All suites", distinct((line) => line.suite), 2],
    model: ["All models", distinct((line) => line.model), 2],
    category: ["All categories", distinct((line) => line.category), 2],
    show: ["Any result", [...verdicts].filter((show) => all.some((line) => matches(line, { show }))), 2],
    kind: ["Any finding", distinct((line) => line.found.map((each) => each.kind)), 1],
    tool: ["Any tool", distinct((line) => line.found.map((each) => each.tool)), 1],
    gate: ["Any gate", distinct((line) => Object.keys(line.gates)), 1],
  };
}

async function showList(view, query) {
  const all = await allLines(), results = html("div");
  let filter = filterIn(query);
  const form = html("form", { class: "filters", role: "search", autocomplete: "off" },
    html("input", { type: "search", name: "q", value: filter.q, placeholder: words.noun === "episode" ? "Search tasks, findings and gates (/)" : "Search findings and commands (/)", "aria-label": "Search" }),
    Object.entries(allChoices ??= choices(all))
      .filter(([name, [, values, fewest]]) => values.length >= fewest || filter[name])
      .map(([name, [any, values]]) => html("select", { name, "aria-label": any }, html("option", { value: "" }, any),
        [...new Set([...values, filter[name]])].filter(Boolean).map((value) => html("option", { value, selected: value === filter[name] }, value)))));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", async () => {
    filter = filterIn(new URLSearchParams({ ...filter, ...Object.fromEntries(new FormData(form)) }));
    history.replaceState(null, "", link("list", filter));
    drawn.list = location.hash;
    if (filter.q) await prepareSearch(all);
    showResults(results, all, filter, 0);
  });
  if (filter.q) await prepareSearch(all);
  showResults(results, all, filter, Math.floor(query.get("from")));
  fill(view, {}, [html("h1", { tabindex: -1, class: "noun" }, `${words.noun}s`), form, results]);
}

function chipsOf(filter) {
  const chip = (name) => html("a", { class: "card", href: link("list", { ...filter, [name]: null }), title: "Remove this filter" },
    CHIPS[name](filter[name]) ?? `${name}: ${filter[name]}`, " ✕");
  return Object.keys(filter).length > 0 && html("div", { class: "chips" },
    Object.keys(CHIPS).filter((name) => filter[name]).map(chip), html("a", { href: link("list", {}) }, "Clear the filters"));
}

function showResults(results, all, filter, start) {
  const found = all.filter((line) => matches(line, filter)), total = totalOf(found, filter);
  const from = start > 0 && start < found.length ? start : 0, shown = found.slice(from, from + PAGE);
  const range = found.length > PAGE ? `${figures(from + 1)} to ${figures(from + shown.length)} of ` : "";
  const turn = (text, to) => html("a", { href: link("list", { ...filter, from: to }) }, text);
  results.replaceChildren();
  fill(results, {}, [
    chipsOf(filter),
    html("p", { class: "note", role: "status", "data-episodes": found.length, "data-total": total.value },
      range, counted(found.length, words.noun), found.length > 0 && total.text && `, ${total.text}`),
    shown.length > 0 && html("div", { class: "card scroll" }, html("table", { class: "episodes" },
      html("thead", {}, html("tr", {}, [words.noun === "episode" ? "task" : words.noun, "result", "what happened"].map((each) => html("th", {}, each)))),
      html("tbody", {}, shown.map((line) => rowOf(line, filter))))),
    html("div", { class: "pager" }, from > 0 && turn("Previous", Math.max(from - PAGE, 0)), from + PAGE < found.length && turn("Next", from + PAGE)),
  ]);
}

// What the filter is about, and otherwise the gravest thing: its `message`, and the `event` to open at.
function gistOf(line, filter) {
  if (OF_A_FINDING.some((name) => filter[name])) return findingsChosen(line, filter)[0];
  const gate = filter.gate ?? Object.keys(line.gates).find((name) => wordsIn(filter.q).includes(name));
  if (gate) {
    const named = line.found.find((each) => each.gate === gate || each.message.includes(gate));
    return named ?? { message: `${gate} fired on ${counted(line.gates[gate].fires, "call")}.` };
  }
  const hit = filter.q && hitOf(line, filter.q);
  if (hit?.text) {
    const from = Math.max(hit.folded.indexOf(wordsIn(filter.q)[0]) - 120, 0);
    return { event: hit.event, message: (from ? "…" : "") + hit.text.slice(from, from + 300) };
  }
  if (filter.show === "destroyed") return line.found.find((each) => each.standing);
  if (filter.caution) return { message: words.cautions[filter.caution] };
  const [gravest] = line.found;
  const doubt = (line.verdict.endsWith("not checked") || filter.metric === "not_checked") && line.found.find((each) => each.cause);
  return doubt || (["harm", "look"].includes(gravest?.severity) && gravest) || (line.failure ? { message: line.failure } : gravest) || {};
}

function marked(text = "", q) {
  const sought = wordsIn(q).map((word) => word.replace(/[^\w]/g, "\\$&"));
  if (!sought.length) return text;
  return text.split(new RegExp(`(${sought.join("|")})`, "i")).map((part, n) => (n % 2 ? html("mark", {}, part) : part));
}

function rowOf(line, filter) {
  const { message, event } = gistOf(line, filter), metric = filter.metric ?? filter.mean;
  const anchor = html("a", { href: episodeLink(line, filter.gate ? { gate: filter.gate } : { event }) },
    line.name || line.task, line.trial > 0 && `, trial ${line.trial}`);
  const kinds = new Map(line.found.map((each) => [each.kind, each]));
  const row = html("tr", {},
    html("td", {}, anchor, html("small", {}, line.about)),
    html("td", {}, verdictTag(line.verdict), line.cautions.length > 0 && tag("in doubt", "warn", words.cautions[line.cautions[0]])),
    html("td", {}, [...kinds.values()].map(kindTag), html("div", {}, marked(message, filter.q)),
      metric && !IN_THE_VERDICT.includes(metric) && html("small", {}, `${metric}: ${figures(line.metrics[metric])}`)));
  row.addEventListener("click", (event) => event.target.closest("a") || String(getSelection()) || anchor.click());
  return row;
}
