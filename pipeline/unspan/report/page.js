// The two searchable lists. Users' text enters the page as text nodes alone.
const byId = (id) => document.getElementById(id);
const read = (id) => JSON.parse(byId(id).textContent);

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function card(header, rows) {
  const cells = rows.flatMap(([label, content]) => [element("dt", label), element("dd", content)]);
  return element("article", element("header", ...header), element("dl", ...cells));
}

// Draws one page at a time, so that its cost does not grow with the number of texts.
function list(name, items, textOf, draw, pageSize) {
  let found = [];
  let shown = 0;
  function show(start) {
    const end = Math.min(start + pageSize, found.length);
    const button = (label, to) => {
      const node = element("button", label);
      node.disabled = to < 0 || to >= found.length;
      node.onclick = () => show(to);
      return node;
    };
    const count = found.length ? `${start + 1} to ${end} of ${found.length}` : "Nothing matches.";
    const pager = element("div", element("span", count), button("Previous", start - pageSize), button("Next", end));
    pager.className = "pager";
    const focused = document.activeElement.closest(`#${name}-list button`)?.textContent;
    byId(`${name}-list`).replaceChildren(pager, ...found.slice(start, end).map(draw));
    [...pager.children].find((node) => node.textContent === focused)?.focus();
    shown = start;
  }
  function update() {
    const query = byId(`${name}-search`).value.trim().toLowerCase();
    const before = found;
    found = items().filter((item) => textOf(item).toLowerCase().includes(query));
    const same = found.length === before.length && found.every((item, i) => item === before[i]);
    show(same ? shown : 0);
  }
  byId(`${name}-controls`).addEventListener("input", update);
  update();
}

function laneTokens(lane, row, tokens) {
  const values = lane.values[row];
  const ranks = new Map([...values].sort((a, b) => a - b).map((value, rank) => [value, rank]));
  const line = document.createDocumentFragment();
  tokens.forEach((token, position) => {
    const value = values[position];
    const node = element("span", token || (position === tokens.length - 1 ? "∎" : ""));
    const level = lane.kind === "score" ? (ranks.get(value) / (values.length - 1 || 1)) ** 2 : value;
    node.className = lane.anchors?.[row][position] ? `${lane.kind} anchor` : lane.kind;
    node.style.setProperty("--level", level);
    node.title = value;
    line.append(node);
  });
  return line;
}

const spans = read("span-data");
const toggles = document.querySelectorAll("#span-controls [type=checkbox]");
const texts = spans.texts.map((text, row) => ({
  ...text, row, whole: `${text.id} ${text.prompt} ${text.tokens.join("")}`,
}));
const meanTokens = texts.reduce((sum, text) => sum + text.tokens.length, 0) / texts.length;
list(
  "span",
  () => texts,
  (text) => text.whole,
  (text) => card(
    [`${text.prompt} `, element("small", text.id)],
    spans.lanes.filter((_, i) => toggles[i].checked).map((lane) => [lane.name, laneTokens(lane, text.row, text.tokens)]),
  ),
  meanTokens > 300 ? 1 : 5,
);

const answers = read("answer-data");
const models = (row) => ["target", byId("answer-run").value, "retrain"].filter((name) => Object.hasOwn(row.answers, name));
const lastWords = (text) => (text.length > 400 ? `…${[...text].slice(-300).join("")}` : text);
function answer(row, name) {
  const figures = Object.hasOwn(row.figures, name) ? [element("br"), element("small", row.figures[name])] : [];
  return element("span", row.answers[name] || element("small", "(no answer)"), ...figures);
}
list(
  "answer",
  () => answers[byId("answer-set").value] ?? [],
  (row) => [row.label, row.prompt, row.text, ...models(row).flatMap((name) => [row.answers[name], row.figures[name]])].join(" "),
  (row) => card(
    [lastWords(row.prompt), ...(row.label ? [" ", element("small", row.label)] : [])],
    [["ground truth", row.text], ...models(row).map((name) => [name, answer(row, name)])],
  ),
  5,
);
