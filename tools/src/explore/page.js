"use strict";

const buttons = [...document.querySelectorAll("nav button")];
const sections = [...document.querySelectorAll("main section")];

// The address holds the step that is shown and the line that is traced, as in `#step=3&line=0:12`, so it can be shared.
const state = { step: 0, line: "" };

function show(change) {
  Object.assign(state, change);
  state.step = Math.min(Math.max(state.step, 0), sections.length - 1);
  // A page that is written into a notebook's frame has no address to change.
  if (location.protocol !== "about:") {
    history.replaceState(null, "", `#step=${state.step}&line=${state.line}`);
  }

  document.querySelectorAll(".lit").forEach((line) => line.classList.remove("lit"));
  const key = CSS.escape(state.line);
  const traced = document.querySelectorAll(`[data-line="${key}"], [data-from~="${key}"]`);
  traced.forEach((line) => line.classList.add("lit"));
  sections.forEach((section, step) => {
    section.hidden = step !== state.step;
    buttons[step].setAttribute("aria-current", step === state.step);
    buttons[step].querySelector("output").value = section.querySelectorAll(".lit").length || "";
  });
}

// Scrolls a pane, up or down only, to its first lit line or another.
function reveal(pane, selector = ".lit") {
  const line = pane.querySelector(pane.matches("main") ? `section:not([hidden]) ${selector}` : selector);
  if (line) {
    pane.scrollTop += line.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 4;
  }
}

const [list, source, code] = ["nav", "aside", "main"].map((name) => document.querySelector(name));

function showStep(step) {
  show({ step });
  // Not `scrollIntoView`, which would also scroll a notebook that the page is in.
  const [button, pane] = [buttons[state.step], list].map((element) => element.getBoundingClientRect());
  list.scrollTop += Math.min(button.top - pane.top, 0) + Math.max(button.bottom - pane.bottom, 0);
  reveal(code);
}

function showAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  state.line = address.get("line") ?? "";
  showStep(parseInt(address.get("step")) || 0);
  // With no line to trace, the source opens at the program's first, which may be far down a Python file.
  const first = document.querySelector("[data-from]")?.dataset.from.split(" ")[0];
  reveal(source, state.line ? ".lit" : `[data-line="${first}"]`);
}

buttons.forEach((button, step) => button.addEventListener("click", () => showStep(step)));

document.addEventListener("click", ({ target }) => {
  const line = target.dataset.line ?? target.dataset.from?.split(" ")[0];
  // A drag that selects text to copy also ends in a click.
  if (line && getSelection().isCollapsed) {
    show({ line: line === state.line ? "" : line });
    reveal(source.contains(target) ? code : source);
  }
});

document.addEventListener("keydown", (event) => {
  const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (move) {
    event.preventDefault();
    showStep(state.step + move);
  }
});

window.addEventListener("hashchange", showAddress);
showAddress();
