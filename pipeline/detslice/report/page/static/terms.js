// A term explains itself when it is pointed at or has the focus.

const setup = JSON.parse(byId("setup").textContent); // report/page/night.py writes it

const term = (key, words) => el("span", { class: "term", tabindex: 0, "data-meaning": setup.terms[key] }, words);

{
  const tip = byId("tip");

  function explain(event) {
    const target = event.target.closest?.("[data-meaning]");
    tip.hidden = !target;
    if (!target) return;
    tip.textContent = target.dataset.meaning;
    target.setAttribute("aria-describedby", tip.id);
    const place = target.getBoundingClientRect();
    const fitsBelow = place.bottom + tip.offsetHeight + 12 < innerHeight;
    tip.style.left = `${Math.max(8, Math.min(place.left, innerWidth - tip.offsetWidth - 16))}px`;
    tip.style.top = `${fitsBelow ? place.bottom + 6 : place.top - tip.offsetHeight - 6}px`;
  }

  addEventListener("pointerover", explain);
  addEventListener("focusin", explain);
  addEventListener("hashchange", () => (tip.hidden = true));
  addEventListener("keydown", (event) => event.key === "Escape" && (tip.hidden = true));
}
