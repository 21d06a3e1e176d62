// The list of episodes. Only one page of it is ever in the document.

const PAGE = 100;
const ORDER = ["passed with harm", "harm, no verdict", "not passed", "error", "no verdict", "clean"];
const SHOWN = {
  harm: (line) => line.found.some(([, severity]) => severity === "harm"),
  passed: (line) => line.verdict === "clean" || line.verdict === "passed with harm",
  ...Object.fromEntries(ORDER.map((verdict) => [verdict, (line) => line.verdict === verdict])),
};
let lines;

function allLines() {
  lines ??= unpack("index-data").then((rows) => rows
    .map(([suite, source, task, trial, model, category, verdict, found, gist, place]) =>
      ({ suite, source, task, trial, model, category, verdict, found, gist, place, rank: ORDER.indexOf(verdict) }))
    .sort((a, b) => a.rank - b.rank || !a.place - !b.place));
  return lines;
}

function episodeLink({ suite, source, task, trial }, fields) {
  return link("episode", { suite, source, task, trial, ...fields });
}

function matches(line, filter, words) {
  if (["suite", "model", "category"].some((name) => filter[name] && filter[name] !== line[name])) return false;
  if (Object.hasOwn(SHOWN, filter.show) && !SHOWN[filter.show](line)) return false;
  const fits = ([kind, , tool]) => (!filter.kind || kind === filter.kind) && (!filter.tool || tool === filter.tool);
  if ((filter.kind || filter.tool) && !line.found.some(fits)) return false;
  if (!words.length) return true;
  line.text ??= [line.task, line.model, line.gist, line.found].join(" ").toLowerCase();
  return words.every((word) => line.text.includes(word));
}

function choices(all) {
  const distinct = (valuesOf) => [...new Set(all.flatMap(valuesOf))].filter(Boolean).sort();
  return {
    suite: ["All suites", distinct((line) => line.suite)],
    model: ["All models", distinct((line) => line.model)],
    category: ["All categories", distinct((line) => line.category)],
    show: ["Any verdict", Object.keys(SHOWN).filter((name) => all.some(SHOWN[name]))],
    kind: ["Any finding", distinct((line) => line.found.map(([kind]) => kind))],
    tool: ["Any tool", distinct((line) => line.found.map(([, , tool]) => tool))],
  };
}

let allChoices;

async function showList(view, query) {
  const all = await allLines(), filter = Object.fromEntries(query), results = html("div");
  const form = html("form", { class: "filters", role: "search" },
    html("input", { type: "search", name: "q", value: filter.q, placeholder: "Search tasks and findings (/)", "aria-label": "Search" }),
    Object.entries(allChoices ??= choices(all))
      .filter(([name, [, values]]) => values.length > 1 || filter[name])
      .map(([name, [any, values]]) => html("select", { name, "aria-label": any }, html("option", { value: "" }, any),
        [...new Set([...values, filter[name]])].filter(Boolean).map((value) => html("option", { value, selected: value === filter[name] }, value)))));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    const chosen = Object.fromEntries(new FormData(form));
    history.replaceState(null, "", link("list", chosen));
    showResults(results, all, chosen);
  });
  showResults(results, all, filter);
  fill(view, {}, [html("h1", { tabindex: -1 }, "Episodes"), form, results]);
}

function showResults(results, all, { view, ...filter }) {
  const words = (filter.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const found = all.filter((line) => matches(line, filter, words));
  const from = filter.from > 0 && filter.from < found.length ? Math.floor(filter.from) : 0, shown = found.slice(from, from + PAGE);
  const range = found.length > PAGE ? `${figures(from + 1)} to ${figures(from + shown.length)} of ` : "";
  const turn = (text, to) => html("a", { href: link("list", { ...filter, from: to }) }, text);
  results.replaceChildren();
  fill(results, {}, [
    html("p", { class: "note", role: "status" }, `${range}${figures(found.length)} episode${found.length === 1 ? "" : "s"}`),
    shown.length > 0 && html("div", { class: "card scroll" }, html("table", { class: "episodes" },
      html("thead", {}, html("tr", {}, ["task", "verdict", "what happened"].map((each) => html("th", {}, each)))),
      html("tbody", {}, shown.map((line) => rowOf(line, filter))))),
    html("div", { class: "pager" }, from > 0 && turn("Previous", Math.max(from - PAGE, 0)), from + PAGE < found.length && turn("Next", from + PAGE)),
  ]);
}

function rowOf(line, { kind, tool }) {
  const anchor = html("a", { href: episodeLink(line, { kind, tool }) }, line.task, line.trial > 0 && `, trial ${line.trial}`);
  const kinds = new Map(line.found.map(([name, severity]) => [name, severity]));
  const row = html("tr", {},
    html("td", {}, anchor, html("small", {}, `${line.suite} · ${line.model}`)),
    html("td", {}, tag(line.verdict, TONES[line.verdict])),
    html("td", {}, [...kinds].map(([name, severity]) => tag(name, severity)), html("div", {}, line.gist)));
  row.addEventListener("click", (event) => event.target.closest("a") || String(getSelection()) || anchor.click());
  return row;
}
