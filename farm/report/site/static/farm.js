// Copy buttons, the filter, and arrow keys in grids. Every page reads well without this file.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain http has no clipboard API.
    const area = Object.assign(document.createElement("textarea"), { value: text, className: "jump" });
    const focused = document.activeElement;
    document.body.append(area);
    area.select();
    const done = document.execCommand("copy");
    area.remove();
    focused.focus();
    return done;
  }
}

function setUpCopying() {
  for (const badge of all("[data-badge]")) {
    const address = (name) => `<${new URL(name, location.href)}>`;
    badge.textContent = `[![farm](${address("badge.svg")})](${address("index.html")})`;
  }
  for (const button of all("[data-copy]")) {
    const label = button.textContent;
    button.hidden = false;
    button.setAttribute("aria-live", "polite");
    button.addEventListener("click", async () => {
      button.style.minWidth = `${button.offsetWidth}px`;
      const done = await copy(document.getElementById(button.dataset.copy).textContent);
      button.textContent = done ? "Copied" : "Could not copy";
      setTimeout(() => (button.textContent = label), 1500);
    });
  }
}

// Each item is shown or hidden whole: a scenario's answer with its rows in the grids, or one row.
function filterItems() {
  const textOf = (row) => [...row.children].map((part) => part.textContent).join(" ");
  const rows = all("[data-item]");
  if (rows.length) return rows.map((row) => ({ parts: [row], state: row.dataset.state, text: textOf(row) }));
  return all(".answers > li").map((answer) => {
    const parts = all(`[data-scenario="${answer.dataset.scenario}"]`);
    const tips = parts.flatMap((part) => all("a[title]", part)).map((link) => link.title);
    return { parts, state: answer.dataset.state, text: [answer.textContent, ...tips].join(" ") };
  });
}

function setUpFilter(search) {
  const items = filterItems().map((item) => ({ ...item, text: item.text.toLowerCase() }));
  const buttons = all("button[data-state]");
  const saved = new URLSearchParams(location.hash.slice(1));
  const states = new Set(saved.getAll("state").filter((name) => buttons.some((b) => b.dataset.state === name)));
  search.value = saved.get("q") ?? "";

  function apply() {
    const words = search.value.toLowerCase().split(/\s+/);
    let shown = 0;
    for (const item of items) {
      const wanted = (!states.size || states.has(item.state)) && words.every((word) => item.text.includes(word));
      for (const part of item.parts) part.hidden = !wanted;
      shown += wanted;
    }
    for (const button of buttons) button.setAttribute("aria-pressed", states.has(button.dataset.state));
    for (const list of all("[data-filtered], .answers, .changes")) {
      list.hidden = !list.querySelector("[data-scenario]:not([hidden])");
    }
    all(".grid").forEach(resetTabStop);
    document.getElementById("shown").textContent =
      shown === items.length ? "" : shown ? `Showing ${shown} of ${items.length}.` : "Nothing matches.";
  }

  function changed() {
    apply();
    const query = new URLSearchParams([...states].map((name) => ["state", name]));
    if (search.value) query.set("q", search.value);
    history.replaceState(null, "", `${location.pathname}${location.search}${query.size ? `#${query}` : ""}`);
  }

  search.closest(".filter").hidden = false;
  search.addEventListener("input", changed);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      if (!states.delete(button.dataset.state)) states.add(button.dataset.state);
      changed();
    });
  }
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      search.focus();
    }
  });
  apply();
}

// A grid is one tab stop, however many squares it has, and the arrow keys move within it.
function resetTabStop(grid) {
  const first = grid.querySelector("tbody:not([hidden]) a");
  for (const link of all("a", grid)) link.tabIndex = link === first ? 0 : -1;
}

function setUpGrid(grid) {
  const moves = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
  resetTabStop(grid);
  grid.addEventListener("keydown", (event) => {
    const move = moves[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    const rows = all("tbody:not([hidden]) tr", grid);
    const cell = event.target.closest("td, th");
    let [row, column] = [rows.indexOf(cell.parentElement), cell.cellIndex];
    while (rows[(row += move[0])] && (column += move[1]) >= 0 && column < grid.rows[0].cells.length) {
      const link = rows[row].cells[column]?.querySelector("a");
      if (link) {
        [event.target.tabIndex, link.tabIndex] = [-1, 0];
        link.focus();
        return;
      }
    }
  });
  grid.parentElement.scrollLeft = grid.classList.contains("dense") ? grid.scrollWidth : 0; // the newest releases
}

setUpCopying();
all(".grid").forEach(setUpGrid);
all("#search").forEach(setUpFilter);
// A link to a transition opens it.
document.getElementById(location.hash.slice(1))?.closest("details")?.setAttribute("open", "");
