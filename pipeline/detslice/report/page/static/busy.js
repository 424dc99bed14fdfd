// Comparing two nights can take a while, so a form says that it is at work.
for (const form of document.querySelectorAll("form.compare")) {
  const button = form.querySelector("button");
  const words = button.textContent;
  form.addEventListener("submit", () => (button.textContent = "Comparing…"));
  addEventListener("pageshow", () => (button.textContent = words));
}
