// Light or dark. The page follows the system until someone chooses.
{
  const root = document.documentElement;
  const isDark = () =>
    root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;

  function withStorage(action) {
    try {
      return action(localStorage);
    } catch {
      return null; // a sandboxed frame has none
    }
  }

  const remembered = withStorage((storage) => storage.getItem("detslice-theme"));
  if (remembered) root.dataset.theme = remembered;
  byId("theme").addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    withStorage((storage) => storage.setItem("detslice-theme", root.dataset.theme));
  });
}
