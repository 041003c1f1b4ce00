// The table of skills. Only one page of rows is ever in the document, and always as text nodes.
const PAGE = 25;
const SEARCHED = ["skill_id", "name", "about", "repo", "path", "license", "reason", "category", "risk"];
const byId = (id) => document.getElementById(id);

async function unpack(encoded) {
  const bytes = Uint8Array.fromBase64?.(encoded) ?? Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const table = await unpack(byId("table").textContent);
const order = table.name.map((_, i) => i);
const texts = new Array(order.length);
const text = (i) => (texts[i] ??= SEARCHED.map((key) => table[key][i]).join("\n").toLowerCase());
let matches = [];
let start = 0;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function row(i) {
  const small = (words) => element("small", "", words);
  const fate = table.reason[i] ? element("span", "pill dropped", table.reason[i]) : "";
  const doubt = table.risk[i] === "suspect" ? element("span", "pill suspect", "suspect") : "";
  return element(
    "tr",
    "",
    element("td", "", element("b", "", table.name[i]), " ", fate, doubt, small(table.about[i])),
    element("td", "", table.repo[i], small(table.path[i]), small(table.skill_id[i])),
    element("td", "", table.category[i]),
    element("td", "", table.license[i]),
    element("td", "n", table.safety[i] ?? ""),
    element("td", "n", table.quality[i]?.toFixed(2) ?? ""),
  );
}

function show(first) {
  start = first;
  const end = Math.min(start + PAGE, matches.length);
  const [from, to, of] = [start + 1, end, matches.length].map((n) => n.toLocaleString("en"));
  byId("rows").replaceChildren(...matches.slice(start, end).map(row));
  byId("count").textContent = matches.length ? `${from}–${to} of ${of}` : "No skill matches.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = end === matches.length;
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [outcome, category] = [byId("outcome").value, byId("category").value];
  matches = order.filter(
    (i) =>
      (!outcome || table.outcome[i] === outcome) &&
      (!category || table.category[i] === category) &&
      words.every((word) => text(i).includes(word)),
  );
  show(0);
}

function sort(button) {
  const heading = button.parentElement;
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keys = table[button.dataset.sort].map((value) => value?.toLowerCase?.() ?? value);
  const blank = (i) => keys[i] === null || keys[i] === "";
  order.sort((a, b) => blank(a) - blank(b) || sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])) || a - b);
  filter();
}

const categories = [...new Set(table.category)].filter(Boolean).sort();
byId("category").append(...categories.map((name) => new Option(name)));
for (const id of ["search", "outcome", "category"]) byId(id).addEventListener("input", filter);
for (const button of document.querySelectorAll("[data-sort]")) button.onclick = () => sort(button);
byId("previous").onclick = () => show(start - PAGE);
byId("next").onclick = () => show(start + PAGE);
filter();
