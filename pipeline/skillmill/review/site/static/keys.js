// A key presses whatever names it in `data-key`. Everything also works by mouse, with no script.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape" && !event.target.closest("[popover]")) event.target.blur();
    // In a list of choices, Enter would do nothing.
    if (event.key === "Enter" && event.target.matches("select")) {
      event.preventDefault();
      event.target.form.elements.why.focus();
    }
    return;
  }
  const key = event.key.toLowerCase();
  const target = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  const step = { n: 1, p: -1 }[key];
  if (target) {
    event.preventDefault();
    if (target.matches("input")) {
      target.focus();
      target.select();
    } else if (!event.repeat) {
      target.click();
    }
  } else if (step) {
    const rows = [...document.querySelectorAll("a[data-row]")];
    rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
  }
});

addEventListener("DOMContentLoaded", () => {
  // A ruling that was refused comes back with its form open.
  document.querySelector("[popover][data-refused]")?.showPopover();
  const chosen = document.querySelector(".tree [aria-current]");
  chosen?.parentNode.scrollTo(0, chosen.offsetTop - chosen.parentNode.clientHeight / 2);
});
