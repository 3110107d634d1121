// The address names a step. Each column marks what belongs to it, and scrolls there.
let clicked = null;

function show() {
  const step = /^#step-(\d+)$/.exec(location.hash)?.[1];
  for (const element of document.querySelectorAll("[data-steps]"))
    element.classList.toggle("chosen", element.dataset.steps.split(" ").includes(step));
  for (const column of document.querySelectorAll("section"))
    if (!column.contains(clicked)) column.querySelector(".chosen")?.scrollIntoView();
  document.querySelector(".box.chosen")?.scrollIntoView({ block: "nearest", inline: "center" });
  clicked = null;
}

addEventListener("click", (event) => {
  const step = event.target.closest("main [data-steps]")?.dataset.steps.split(" ")[0];
  if (!step || event.target.closest("a") || !getSelection().isCollapsed) return;
  if (location.hash === "#step-" + step) return;
  clicked = event.target;
  location.hash = "step-" + step;
});
addEventListener("hashchange", show);
show();
