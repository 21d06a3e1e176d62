// The address after "#" says what is shown, so that each view has a link and Back works.

const VIEWS = { list: showList, episode: showEpisode };
// For each view, the address that it was last left at and the link that was followed from it.
const left = {};
// For each view, the address that it now shows.
const drawn = {};

async function route() {
  const address = location.hash, query = new URLSearchParams(address.slice(1));
  const name = Object.hasOwn(VIEWS, query.get("view")) ? query.get("view") : "overview";
  const subject = name === "episode" ? episodeLink(Object.fromEntries(query), {}) : address;
  if (name !== "overview" && drawn[name] !== subject) {
    const content = html("div");
    words ??= await unpack("word-data");
    await VIEWS[name](content, query);
    if (location.hash !== address) return;
    document.getElementById(name).replaceChildren(content);
    drawn[name] = subject;
  }
  const returnTo = name !== "episode" && left[name]?.address === address && left[name].anchor.isConnected && left[name].anchor;
  delete left[name];
  for (const view of document.querySelectorAll("main > div")) view.hidden = view.id !== name;
  for (const anchor of document.querySelectorAll("nav a")) {
    anchor.ariaCurrent = anchor.id === `to-${name}` ? "page" : null;
  }
  document.title = `${query.get("task") ?? "Heedful"} report`;
  if (!returnTo) return focusOn(document.getElementById(name), query);
  returnTo.focus({ preventScroll: true });
  returnTo.scrollIntoView({ block: "center" });
}

addEventListener("click", ({ target }) => {
  const anchor = target.closest("a[href]"), view = anchor?.closest("main > div");
  // The address does not change then, so nothing else would react.
  if (anchor?.getAttribute("href") === location.hash) route();
  else if (view) left[view.id] = { address: location.hash, anchor };
  if (target.matches(".sort")) sortBy(target.closest("th"));
});

function entryAskedFor(view, query) {
  if (query.get("event")) return document.getElementById(`event-${query.get("event")}`);
  const entries = [...view.querySelectorAll(".entry")], gate = query.get("gate");
  const fired = gate && entries.find((each) => JSON.parse(each.dataset.gates).some((name) => name === gate || gate === words.all_gates));
  return fired || view.querySelector(".entry.harmful");
}

function focusOn(view, query) {
  const suite = [...view.querySelectorAll("section")].find((each) => each.dataset.suite === query.get("suite"));
  const target = view.id === "episode" ? entryAskedFor(view, query) : suite?.querySelector("h2");
  (target || view.querySelector("h1")).focus({ preventScroll: true });
  if (suite) suite.querySelector("details").open = true;
  if (target) target.scrollIntoView({ block: !suite && target.offsetHeight < innerHeight / 2 ? "center" : "start" });
  else if (view.id !== "overview") scrollTo(0, 0);
}

// Each model has a tbody of its own, so that its warnings move with it.
function sortBy(heading) {
  const table = heading.closest("table"), column = heading.cellIndex;
  const isRising = heading.ariaSort ? heading.ariaSort === "descending" : column === 0;
  const textOf = (body) => body.rows[0].cells[column].textContent.trim();
  const valueOf = (body) => parseFloat(textOf(body).replaceAll(",", "")) || 0;
  const order = (a, b) => (column ? valueOf(a) - valueOf(b) : textOf(a).localeCompare(textOf(b)));
  table.append(...[...table.tBodies].sort((a, b) => (isRising ? order(a, b) : order(b, a))));
  for (const each of heading.parentElement.children) each.ariaSort = null;
  heading.ariaSort = isRising ? "ascending" : "descending";
}

// A browser may refuse storage to a file or a sandboxed page. The theme then lasts for one visit.
function remembered(theme) {
  try {
    if (theme) localStorage.setItem("heedful-theme", theme);
    return localStorage.getItem("heedful-theme") ?? "";
  } catch {
    return theme ?? "";
  }
}

document.documentElement.style.colorScheme = remembered();
document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = remembered(isDark ? "light" : "dark");
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("#list:not([hidden]) input");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});

unpack("picture-data").then((sections) => document.querySelectorAll("#overview .pictures")
  .forEach((place, n) => fill(place, {}, sections[n].map((picture) => drawPicture(picture)))));
addEventListener("hashchange", route);
route();
