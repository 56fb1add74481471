// Every string from the results goes through these, and so only ever becomes text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child || child === 0) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const figure = (value) => (!value ? "" : value >= 1000 ? value.toFixed(0) : value.toPrecision(4));
const settings = (object) => Object.entries(object).map(([name, value]) => `${name}=${value}`).join(" ");
const nameOf = (result) => `${result.kernel} ${settings(result.params)}`.trim();
const order = (a, b) =>
  typeof a === "number" && typeof b === "number" ? a - b : String(a).localeCompare(String(b), "en", { numeric: true });
const distinct = (values) => [...new Set(values)];
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), ...children);
const remark = (text) => html("p", { class: "faint" }, text);

// Calls `choose` with the place of the label that is picked.
function picker(caption, labels, chosen, choose) {
  const options = labels.map((label, i) => html("option", { selected: i === chosen }, label));
  return html("label", {}, caption + " ", html("select", { onchange: (event) => choose(event.target.selectedIndex) }, options));
}

// Shows a page of the items at a time, so that their number does not matter.
function paged(items, size, render) {
  const holder = html("div");
  const show = (first) => {
    const last = Math.min(first + size, items.length);
    const button = (label, to, disabled) => html("button", { disabled, onclick: () => show(to) }, label);
    holder.replaceChildren(render(items.slice(first, last)));
    if (items.length <= size) return;
    holder.append(html("div", { class: "controls" },
      button("Previous", first - size, first === 0), button("Next", last, last === items.length),
      html("span", { class: "faint" }, `${first + 1} to ${last} of ${items.length}`)));
  };
  show(0);
  return holder;
}

// A column has a title and a `cell`; with a `key` it sorts. Those with nothing to show are left out.
function table(columns, rows, size, rowAttributes = () => ({})) {
  const shown = columns.filter((column) => rows.some((row) => ((column.key ?? column.cell)(row) ?? "") !== ""));
  const holder = html("div");
  const draw = (sorted, by, sign) => {
    const sort = (column) => {
      const next = column === by ? -sign : 1;
      draw([...rows].sort((a, b) => next * order(column.key(a), column.key(b))), column, next);
    };
    const heading = (column) => html("th",
      { class: `${column.text ? "text" : ""} ${column.key ? "sortable" : ""}`, onclick: () => column.key && sort(column) },
      column.title, column === by && (sign > 0 ? " \u25b4" : " \u25be"));
    const line = (row) => html("tr", rowAttributes(row),
      shown.map((column) => html("td", { class: column.text ? "text" : false }, column.cell(row))));
    holder.replaceChildren(paged(sorted, size, (page) =>
      html("div", { class: "scroll" }, html("table", {}, html("tr", {}, shown.map(heading)), page.map(line)))));
  };
  draw(rows);
  return holder;
}
