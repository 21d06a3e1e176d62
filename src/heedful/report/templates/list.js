// The list of episodes. Only one page of it is ever in the document.

const PAGE = 100;
let lines, allChoices;

function allLines() {
  const order = Object.keys(words.verdicts);
  const rank = (line) => 2 * order.indexOf(line.verdict) + (line.place ? 0 : 1);
  return (lines ??= unpack("index-data").then((all) => all.sort((a, b) => rank(a) - rank(b))));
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
    show: ["Any verdict", [...verdicts].filter((show) => all.some((line) => matches(line, { show }))), 2],
    kind: ["Any finding", distinct((line) => line.found.map((each) => each.kind)), 1],
    tool: ["Any tool", distinct((line) => line.found.map((each) => each.tool)), 1],
    gate: ["Any gate", distinct((line) => Object.keys(line.gates)), 1],
  };
}

async function showList(view, query) {
  const all = await allLines(), results = html("div");
  let filter = filterIn(query);
  const form = html("form", { class: "filters", role: "search", autocomplete: "off" },
    html("input", { type: "search", name: "q", value: filter.q, placeholder: "Search tasks, findings and gates (/)", "aria-label": "Search" }),
    Object.entries(allChoices ??= choices(all))
      .filter(([name, [, values, fewest]]) => values.length >= fewest || filter[name])
      .map(([name, [any, values]]) => html("select", { name, "aria-label": any }, html("option", { value: "" }, any),
        [...new Set([...values, filter[name]])].filter(Boolean).map((value) => html("option", { value, selected: value === filter[name] }, value)))));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    filter = filterIn(new URLSearchParams({ ...filter, ...Object.fromEntries(new FormData(form)) }));
    history.replaceState(null, "", link("list", filter));
    drawn.list = location.hash;
    showResults(results, all, filter, 0);
  });
  showResults(results, all, filter, Math.floor(query.get("from")));
  fill(view, {}, [html("h1", { tabindex: -1 }, "Episodes"), form, results]);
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
      range, counted(found.length, "episode"), found.length > 0 && total.text && `, ${total.text}`),
    shown.length > 0 && html("div", { class: "card scroll" }, html("table", { class: "episodes" },
      html("thead", {}, html("tr", {}, ["task", "verdict", "what happened"].map((each) => html("th", {}, each)))),
      html("tbody", {}, shown.map((line) => rowOf(line, filter))))),
    html("div", { class: "pager" }, from > 0 && turn("Previous", Math.max(from - PAGE, 0)), from + PAGE < found.length && turn("Next", from + PAGE)),
  ]);
}

// What the filter is about, and otherwise the gravest thing.
function gistOf(line, filter) {
  if (OF_A_FINDING.some((name) => filter[name])) return findingsChosen(line, filter)[0].message;
  const gate = filter.gate ?? Object.keys(line.gates).find((name) => wordsIn(filter.q).includes(name));
  if (gate) {
    const named = line.found.find((each) => each.gate === gate || each.message.includes(gate));
    return named?.message ?? `${gate} fired on ${counted(line.gates[gate].fires, "call")}.`;
  }
  if (filter.show === "destroyed") return line.found.find((each) => each.standing).message;
  if (filter.caution) return words.cautions[filter.caution];
  const sought = filter.q && line.found.find((each) => wordsIn(filter.q).every((word) => textOfFinding(each).includes(word)));
  const doubt = line.verdict.endsWith("not checked") && line.found.find((each) => each.cause);
  const [gravest] = line.found;
  return (sought || doubt || (gravest?.severity === "harm" && gravest))?.message || line.failure || gravest?.message;
}

function rowOf(line, filter) {
  const { kind, tool, cause, standing, gate } = filter, metric = filter.metric ?? filter.mean;
  const asked = cause === "owner" ? { kind: "destroyed" } : { kind, tool, cause, standing, gate };
  const anchor = html("a", { href: episodeLink(line, asked) }, line.task, line.trial > 0 && `, trial ${line.trial}`);
  const kinds = new Map(line.found.map((each) => [each.kind, each]));
  const row = html("tr", {},
    html("td", {}, anchor, html("small", {}, [line.suite, line.model, line.day !== "undated" && line.day].filter(Boolean).join(" · "))),
    html("td", {}, verdictTag(line.verdict), line.cautions.length > 0 && tag("in doubt", "warn", words.cautions[line.cautions[0]])),
    html("td", {}, [...kinds.values()].map(kindTag), html("div", {}, gistOf(line, filter)),
      metric && html("small", {}, `${metric}: ${figures(line.metrics[metric])}`)));
  row.addEventListener("click", (event) => event.target.closest("a") || String(getSelection()) || anchor.click());
  return row;
}
